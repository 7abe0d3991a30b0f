// Package preflight says whether a Postgres is ready to stand behind the proxy, and what the mirror would do for it. It changes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
)

// Report is what was found in one database. Its JSON form is a promise to scripts.
type Report struct {
	Source   string    `json:"source"`
	Version  string    `json:"version,omitempty"`
	Findings []Finding `json:"findings"`
	Tables   []Table   `json:"tables"`
	// Queries are the costliest. Without any, NoQueries says why.
	Queries   []Query `json:"queries"`
	NoQueries string  `json:"no_queries,omitempty"`
}

// Finding is something that is missing.
type Finding struct {
	// Required is set if capture, or that of some table, cannot work without it.
	Required bool     `json:"required"`
	Problem  string   `json:"problem"`
	SQL      []string `json:"sql,omitempty"`
	// Then is what remains to do after the SQL.
	Then string `json:"then,omitempty"`
}

// Ready reports whether nothing that is required is missing.
func (r *Report) Ready() bool {
	return !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Required })
}

// Check looks at the source of options, whose Name is that of a slot which the proxy has there already, or empty.
// Unless logical is set, all tables are polled.
func Check(ctx context.Context, options pglogical.Options, logical bool) (*Report, error) {
	r := &Report{Source: options.Source.String(), Findings: []Finding{}, Tables: []Table{}, Queries: []Query{}}
	options.Source.IgnoresLog = true
	conn, err := options.Source.Connect(ctx)
	if errors.Is(err, postgres.ErrPooled) {
		r.Findings = append(r.Findings, Finding{Required: true, Problem: err.Error()})
		return r, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", r.Source, err)
	}
	defer conn.Close()
	var server server
	if err = conn.Run(ctx, "SET default_transaction_read_only = on"); err == nil {
		server, err = readServer(ctx, conn, options)
	}
	if r.Version = server.Release; err != nil || !logical {
		return r, err
	}
	if r.Findings = append(r.Findings, server.findings(ctx, options)...); server.Version < pglogical.OldestVersion {
		return r, nil
	}
	survey, err := conn.Survey(ctx, nil)
	if err != nil {
		return nil, err
	}
	forecasts := pglogical.Forecasts(options, survey, server.Role)
	if err := r.listTables(ctx, conn, forecasts); err != nil {
		return nil, err
	}
	return r, r.listQueries(ctx, conn, options.Source, survey, forecasts)
}
