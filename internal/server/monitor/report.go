// Package monitor shows an operator what a server is doing: as text, JSON, metrics and one web page.
// Nothing in it holds a value from a user's rows or statements.
package monitor

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/settings"
	"github.com/yoda-proxy/yoda/internal/server/render"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/router/policy"
	"github.com/yoda-proxy/yoda/router/shadow"
	"github.com/yoda-proxy/yoda/temporal"
)

// maxMissed is how many of the costliest queries that missed the mirror are reported, and how many of the reasons.
const maxMissed = 20

// Subject is one database to report on.
type Subject struct {
	// Database is empty unless the configuration chooses several.
	Database string
	Mode     string
	// Mirror and Pipeline are nil if the mirror could not be opened.
	Mirror     *olap.Mirror
	Pipeline   *cdc.Pipeline
	Stats      *policy.Stats
	LastBackup func() time.Time
	Shadow     *shadow.Sampler
	// RelayOnly is set if it is meant to have no mirror.
	RelayOnly bool
}

// Report is a database's state at one moment. Its JSON form is a promise to scripts.
type Report struct {
	Database   string       `json:"database,omitempty"`
	Mode       string       `json:"mode"`
	SyncMode   string       `json:"sync_mode"`
	Sources    []Source     `json:"sources"`
	Tables     []Table      `json:"tables"`
	Routes     []Route      `json:"routes"`
	Missed     []Query      `json:"missed_queries"`
	Reasons    []Reason     `json:"source_reasons"`
	LastBackup time.Time    `json:"last_backup,omitzero"`
	Shadow     shadow.Tally `json:"shadow"`
	Savings    []Saving     `json:"time_saved"`
	Summaries  Summaries    `json:"summaries"`
}

// Source is the state of one stream of changes.
type Source struct {
	Name          string  `json:"name"`
	State         string  `json:"state"`
	LagSeconds    float64 `json:"lag_seconds"`
	RetainedBytes int64   `json:"retained_wal_bytes"`
	RetainedLimit int64   `json:"retained_wal_limit_bytes,omitempty"`
	Error         string  `json:"error,omitempty"`
}

// Table is the state of one table's mirror.
type Table struct {
	Name       string `json:"name"`
	State      string `json:"state"`
	Reason     string `json:"reason,omitempty"`
	Rows       int64  `json:"rows"`
	Versions   int64  `json:"versions"`
	RowsCopied int64  `json:"rows_copied,omitempty"`
	// Gaps counts those in its history since that began.
	Gaps int `json:"gaps,omitempty"`
}

// Route counts the queries that one engine has answered, and those of them that were meant for the other.
type Route struct {
	Name      string `json:"name"`
	Queries   int64  `json:"queries"`
	Fallbacks int64  `json:"fallbacks"`
}

// Query is a shape of query that did not run on the mirror.
type Query struct {
	Shape        string  `json:"shape"`
	Reason       string  `json:"reason"`
	Calls        int64   `json:"calls"`
	TotalSeconds float64 `json:"total_seconds"`
}

// Reason is why some queries did not run on the mirror.
type Reason struct {
	Reason       string  `json:"reason"`
	Calls        int64   `json:"calls"`
	TotalSeconds float64 `json:"total_seconds"`
}

func (s Subject) reasons() []Reason {
	all, costliest := s.Stats.Reasons(), []Reason{}
	for _, r := range all[:min(len(all), maxMissed)] {
		costliest = append(costliest, Reason{r.Reason, r.Calls, r.Total.Seconds()})
	}
	return costliest
}

// routes counts queries by route.
func (s Subject) routes() (routes []Route) {
	for _, route := range []settings.Route{settings.RouteOLAP, settings.RouteOLTP} {
		calls, fallbacks := s.Stats.Calls(route)
		routes = append(routes, Route{string(route), calls, fallbacks})
	}
	return routes
}

// Report takes the database's state.
func (s Subject) Report() Report {
	r := Report{Database: s.Database, Mode: s.Mode, Sources: []Source{}, Tables: []Table{}, Routes: s.routes(), Missed: []Query{}, Reasons: s.reasons(), LastBackup: s.LastBackup()}
	for _, q := range s.Stats.Queries() {
		if !q.Route.IsMirror() && len(r.Missed) < maxMissed {
			r.Missed = append(r.Missed, Query{q.Shape, q.Reason, q.Calls, q.Total.Seconds()})
		}
	}
	r.Savings, r.Summaries = s.savings(), s.summaries()
	if r.Shadow = s.Shadow.Tally(); s.RelayOnly {
		r.SyncMode = "relay only"
		return r
	}
	if s.Mirror == nil {
		r.Sources = append(r.Sources, Source{Name: "mirror", State: "failing", Error: "the mirror could not be opened; the log says why"})
		return r
	}
	r.SyncMode = string(s.Mirror.Mode())
	copied := map[int]int64{}
	for _, status := range s.Pipeline.Status() {
		source := Source{Name: status.Source, State: "streaming", LagSeconds: status.Lag.Seconds(), RetainedBytes: status.Retained, RetainedLimit: status.RetainedLimit}
		for table, rows := range status.Copied {
			source.State, copied[table] = "copying", rows
		}
		if status.Err != nil {
			source.State, source.Error = "failing", status.Err.Error()
		}
		r.Sources = append(r.Sources, source)
	}
	for _, t := range s.Mirror.Tables() {
		table := Table{t.Relation.Schema + "." + t.Relation.Name, string(t.State), t.Reason, t.Rows, t.Versions(), copied[t.ID], 0}
		if s.Mirror.Mode() == temporal.Temporal && !t.IsCopied() {
			table.Gaps = len(t.LaterGaps())
		}
		if t.State == olap.Ready {
			table.Reason = ""
		}
		r.Tables = append(r.Tables, table)
	}
	return r
}

// unready says why the mirror cannot answer for all its tables yet, or nothing if it can.
func (r Report) unready() string {
	if at := slices.IndexFunc(r.Sources, func(s Source) bool { return s.State != "streaming" }); at >= 0 {
		return fmt.Sprintf("source %s is %s", r.Sources[at].Name, r.Sources[at].State)
	}
	if slices.ContainsFunc(r.Tables, func(t Table) bool { return t.State == string(olap.Copying) }) {
		return "tables are being copied"
	}
	return ""
}

func (r Report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Mode: %s, %s\n", r.Mode, r.SyncMode)
	if !r.LastBackup.IsZero() {
		fmt.Fprintf(w, "Last backup: %s\n", r.LastBackup.Format(time.RFC3339))
	}
	if t := r.Shadow; t != (shadow.Tally{}) {
		fmt.Fprintf(w, "Shadow reads: %d same, %d different, %d undecided; %d query shapes pinned to the source\n", t.Same, t.Different, t.Undecided, t.Pinned)
	}
	if s := r.Summaries; s.Builds > 0 {
		fmt.Fprintf(w, "Summaries: %d, of %d kB; they have answered %d reads\n", len(s.List), s.Bytes>>10, s.Hits)
	}
	fmt.Fprintln(w, "\nSOURCE\tSTATE\tLAG\tRETAINED WAL\tERROR")
	for _, s := range r.Sources {
		fmt.Fprintf(w, "%s\t%s\t%.1f s\t%d kB\t%s\n", s.Name, s.State, s.LagSeconds, s.RetainedBytes>>10, s.Error)
	}
	fmt.Fprintln(w, "\nTABLE\tSTATE\tROWS\tVERSIONS\tNOTE")
	for _, t := range r.Tables {
		if t.RowsCopied > 0 {
			t.Reason = fmt.Sprintf("%d rows copied", t.RowsCopied)
		}
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\n", render.Visible(t.Name), t.State, t.Rows, t.Versions, render.Visible(t.Reason))
	}
	fmt.Fprintln(w, "\nROUTE\tQUERIES\tFALLBACKS")
	for _, route := range r.Routes {
		fmt.Fprintf(w, "%s\t%d\t%d\n", route.Name, route.Queries, route.Fallbacks)
	}
	if len(r.Reasons) > 0 {
		fmt.Fprintln(w, "\nWHY READS STAYED ON THE SOURCE\tQUERIES\tTIME")
	}
	for _, reason := range r.Reasons {
		fmt.Fprintf(w, "%s\t%d\t%.3f s\n", render.Visible(reason.Reason), reason.Calls, reason.TotalSeconds)
	}
	return w.Flush()
}
