// Package mirrortest runs a mirror and its pipeline, for the tests of their sources.
package mirrortest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// Rig is a real mirror and pipeline.
type Rig struct {
	T       *testing.T
	Options olap.Options
	Tuning  cdc.Options
	// Attach adds the sources, each time that the rig opens.
	Attach   func()
	Mirror   *olap.Mirror
	Pipeline *cdc.Pipeline
}

// New returns a rig that is not open yet, and that closes when the test ends.
func New(t *testing.T, mode temporal.Mode) *Rig {
	t.Helper()
	r := &Rig{T: t, Options: olap.Options{Path: filepath.Join(t.TempDir(), "mirror.duckdb"), Mode: mode}, Tuning: cdc.Options{TempDir: t.TempDir()}}
	t.Cleanup(r.Close)
	return r
}

// Open opens the mirror, and starts its sources.
func (r *Rig) Open() {
	r.T.Helper()
	var err error
	r.Mirror, err = olap.Open(r.T.Context(), r.Options)
	r.Must(err)
	r.Pipeline = cdc.New(r.Mirror, r.Tuning)
	r.Attach()
}

// Close may be called more than once.
func (r *Rig) Close() {
	if r.Pipeline != nil {
		r.Pipeline.Close()
		r.Mirror.Close()
		r.Pipeline = nil
	}
}

// Restart leaves the files as a crash after the last commit would, so that DuckDB has to replay its log.
func (r *Rig) Restart() {
	r.T.Helper()
	r.Pipeline.Close()
	files := map[string][]byte{}
	for _, path := range []string{r.Options.Path, r.Options.Path + ".wal"} {
		if data, err := os.ReadFile(path); err == nil {
			files[path] = data
		}
	}
	r.Close()
	for path, data := range files {
		r.Must(os.WriteFile(path, data, 0o600))
	}
	r.Open()
}

// Must fails the test on any error.
func (r *Rig) Must(errs ...error) {
	r.T.Helper()
	for _, err := range errs {
		if err != nil {
			r.T.Fatal(err)
		}
	}
}

// Sync is yoda.sync().
func (r *Rig) Sync() {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), time.Minute)
	defer cancel()
	r.Must(r.Pipeline.Sync(ctx))
}

// Query runs SQL on what the mirror shows now, and spells each row with spaces between its values.
func (r *Rig) Query(sql string) ([]string, error) {
	cat := catalog.New(nil)
	for _, t := range r.Mirror.Tables() {
		cat.PutRelation(t.Relation)
	}
	parsed, err := parse.One(sql)
	if err != nil {
		return nil, err
	}
	bound, err := bind.Context{Catalog: cat, SearchPath: []string{"public"}, Env: pgtypes.Canonical}.Statement(parsed, nil)
	if err != nil {
		return nil, err
	}
	stream, err := r.Mirror.Query(&eval.Frame{Ctx: r.T.Context(), Env: pgtypes.Canonical}, bound.Query)
	if err != nil {
		return nil, err
	}
	rows, err := pgtypes.Collect(stream)
	var lines []string
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, v := range row {
			if texts[i] = "NULL"; !v.IsNull() {
				texts[i] = pgtypes.Format(pgtypes.Canonical, bound.Query.Outputs()[i].T, v)
			}
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	return lines, err
}

// Expect waits for the source, and compares a query's rows: in order if it has an ORDER BY.
func (r *Rig) Expect(sql string, want ...string) {
	r.T.Helper()
	r.Must(r.Pipeline.CatchUp(r.T.Context()))
	got, err := r.Query(sql)
	if !strings.Contains(sql, "ORDER BY") {
		slices.Sort(got)
		want = slices.Sorted(slices.Values(want))
	}
	if err != nil || !slices.Equal(got, want) {
		r.T.Fatalf("%s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

// ExpectError waits for the source, and checks how a query fails.
func (r *Rig) ExpectError(sql string, code codes.Code, text string) {
	r.T.Helper()
	r.Must(r.Pipeline.CatchUp(r.T.Context()))
	if got, err := r.Query(sql); !pgerr.Is(err, code) || !strings.Contains(err.Error(), text) {
		r.T.Fatalf("%s\n got %q, %v\nwant %s with %q", sql, got, err, code, text)
	}
}
