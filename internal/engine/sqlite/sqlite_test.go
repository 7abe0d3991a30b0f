package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Conn {
	c, err := Open(":memory:", OpenCreate)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func expect(t *testing.T, c *Conn, sql, want string) {
	t.Helper()
	rows, err := c.Query(t.Context(), sql)
	if got := fmt.Sprint(rows); err != nil || got != want {
		t.Errorf("%s: got %s, %v; want %s", sql, got, err, want)
	}
}

func TestValuesSurviveBindingFunctionsAndLiterals(t *testing.T) {
	c := open(t)
	must(t, c.CreateFunction("same", 1, true, func(args []Value) (Value, error) { return args[0], nil }))
	for _, v := range []Value{
		Null, Int(math.MinInt64), Float(0.1), Float(3), Float(math.Inf(-1)), Text(""), Text("it's\x00é"), Blob(""),
		Blob("\x00\xff"), Text(strings.Repeat("x", 3<<20)), Text("short again"),
	} {
		row, err := c.First(t.Context(), "SELECT ?1, same(?1), "+v.String(), v)
		if err != nil || !slices.Equal(row, []Value{v, v, v}) {
			t.Errorf("%.40s came back changed: %v", v, err)
		}
	}
}

func TestRowsCrossBatchesAndPrecedeTheError(t *testing.T) {
	c, failure := open(t), errors.New("enough")
	must(t, c.CreateFunction("pad", 1, false, func(args []Value) (Value, error) {
		if args[0].Int() > 3000 {
			return Null, failure
		}
		return Text(strings.Repeat("x", int(args[0].Int()))), nil
	}))
	rows, err := c.Query(t.Context(), endless+"SELECT i, pad(i) FROM n")
	if !errors.Is(err, failure) || len(rows) != 3000 {
		t.Fatalf("got %d rows and %v", len(rows), err)
	}
	for i, row := range rows {
		if row[0].Int() != int64(i+1) || len(row[1].Text()) != i+1 {
			t.Fatalf("row %d is wrong", i)
		}
	}
}

func TestCancellationStopsOnlyItsStatement(t *testing.T) {
	c, cause := open(t), errors.New("stop")
	other, err := c.Prepare(endless + "SELECT i FROM n")
	must(t, err)
	other.Start(t.Context())
	_, err = other.Next()
	must(t, err)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if err := c.Exec(ctx, endless+"SELECT count(*) FROM n"); !errors.Is(err, cause) {
		t.Fatalf("got %v", err)
	}
	for range 10000 {
		_, err = other.Next()
		must(t, err)
	}
}

type total struct{ sum int64 }

func (a *total) Step(args []Value) error    { a.sum += args[0].Int(); return nil }
func (a *total) Inverse(args []Value) error { a.sum -= args[0].Int(); return nil }
func (a *total) Value() (Value, error)      { return Int(a.sum), nil }

type countdown struct {
	left int64
	open *int
}

func (r *countdown) Close() { *r.open-- }
func (r *countdown) Next() ([]Value, error) {
	if r.left--; r.left < 0 {
		return nil, nil
	}
	return []Value{Int(r.left), Text("t")}, nil
}

func TestAggregatesCollationsAndTableFunctions(t *testing.T) {
	c, streams := open(t), 0
	must(t, c.CreateAggregate("total2", 1, func() Aggregate { return &total{} }))
	must(t, c.CreateCollation("backward", func(a, b string) (int, error) { return strings.Compare(b, a), nil }))
	must(t, c.CreateTableFunc("down", TableFunc{Columns: 2, Open: func(args []Value) (Rows, error) {
		streams++
		return &countdown{args[len(args)-1].Int(), &streams}, nil
	}}))
	expect(t, c, "SELECT total2(c0) FROM down(0)", "[[0]]")
	expect(t, c, "SELECT total2(c0) OVER (ORDER BY c0 ROWS 1 PRECEDING) FROM down(NULL, 4)", "[[0] [1] [3] [5]]")
	expect(t, c, "SELECT a.c0, b.rowid, b.c1 FROM down(3) a LEFT JOIN down(a.c0) b", "[[2 1 't'] [2 2 't'] [1 1 't'] [0 NULL NULL]]")
	expect(t, c, "SELECT c0 FROM down(1000) LIMIT 1", "[[999]]")
	expect(t, c, "SELECT 'a' < 'b' COLLATE backward", "[[0]]")
	if streams != 0 {
		t.Errorf("%d streams are still open", streams)
	}
}

func TestCallbacksCanRunStatements(t *testing.T) {
	c := open(t)
	must(t, c.CreateFunction("factorial", 1, true, func(args []Value) (Value, error) {
		rows, err := c.Query(t.Context(), "SELECT iif(?1 > 1, factorial(?1 - 1), 1)", args[0])
		if err != nil {
			return Null, err
		}
		return Int(rows[0][0].Int() * args[0].Int()), nil
	}))
	expect(t, c, "SELECT factorial(10)", "[[3628800]]")
}

func TestErrorsCarrySQLStates(t *testing.T) {
	c := open(t)
	must(t, c.CreateFunction("refuse", 0, false, func([]Value) (Value, error) { return Null, pgerr.Unsupported("that") }))
	must(t, c.CreateFunction("crash", 0, false, func([]Value) (Value, error) { panic("oops") }))
	must(t, c.CreateCollation("crash", func(_, _ string) (int, error) { panic("oops") }))
	must(t, c.Exec(t.Context(), "CREATE TABLE t(a UNIQUE NOT NULL CHECK (a <> 0)); INSERT INTO t VALUES (1); PRAGMA max_page_count = 8"))
	for sql, want := range map[string]codes.Code{
		"SELECT refuse()":                         "0A000",
		"SELECT crash()":                          "XX000",
		"SELECT 'a' < 'b' COLLATE crash":          "XX000",
		`SELECT "no such column"`:                 "XX000",
		"SELECT abs(-9223372036854775807 - 1)":    "22003",
		"INSERT INTO t VALUES (1)":                "23505",
		"INSERT INTO t VALUES (0)":                "23514",
		"INSERT INTO t VALUES (NULL)":             "23502",
		"INSERT INTO t VALUES (zeroblob(100000))": "53100",
	} {
		if err := c.Exec(t.Context(), sql); !pgerr.Is(err, want) {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
}
