package litequery_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litequery"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	_ "github.com/yoda-proxy/yoda/internal/pg/pgfunc/builtin"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/bind"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// What queries answer is checked against Postgres in package emit. These tests are of indexes and of the runner.

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type database struct {
	pgfunc.Session
	conn         *sqlite.Conn
	runner       *litequery.Runner
	table        *catalog.Relation
	binder       bind.Context
	virtualReads int
}

func open(t testing.TB) *database {
	db := &database{conn: must(sqlite.Open(":memory:", sqlite.OpenCreate))}
	t.Cleanup(func() { _ = db.conn.Close() })
	db.runner = must(litequery.Attach(db.conn))
	db.table = &catalog.Relation{OID: 20000, Kind: catalog.Table, Schema: "public", Name: "item", StoredAs: "item"}
	var definitions []string
	for i, field := range []pgtypes.Field{
		{Name: "id", Type: pgtypes.Int4}, {Name: "email", Type: pgtypes.Of(pgtypes.VarcharOID)},
		{Name: "code", Type: pgtypes.Type{OID: pgtypes.BpcharOID, Mod: 4 + 4}}, {Name: "free", Type: pgtypes.Numeric},
		{Name: "price", Type: pgtypes.Type{OID: pgtypes.NumericOID, Mod: pgtypes.NumericMod(6, 2)}},
		{Name: "doc", Type: pgtypes.JSONB}, {Name: "at", Type: pgtypes.TimestampTZ}, {Name: "loose", Type: pgtypes.Text},
	} {
		column := &catalog.Column{Num: int16(i + 1), Name: field.Name, StoredAs: field.Name, Type: field.Type, NotNull: i == 0, Loose: field.Name == "loose"}
		db.table.Columns, definitions = append(db.table.Columns, column), append(definitions, field.Name+" "+litecodec.Declared(field.Type))
	}
	db.exec(t, "CREATE TABLE item ("+strings.Join(definitions, ", ")+", PRIMARY KEY (id))")
	db.exec(t, `INSERT INTO item (id, email, free, doc) VALUES (1, 'É@x', '1.50', '{"a": 1.0}'), (2, 'b@x', '100', '{"a": 2}'), (3, NULL, NULL, NULL)`)
	db.binder = bind.Context{Catalog: catalog.New(nil), SearchPath: []string{"public"}, Env: pgtypes.Canonical}
	db.binder.Catalog.PutRelation(db.table)
	db.binder.Catalog.PutRelation(&catalog.Relation{OID: 20001, Kind: catalog.Virtual, Schema: "public", Name: "ghost", Columns: db.table.Columns[:1]})
	return db
}

func (db *database) VirtualRows(context.Context, *catalog.Relation) (pgtypes.Rows, error) {
	db.virtualReads++
	return pgtypes.RowsOf([]pgtypes.Value{pgtypes.IntValue(1)}, []pgtypes.Value{pgtypes.IntValue(3)}), nil
}

func (db *database) exec(t testing.TB, sql string) {
	t.Helper()
	if err := db.conn.Exec(context.Background(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func (db *database) bind(sql string) *plan.Statement {
	return must(db.binder.Statement(must(parse.Script(sql))[0], nil))
}

func (db *database) compile(sql string) *litequery.Program {
	return must(litequery.Compile(db.bind(sql).Query, nil))
}

func (db *database) frame(params ...pgtypes.Value) *eval.Frame {
	return &eval.Frame{Ctx: context.Background(), Env: pgtypes.Canonical, Session: db, Params: params}
}

func (db *database) index(t *testing.T, kind, key string) {
	e, columns, err := db.binder.TableExpr(must(parse.Expr(key)), db.table, pgtypes.Type{}, bind.Index)
	if err != nil {
		t.Fatal(err)
	}
	db.exec(t, fmt.Sprintf("CREATE %s wanted ON item (%s)", kind, must(litequery.IndexExpr(e, db.table, columns))))
	db.table.Indexes = append(db.table.Indexes, &catalog.Index{Keys: []catalog.IndexKey{{Expr: key}}})
}

func integers(rows pgtypes.Rows) string {
	var all []int64
	for _, row := range must(pgtypes.Collect(rows)) {
		all = append(all, row[0].Int())
	}
	return fmt.Sprint(all)
}

func TestQueriesUseIndexes(t *testing.T) {
	for _, c := range []struct{ key, rest string }{
		{"email", "WHERE email = $1"},
		{"email", "WHERE email = ANY ($1)"},
		{"email", "WHERE email IN ($1, 'b') AND length(email) > id"},
		{"code", "WHERE code = $1"},
		{"price", "WHERE price = 2.5"},
		{"free", "WHERE free = $1"},
		{"doc", "WHERE doc = $1"},
		{"doc ->> 'a'", "WHERE doc ->> 'a' = $1"},
		{"lower(email)", "WHERE lower(email) = lower($1)"},
		{"loose", "WHERE loose = $1"},
		{"at", "WHERE at > now() - interval '1 day' AND at < $1"},
		{"at", "ORDER BY at DESC LIMIT $1"},
	} {
		db := open(t)
		db.index(t, "INDEX", c.key)
		program := db.compile("SELECT * FROM item " + c.rest)
		if steps := must(db.runner.Explain(context.Background(), program)); !strings.Contains(steps, "INDEX wanted") || strings.Contains(steps, "TEMP B-TREE") {
			t.Errorf("%s does not use an index on %s:\n%s\n%s", c.rest, c.key, program.SQL(), steps)
		}
	}
}

func TestRawColumnUsesItsPlainIndex(t *testing.T) {
	db := open(t)
	db.exec(t, "CREATE INDEX plain ON item (loose); UPDATE item SET loose = iif(id = 1, 'k', CAST('k' AS BLOB)) WHERE id < 3")
	program := db.compile("SELECT id FROM item WHERE loose = 'k'")
	if steps := must(db.runner.Explain(context.Background(), program)); strings.Contains(steps, "SCAN") {
		t.Errorf("scans:\n%s", steps)
	}
	if got := integers(must(db.runner.Query(db.frame(), program, nil, nil))); got != "[1 2]" {
		t.Errorf("found %s", got)
	}
}

func TestUniqueIndexesGoByValue(t *testing.T) {
	for _, c := range []struct{ key, column, equal, other string }{
		{"free", "free", "1.5", "10"},
		{"doc", "doc", `{"a": 1}`, `{"a": 10}`},
		{"lower(email)", "email", "é@X", "e@x"},
		{"coalesce((doc ->> 'a')::numeric, id + 0.5) * 2", "doc", `{"a": 1.000}`, `{"a": 7}`},
	} {
		db := open(t)
		db.index(t, "UNIQUE INDEX", c.key)
		insert := "INSERT INTO item (" + c.column + ") VALUES (?)"
		if err := db.conn.Exec(context.Background(), insert, sqlite.Text(c.equal)); !sqlite.Is(err, sqlite.ConstraintUnique) {
			t.Errorf("index on %s took %s: %v", c.key, c.equal, err)
		}
		if err := db.conn.Exec(context.Background(), insert, sqlite.Text(c.other)); err != nil {
			t.Errorf("index on %s refused %s: %v", c.key, c.other, err)
		}
	}
}

func TestResultsOfOneProgramInterleave(t *testing.T) {
	db := open(t)
	program := db.compile("SELECT n FROM generate_series(1, 1000) n WHERE n % $1 = 0")
	evens := must(db.runner.Query(db.frame(pgtypes.IntValue(2)), program, nil, nil))
	thirds := must(db.runner.Query(db.frame(pgtypes.IntValue(3)), program, nil, nil))
	defer evens.Close()
	defer thirds.Close()
	for i := int64(1); i <= 333; i++ {
		if even, third := must(evens.Next())[0].Int(), must(thirds.Next())[0].Int(); even != 2*i || third != 3*i {
			t.Fatalf("row %d is %d and %d", i, even, third)
		}
	}
}

func TestVirtualRelationIsReadOnce(t *testing.T) {
	db := open(t)
	program := db.compile("SELECT i.id FROM item i LEFT JOIN ghost g USING (id) WHERE (SELECT max(id) FROM ghost WHERE id <= i.id) = g.id ORDER BY 1")
	if got := integers(must(db.runner.Query(db.frame(), program, nil, nil))); got != "[1 3]" || db.virtualReads != 1 {
		t.Errorf("got %s after %d reads", got, db.virtualReads)
	}
}

func TestOuterColumnsAndWrittenRows(t *testing.T) {
	db := open(t)
	statement := db.bind("WITH gone AS (DELETE FROM item RETURNING id) SELECT (SELECT sum(id + i.id + $1) FROM gone) FROM item i")
	outer := statement.Query.(*plan.With).Body.(*plan.Select)
	program := must(litequery.Compile(outer.Targets[0].Expr.(*plan.Subquery).Query, outer.From.Provides()[:1]))
	written := map[*plan.CTE]func() pgtypes.Rows{statement.Writes[0]: func() pgtypes.Rows { return must(db.VirtualRows(context.Background(), nil)) }}
	rows := must(db.runner.Query(db.frame(pgtypes.IntValue(100)), program, []pgtypes.Value{pgtypes.IntValue(10)}, written))
	if got := integers(rows); got != "[224]" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkKeyLookup(b *testing.B) {
	db := open(b)
	program, frame := db.compile("SELECT id, email FROM item WHERE id = $1"), db.frame(pgtypes.IntValue(2))
	b.ReportAllocs()
	for b.Loop() {
		must(pgtypes.Collect(must(db.runner.Query(frame, program, nil, nil))))
	}
}

func BenchmarkCompile(b *testing.B) {
	db := open(b)
	query := db.bind("SELECT id, email FROM item WHERE id = 2").Query
	b.ReportAllocs()
	for b.Loop() {
		must(litequery.Compile(query, nil))
	}
}
