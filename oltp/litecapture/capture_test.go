package litecapture

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// replica rebuilds table t from the log alone.
type replica struct {
	t        *testing.T
	conn     *sqlite.Conn
	table    *catalog.Relation
	tables   map[pgtypes.OID]*catalog.Relation
	position int64
	rows     map[string]int
	kinds    []Kind
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newReplica(t *testing.T, schema string) *replica {
	t.Helper()
	conn, err := sqlite.Open(":memory:", sqlite.OpenCreate)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	r := &replica{t: t, conn: conn, tables: map[pgtypes.OID]*catalog.Relation{}, rows: map[string]int{}}
	r.exec(schema)
	r.table = &catalog.Relation{OID: 20000, Kind: catalog.Table, Name: "t", StoredAs: "t", WithoutRowID: strings.Contains(schema, "WITHOUT ROWID")}
	columns, err := conn.Query(t.Context(), `SELECT name, "notnull" FROM pragma_table_xinfo('t')`)
	must(t, err)
	for _, column := range columns {
		r.table.Columns = append(r.table.Columns, &catalog.Column{StoredAs: column[0].Text(), NotNull: column[1].Int() != 0})
	}
	must(t, Install(t.Context(), conn))
	must(t, TableChanged(t.Context(), conn, nil, r.table, false))
	return r
}

func (r *replica) exec(sql string, args ...sqlite.Value) {
	r.t.Helper()
	must(r.t, r.conn.Exec(r.t.Context(), sql, args...))
}

// follow applies what is new in the log, and checks the result against the table.
func (r *replica) follow(after string) (transactions []Transaction) {
	r.t.Helper()
	log, err := Read(r.t.Context(), r.conn, r.position, r.tables)
	must(r.t, err)
	defer log.Close()
	for r.kinds = nil; ; {
		tx, found, err := log.NextTransaction()
		if must(r.t, err); !found {
			break
		}
		for r.applyNext(log) {
		}
		r.position, transactions = tx.Position, append(transactions, tx)
	}
	stored, err := r.conn.Query(r.t.Context(), "SELECT * FROM t")
	must(r.t, err)
	want := map[string]int{}
	for _, row := range stored {
		want[fmt.Sprint(row)]++
	}
	if maps.DeleteFunc(r.rows, func(_ string, count int) bool { return count == 0 }); !maps.Equal(r.rows, want) {
		r.t.Fatalf("after %s\n the log gives %v\nthe table has %v", after, r.rows, want)
	}
	return transactions
}

func (r *replica) applyNext(log *Reader) (more bool) {
	event, err := log.Next()
	if must(r.t, err); event.Table == nil {
		return false
	}
	if r.kinds = append(r.kinds, event.Kind); event.Kind == Rewrite {
		clear(r.rows)
	}
	if event.Old != nil {
		r.rows[fmt.Sprint(event.Old)]--
	}
	if event.New != nil {
		r.rows[fmt.Sprint(event.New)]++
	}
	return true
}

func TestEveryWayOfResolvingConflictsIsCaptured(t *testing.T) {
	wide := ""
	for i := range 2 * width {
		wide += fmt.Sprintf(", w%d DEFAULT %[1]d", i)
	}
	for name, schema := range map[string]string{
		"rowid key":  "CREATE TABLE t (a INTEGER PRIMARY KEY, b TEXT UNIQUE, c REAL UNIQUE)",
		"no key":     "CREATE TABLE t (a, b, c)",
		"text key":   "CREATE TABLE t (a TEXT, b TEXT COLLATE NOCASE, c, PRIMARY KEY (a, b) ON CONFLICT REPLACE)",
		"no rowid":   "CREATE TABLE t (a INT, b, c UNIQUE, PRIMARY KEY (a, b)) WITHOUT ROWID",
		"wide":       "CREATE TABLE t (a INTEGER PRIMARY KEY, b, c" + wide + ", UNIQUE (b, c))",
		"generated":  "CREATE TABLE t (a, b, c, g AS (a + c) UNIQUE)",
		"expression": `CREATE TABLE t (a, b, c); CREATE UNIQUE INDEX "i(" ON t (lower("b") DESC /* , */, [a] % 2) WHERE t.c > 1 AND b <> ')'`,
		"recursive":  "PRAGMA recursive_triggers = ON; CREATE TABLE t (a INTEGER PRIMARY KEY, b UNIQUE, c)",
	} {
		t.Run(name, func(t *testing.T) {
			r, random := newReplica(t, schema), rand.New(rand.NewPCG(1, 2))
			for range 600 {
				sql := randomWrite(random, !r.table.WithoutRowID)
				if err := r.conn.Exec(t.Context(), sql); err != nil && !strings.Contains(err.Error(), "constraint") && !strings.Contains(err.Error(), "mismatch") {
					t.Fatalf("%s: %v", sql, err)
				}
				if random.IntN(3) == 0 {
					r.follow(sql)
				}
			}
			must(t, TableChanged(t.Context(), r.conn, r.table, r.table, true))
			r.follow("a rewrite")
		})
	}
}

func randomWrite(random *rand.Rand, hasRowID bool) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	number, text := func() string { return pick("-1", "1", "2", "3", "'2'", "NULL") }, func() string { return pick("'x'", "'X'", "'y'", "NULL") }
	row := func() string { return "(" + number() + ", " + text() + ", " + number() + ")" }
	or := pick("", "OR REPLACE", "OR REPLACE", "OR IGNORE", "OR FAIL")
	switch random.IntN(9) {
	case 0:
		return "DELETE FROM t WHERE c IS " + number()
	case 1:
		return "INSERT INTO t (a, b, c) VALUES " + row() + ", " + row() + " ON CONFLICT DO " + pick("NOTHING", "UPDATE SET c = excluded.c")
	case 2, 3:
		return "UPDATE " + or + " t SET " + pick("a = a + 1", "b = "+text(), "c = "+number()) + " WHERE " + pick("1", "a = "+number())
	case 4:
		if hasRowID {
			return pick("INSERT "+or+" INTO t (rowid, b, c) VALUES "+row(), "UPDATE "+or+" t SET rowid = 2 WHERE c = "+number())
		}
	}
	return "INSERT " + or + " INTO t (a, b, c) VALUES " + row() + ", " + row()
}

func TestValuesAreExact(t *testing.T) {
	r := newReplica(t, "CREATE TABLE t (v)")
	for _, v := range []sqlite.Value{
		sqlite.Int(math.MinInt64), sqlite.Float(0.1 + 0.2), sqlite.Float(3), sqlite.Float(math.Inf(1)),
		sqlite.Text("007"), sqlite.Text(""), sqlite.Blob("\x00\xff"), sqlite.Null,
	} {
		r.exec("INSERT INTO t VALUES (?1)", v)
	}
	r.follow("the inserts")
}

func TestTransactionsAndPruning(t *testing.T) {
	r, ctx, at := newReplica(t, "CREATE TABLE t (v)"), t.Context(), time.UnixMicro(1700000000123456)
	r.follow("nothing")
	r.exec("INSERT INTO t VALUES ('theirs')")
	before, err := Position(ctx, r.conn)
	must(t, err)
	must(t, Begin(ctx, r.conn))
	if after, _ := Position(ctx, r.conn); after != before {
		t.Errorf("Begin moved the position from %d to %d", before, after)
	}
	r.exec("INSERT INTO t VALUES ('ours'), ('ours')")
	must(t, Commit(ctx, r.conn, at, temporal.Author{}))
	must(t, Commit(ctx, r.conn, at, temporal.Author{}))
	got := r.follow("both")
	if len(got) != 2 || !got[0].Foreign || time.Since(got[0].Time).Abs() > time.Minute || got[1].Foreign || !got[1].Time.Equal(at) {
		t.Fatalf("got %+v", got)
	}
	for more := true; more; {
		more, err = Prune(ctx, r.conn, r.position, 2)
		must(t, err)
	}
	kept, _ := Stamp(ctx, r.conn, r.position)
	if pruned, _ := Stamp(ctx, r.conn, r.position-1); kept != got[1].Stamp || pruned != "" {
		t.Errorf("stamps after pruning: %q and %q", kept, pruned)
	}
}

func TestVerifyNoticesWhatMayHaveHiddenChanges(t *testing.T) {
	for change, suspicious := range map[string]bool{
		"CREATE INDEX i ON t (v)":                                   false,
		"CREATE UNIQUE INDEX i ON t (v)":                            true,
		"DROP TABLE t; CREATE TABLE t (v)":                          true,
		"CREATE TRIGGER late AFTER INSERT ON t BEGIN SELECT 1; END": true,
	} {
		r, cat := newReplica(t, "CREATE TABLE t (v)"), catalog.New(nil)
		cat.PutRelation(r.table)
		r.follow("nothing")
		r.exec(change)
		must(t, Verify(t.Context(), r.conn, cat))
		must(t, Verify(t.Context(), r.conn, cat))
		r.exec("INSERT INTO t VALUES (1)")
		want := []Kind{Insert}
		if suspicious {
			want = []Kind{Invalidate, Insert}
		}
		if r.follow(change); !slices.Equal(r.kinds, want) {
			t.Errorf("%s: got %v, want %v", change, r.kinds, want)
		}
	}
}

func TestAnyColumnOfAWideTableCanBeDropped(t *testing.T) {
	columns := []string{"id INTEGER PRIMARY KEY"}
	for i := range 3 * width {
		columns = append(columns, fmt.Sprint("c", i))
	}
	r := newReplica(t, "CREATE TABLE t ("+strings.Join(columns, ", ")+"); CREATE UNIQUE INDEX i ON t (c1, c40 + 1) WHERE c20 > 0")
	r.exec("DROP INDEX i")
	for _, column := range []int{1, 14, 15, 20, 40, 47} {
		r.exec(fmt.Sprintf("ALTER TABLE t DROP COLUMN c%d; REPLACE INTO t (id, c0) VALUES (1, 1); UPDATE t SET id = 2; DELETE FROM t", column))
	}
}

func TestAColumnWithAnUnknownCollationIsCaptured(t *testing.T) {
	r := newReplica(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE);
		PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'LOCALIZED'); PRAGMA writable_schema = RESET`)
	r.exec("INSERT INTO t VALUES (1, 'a'); REPLACE INTO t VALUES (1, 'b')")
	r.follow("a replacement")
}

func TestLookingForConflictsScansNoTable(t *testing.T) {
	r := newReplica(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT COLLATE NOCASE UNIQUE, b TEXT); CREATE UNIQUE INDEX i ON t (lower(b)) WHERE b <> ''`)
	visits := 0
	must(t, r.conn.CreateFunction("lower", 1, true, func(args []sqlite.Value) (sqlite.Value, error) {
		visits++
		return args[0], nil
	}))
	r.exec("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) INSERT INTO t SELECT i, i, i FROM n")
	if visits == 0 || visits > 200*10 {
		t.Errorf("200 inserts computed the index's expression %d times", visits)
	}
}
