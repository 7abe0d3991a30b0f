package cdc

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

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

// rig is a real mirror and pipeline, whose source is the test itself unless it names another.
type rig struct {
	t          *testing.T
	options    olap.Options
	batchBytes int
	source     func() Source
	mirror     *olap.Mirror
	pipeline   *Pipeline
	feed       *Feed
	feeds      chan *Feed
	offset     uint64
}

func newRig(t *testing.T, mode temporal.Mode, adjust ...func(*rig)) *rig {
	t.Helper()
	r := &rig{t: t, options: olap.Options{Path: filepath.Join(t.TempDir(), "mirror.duckdb"), Mode: mode}, feeds: make(chan *Feed)}
	for _, f := range adjust {
		f(r)
	}
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) open() {
	r.t.Helper()
	var err error
	r.mirror, err = olap.Open(r.t.Context(), r.options)
	r.must(err)
	r.pipeline = New(r.mirror, Options{BatchBytes: r.batchBytes, TempDir: r.t.TempDir()})
	if r.source != nil {
		r.pipeline.Add("test", r.source())
		r.sync()
		return
	}
	r.pipeline.Add("test", r)
	r.feed = <-r.feeds
	r.must(r.feed.Advance(r.feed.Position(), time.Time{}))
}

func (r *rig) close() {
	if r.pipeline != nil {
		r.pipeline.Close()
		r.mirror.Close()
		r.pipeline = nil
	}
}

// restart leaves the files as a crash after the last commit would, so that DuckDB has to replay its log.
func (r *rig) restart() {
	r.t.Helper()
	r.pipeline.Close()
	files := map[string][]byte{}
	for _, path := range []string{r.options.Path, r.options.Path + ".wal"} {
		if data, err := os.ReadFile(path); err == nil {
			files[path] = data
		}
	}
	r.close()
	for path, data := range files {
		r.must(os.WriteFile(path, data, 0o600))
	}
	r.open()
}

func (r *rig) Run(ctx context.Context, feed *Feed) error {
	select {
	case r.feeds <- feed:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func (r *rig) Fence(context.Context, bool) (uint64, error) { return r.offset, nil }

func (r *rig) must(errs ...error) {
	r.t.Helper()
	for _, err := range errs {
		if err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) sync() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	r.must(r.pipeline.Sync(ctx))
}

// begin starts a transaction that commits at that many seconds after 1970.
func (r *rig) begin(seconds int64) {
	r.t.Helper()
	r.must(r.feed.Begin(Transaction{Time: time.Unix(seconds, 0), Offset: r.offset + 1}))
}

// commit also checks the results of the transaction's calls.
func (r *rig) commit(calls ...error) {
	r.t.Helper()
	r.offset++
	r.must(append(calls, r.feed.Commit(Position{Offset: r.offset}))...)
}

// query runs SQL on what the mirror shows now, and spells each row with spaces between its values.
func (r *rig) query(sql string) ([]string, error) {
	cat := catalog.New(nil)
	for _, t := range r.mirror.Tables() {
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
	stream, err := r.mirror.Query(&eval.Frame{Ctx: r.t.Context(), Env: pgtypes.Canonical}, bound.Query)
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

// expect waits for the source, and compares a query's rows: in order if it has an ORDER BY.
func (r *rig) expect(sql string, want ...string) {
	r.t.Helper()
	r.must(r.pipeline.CatchUp(r.t.Context()))
	got, err := r.query(sql)
	if !strings.Contains(sql, "ORDER BY") {
		slices.Sort(got)
		want = slices.Sorted(slices.Values(want))
	}
	if err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("%s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

func (r *rig) expectError(sql string, code codes.Code, text string) {
	r.t.Helper()
	r.must(r.pipeline.CatchUp(r.t.Context()))
	if got, err := r.query(sql); !pgerr.Is(err, code) || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("%s\n got %q, %v\nwant %s with %q", sql, got, err, code, text)
	}
}

var money = pgtypes.Type{OID: pgtypes.NumericOID, Mod: pgtypes.NumericMod(6, 2)}

func column(num int16, name string, t pgtypes.Type) *catalog.Column {
	return &catalog.Column{Num: num, Name: name, Type: t, StoredAs: name}
}

// define makes a table whose key is the columns with those Nums.
func define(oid pgtypes.OID, name string, key []int16, columns ...*catalog.Column) olap.Definition {
	relation := &catalog.Relation{OID: oid, Kind: catalog.Table, Schema: "public", Name: name, StoredAs: name, Columns: columns}
	if key != nil {
		relation.Constraints = []*catalog.Constraint{{Kind: catalog.PrimaryKey, Columns: key}}
	}
	return olap.Definition{Relation: relation, Key: key}
}

// plain is t(id int primary key, v text).
func plain(oid pgtypes.OID, name string) olap.Definition {
	return define(oid, name, []int16{1}, column(1, "id", pgtypes.Int4), column(2, "v", pgtypes.Text))
}

// rowOf reads a row spelled as query spells it.
func rowOf(def olap.Definition, line string) []pgtypes.Value {
	row := make([]pgtypes.Value, len(def.Relation.Columns))
	for i, text := range strings.Fields(line) {
		var err error
		if text != "NULL" {
			row[i], err = pgtypes.Parse(pgtypes.Canonical, def.Relation.Columns[i].Type, text)
		}
		if err != nil {
			panic(err)
		}
	}
	return row
}

func rowsOf(def olap.Definition, lines ...string) pgtypes.Rows {
	rows := make([][]pgtypes.Value, len(lines))
	for i, line := range lines {
		rows[i] = rowOf(def, line)
	}
	return pgtypes.RowsOf(rows...)
}

// change applies an insert if before is empty, a delete if after is, and else an update.
func (r *rig) change(def olap.Definition, before, after string) error {
	return r.feed.Apply(def.Relation.OID, changeOf(def, before, after))
}

func changeOf(def olap.Definition, before, after string) temporal.Change {
	switch {
	case before == "":
		return temporal.Change{Op: temporal.Insert, New: rowOf(def, after)}
	case after == "":
		return temporal.Change{Op: temporal.Delete, Old: rowOf(def, before)}
	}
	return temporal.Change{Op: temporal.Update, Old: rowOf(def, before), New: rowOf(def, after)}
}

// versions selects a table's history.
func versions(columns, table string) string {
	return "SELECT " + columns + ", _yoda_operation, _yoda_valid_from, _yoda_valid_to FROM " + table
}
