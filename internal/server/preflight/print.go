package preflight

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/yoda-proxy/yoda/internal/server/render"
)

// shownLength is how much of a query is printed.
const shownLength = 200

// Print writes the report for a terminal. Each statement to run is on a line of its own, indented by four spaces.
func (r *Report) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.TrimSuffix(render.Visible(r.Source+", PostgreSQL "+r.Version), ", PostgreSQL "))
	if r.Ready() {
		fmt.Fprintln(w, "\nIt is ready for capture.")
	}
	for _, f := range r.Findings {
		fmt.Fprintf(w, "\n%s: %s\n", map[bool]string{true: "Missing", false: "Advised"}[f.Required], render.Visible(f.Problem))
		for _, sql := range f.SQL {
			fmt.Fprintf(w, "    %s\n", render.Visible(sql))
		}
		if f.Then != "" {
			fmt.Fprintf(w, "  %s %s.\n", map[bool]string{true: "Then", false: "To mend it,"}[f.SQL != nil], f.Then)
		}
	}
	r.printTables(w)
	r.printQueries(w)
	return w.Flush()
}

func (r *Report) printTables(w io.Writer) {
	if len(r.Tables) == 0 {
		return
	}
	var count, bytes int64
	fmt.Fprintln(w, "\nTABLE\tSTATE\tROWS\tSIZE\tNOTE")
	for _, t := range r.Tables {
		rows := "?"
		if t.Rows >= 0 {
			rows = fmt.Sprint(t.Rows)
		}
		if t.State != "unmirrored" {
			count, bytes = count+1, bytes+t.Bytes
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", render.Visible(t.Name), t.State, rows, humanize.IBytes(uint64(t.Bytes)), render.Visible(t.Reason))
	}
	fmt.Fprintf(w, "\nThe mirror would have %d of %d tables, which take %s in Postgres.\n", count, len(r.Tables), humanize.IBytes(uint64(bytes)))
}

func (r *Report) printQueries(w io.Writer) {
	if r.NoQueries != "" {
		fmt.Fprintf(w, "\nNo queries were assessed: %s.\n", render.Visible(r.NoQueries))
	}
	if len(r.Queries) == 0 {
		return
	}
	var total, taken float64
	fmt.Fprintln(w, "\nMIRROR\tCALLS\tTIME\tQUERY")
	for _, q := range r.Queries {
		verdict, why := "yes", ""
		if total += q.TotalMS; q.Mirror {
			taken += q.TotalMS
		} else {
			verdict, why = "no", "  -- "+q.Reason
		}
		fmt.Fprintf(w, "%s\t%d\t%.3f s\t%s\n", verdict, q.Calls, q.TotalMS/1000, render.Visible(fmt.Sprintf("%.*s%s", shownLength, q.Shape, why)))
	}
	fmt.Fprintf(w, "\nThe mirror could take %.0f%% of the time of these %d costliest queries.\n", 100*taken/max(total, 1e-9), len(r.Queries))
}
