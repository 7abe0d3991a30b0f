package monitor

import (
	"fmt"
	"io"

	"github.com/yoda-proxy/yoda/internal/engine/duck/child"
	"github.com/yoda-proxy/yoda/internal/server/render"
	"github.com/yoda-proxy/yoda/wire"
)

// Server is the whole of what is reported on.
type Server struct {
	// Databases has the source's own first.
	Databases func() []Subject
	Traffic   func() wire.Traffic
	// Supervisor is nil if DuckDB runs in this process.
	Supervisor *child.Supervisor
	DataDir    string
}

// ServerReport is the report of the first database, with those of the others and what they share.
type ServerReport struct {
	Report
	Further        []Report `json:"databases,omitempty"`
	Connections    int64    `json:"connections"`
	MirrorPID      int      `json:"mirror_pid,omitempty"`
	MirrorRestarts int64    `json:"mirror_restarts"`
}

// Report takes the server's state.
func (s Server) Report() ServerReport {
	all := s.Databases()
	r := ServerReport{Report: all[0].Report(), Connections: s.Traffic().Connections}
	for _, subject := range all[1:] {
		r.Further = append(r.Further, subject.Report())
	}
	if s.Supervisor != nil {
		r.MirrorPID, r.MirrorRestarts = s.Supervisor.PID(), s.Supervisor.Deaths()
	}
	return r
}

// All lists every database's report.
func (r ServerReport) All() []Report { return append([]Report{r.Report}, r.Further...) }

func (r ServerReport) unready() string {
	for _, report := range r.All() {
		if reason := report.unready(); reason != "" {
			return reason
		}
	}
	return ""
}

// Print writes the report for a terminal.
func (r ServerReport) Print(out io.Writer) error {
	for i, report := range r.All() {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if report.Database != "" {
			fmt.Fprintf(out, "Database %s\n", render.Visible(report.Database))
		}
		if err := report.print(out); err != nil {
			return err
		}
	}
	if r.MirrorRestarts > 0 {
		fmt.Fprintf(out, "\nRestarts of the mirror's process: %d\n", r.MirrorRestarts)
	}
	return nil
}
