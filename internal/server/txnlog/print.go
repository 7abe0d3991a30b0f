package txnlog

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/yoda-proxy/yoda/internal/server/render"
)

// JSON prints an object on each line.
type JSON struct{ *json.Encoder }

// Transaction implements Printer.
func (j JSON) Transaction(t Transaction) error { return j.Encode(t) }

// Change implements Printer.
func (j JSON) Change(c Change) error { return j.Encode(c) }

// Text prints for a terminal.
type Text struct {
	Out     io.Writer
	started bool
}

func (p *Text) print(lines []string) error {
	for i, line := range lines {
		lines[i] = render.Visible(line)
	}
	if p.started {
		lines[0] = "\n" + lines[0]
	}
	p.started = true
	_, err := fmt.Fprintln(p.Out, strings.Join(lines, "\n"))
	return err
}

// Transaction implements Printer.
func (p *Text) Transaction(t Transaction) error {
	lines := []string{fmt.Sprint("txn ", t.Txn), "Role:    " + t.author(), "Date:    " + t.CommittedAt}
	if t.Context != nil {
		lines = append(lines, "Context: "+string(t.Context))
	}
	lines = append(lines, "")
	for _, table := range t.Tables {
		var parts []string
		for i, count := range []int64{table.Inserted, table.Updated, table.Deleted} {
			if count > 0 {
				parts = append(parts, fmt.Sprint(count, " ", []string{"inserted", "updated", "deleted"}[i]))
			}
		}
		lines = append(lines, "    "+table.Table+": "+strings.Join(parts, ", "))
	}
	if t.Truncated {
		lines = append(lines, fmt.Sprintf("    (only the first %d rows were counted)", mostCounted))
	}
	return p.print(lines)
}

func (t Transaction) author() string {
	if t.Role == nil {
		return "unknown (not written through the proxy)"
	}
	who := *t.Role
	if t.Application != nil && *t.Application != "" {
		who += ", with " + *t.Application
	}
	if t.ClientAddr != nil {
		who += ", from " + *t.ClientAddr
	}
	return who
}

// Change implements Printer.
func (p *Text) Change(c Change) error {
	verb := map[string]string{"I": "insert", "U": "update", "D": "delete"}[c.Change]
	lines := []string{strings.TrimSpace(fmt.Sprintf("%s %s %s", verb, c.Table, c.Key))}
	if c.Before != nil {
		lines = append(lines, "- "+string(c.Before))
	}
	if c.After != nil {
		lines = append(lines, "+ "+string(c.After))
	}
	return p.print(lines)
}
