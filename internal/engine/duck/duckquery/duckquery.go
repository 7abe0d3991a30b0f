// Package duckquery runs bound queries on DuckDB, and answers the calls back into Go that their SQL makes.
package duckquery

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Layouts tells how each scan of a query is stored.
type Layouts = func(*plan.Scan) (duck.Layout, error)

// Query runs q on a database that has had Register called on it. It fails with 0A000 if DuckDB cannot do so exactly.
//
// Arithmetic is first left to DuckDB. If a value exceeds its types before the first row, the query runs again with
// that done in Go. The failure aborts conn's transaction, so Query then rolls back and asks for the layouts anew.
func Query(frame *eval.Frame, conn *duck.Conn, q plan.Query, layouts Layouts) (pgtypes.Rows, error) {
	return run(frame, conn, conn.Query, q, layouts)
}

// QueryWhole is Query by duck.Conn.QueryWhole, which sees one state even outside a transaction.
func QueryWhole(frame *eval.Frame, conn *duck.Conn, q plan.Query, layouts Layouts) (pgtypes.Rows, error) {
	return run(frame, conn, conn.QueryWhole, q, layouts)
}

// QueryCarefully is Query within a transaction that must not be rolled back. It leaves no arithmetic to DuckDB.
func QueryCarefully(frame *eval.Frame, conn *duck.Conn, q plan.Query, layouts Layouts) (pgtypes.Rows, error) {
	rows, _, err := start(frame, conn.Query, q, layouts, emit.Careful)
	return rows, err
}

type starter = func(ctx context.Context, sql string, types []pgtypes.Type) (*duck.Rows, error)

func run(frame *eval.Frame, conn *duck.Conn, query starter, q plan.Query, layouts Layouts) (pgtypes.Rows, error) {
	rows, exceeded, err := start(frame, query, q, layouts, emit.Fast)
	if !exceeded {
		return rows, err
	}
	if conn.InTransaction() {
		if err := conn.Exec(frame.Ctx, "ROLLBACK"); err != nil {
			return nil, err
		}
	}
	rows, _, err = start(frame, query, q, layouts, emit.Careful)
	return rows, err
}

// start runs q as far as its first row. exceeded tells a limit of DuckDB from a failure that Postgres shares.
func start(frame *eval.Frame, query starter, q plan.Query, layouts Layouts, pace emit.Pace) (_ pgtypes.Rows, exceeded bool, err error) {
	x, err := prepare(frame, q, layouts, pace)
	if err != nil {
		return nil, false, err
	}
	types := make([]pgtypes.Type, len(x.statement.Columns))
	for i, column := range x.statement.Columns {
		types[i] = column.Type
	}
	began := time.Now()
	if x.rows, err = query(frame.Ctx, x.statement.SQL, types); err == nil {
		x.first, err = x.rows.Next()
	}
	if x.toFirstRow = time.Since(began); err != nil {
		x.Close()
		return nil, x.exceeded(err, true), x.explain(err)
	}
	return x.statement.Finish(frame, x), false, nil
}

func prepare(frame *eval.Frame, q plan.Query, layouts Layouts, pace emit.Pace) (x *execution, err error) {
	x = &execution{frame: frame, id: lastExecution.Add(1), layouts: map[*plan.Scan]duck.Layout{}}
	if x.statement, err = emit.DuckDB(frame, q, backend{x, layouts}, pace); err != nil {
		return nil, err
	}
	x.inGo = make([]atomic.Int64, len(x.statement.Sites))
	executions.Store(x.id, x)
	return x, nil
}

// Check fails with 0A000 if DuckDB could not run q exactly.
func Check(frame *eval.Frame, q plan.Query, layouts Layouts) error {
	x, err := prepare(frame, q, layouts, emit.Fast)
	if err == nil {
		x.Close()
	}
	return err
}

// Explain returns the SQL that DuckDB would run for q, and its plan.
func Explain(frame *eval.Frame, conn *duck.Conn, q plan.Query, layouts Layouts) (sql, enginePlan string, err error) {
	x, err := prepare(frame, q, layouts, emit.Fast)
	if err != nil {
		return "", "", err
	}
	defer x.Close()
	rows, err := conn.All(frame.Ctx, "EXPLAIN "+x.statement.SQL, pgtypes.Text, pgtypes.Text)
	if err != nil {
		return "", "", x.explain(err)
	}
	for _, row := range rows {
		enginePlan += row[1].Text()
	}
	return x.statement.SQL, strings.TrimRight(enginePlan, "\n"), nil
}

// exceeded reports whether err is DuckDB's own complaint about a value or a query that Postgres may well accept.
// Unless doubting, it takes an overflow of the integer types at its word.
func (x *execution) exceeded(err error, doubting bool) bool {
	failure := pgerr.From(err)
	if _, fromGo := x.raised.Load(failure.Message); fromGo {
		return false
	}
	switch failure.Code {
	case codes.DataException, codes.FeatureNotSupported, codes.CardinalityViolation:
		return true
	case codes.NumericValueOutOfRange:
		return doubting || !strings.HasSuffix(failure.Message, " out of range") // as those overflows are reworded
	}
	return false
}

func isAboutData(err error) bool {
	const dataExceptionClass = "22"
	return pgerr.Is(err, codes.CardinalityViolation) || strings.HasPrefix(pgerr.From(err).SQLState(), dataExceptionClass)
}

// unasked stands for the failure of a speculative site. DuckDB computes for all rows at once, so Postgres may never meet it.
func unasked(err error) error {
	return pgerr.New(codes.FeatureNotSupported, "the mirror cannot tell whether the query needs a value that fails with SQLSTATE %s", pgerr.From(err).SQLState()).
		WithDetail("%v", err)
}

// explain turns a limit of DuckDB into a refusal, on which another engine can take over.
func (x *execution) explain(err error) error {
	if x.exceeded(err, x.statement.MayOverreach) && isAboutData(err) {
		return pgerr.Unsupported("computing with this value on the mirror").WithDetail("%v", err)
	}
	return err
}

func (x *execution) Next() ([]pgtypes.Value, error) {
	if row := x.first; row != nil {
		x.first = nil
		return row, nil
	}
	row, err := x.rows.Next()
	if err != nil {
		return nil, x.explain(err)
	}
	return row, nil
}

func (x *execution) Close() {
	if x.rows != nil {
		x.rows.Close()
	}
	x.first = nil
	if _, running := executions.LoadAndDelete(x.id); running && x.toFirstRow > 0 {
		x.reportWishes()
	}
}

// reportWishes tells each layout what its derived columns have saved, or could have.
func (x *execution) reportWishes() {
	type subject struct {
		scan    *plan.Scan
		formula string
	}
	savings := map[subject]time.Duration{}
	for _, wish := range x.statement.Wishes {
		switch s := (subject{wish.Scan, wish.Formula.Key}); {
		case wish.Granted:
			savings[s] += 0
		case wish.InEngine:
			savings[s] = max(savings[s], x.toFirstRow/2)
		case wish.Site < len(x.inGo):
			savings[s] += time.Duration(x.inGo[wish.Site].Load())
		}
	}
	for _, wish := range x.statement.Wishes {
		s := subject{wish.Scan, wish.Formula.Key}
		if saving, unreported := savings[s]; unreported {
			delete(savings, s)
			x.layouts[wish.Scan].Wish(wish.Formula, wish.Tentative, saving)
		}
	}
}

// largeRows is about the size from which Postgres scans a table in parallel.
const largeRows = 50_000

type backend struct {
	execution *execution
	layouts   Layouts
}

func (b backend) Table(scan *plan.Scan) (emit.Table, error) {
	layout, err := b.layouts(scan)
	if err != nil {
		return emit.Table{}, err
	}
	provided := scan.Provides()
	if len(layout.Columns) < len(provided) {
		return emit.Table{}, pgerr.Unsupported("reading these columns of %q on the mirror", scan.Relation.Name)
	}
	b.execution.layouts[scan] = layout
	table := emit.Table{Name: layout.Relation, Derives: layout.Wish != nil, Derived: layout.Derived, Large: layout.Rows >= largeRows}
	for i, column := range provided {
		rep := layout.Columns[i].Rep
		table.Columns = append(table.Columns, emit.StoredColumn{
			Name: layout.Columns[i].Name, Precision: rep.Width, Scale: rep.Scale,
			Raw: rep.Form != duck.FormDecimal && rep != duck.RepOf(column.T.Bare()),
		})
	}
	return table, nil
}

func (backend) Literal(t pgtypes.Type, v pgtypes.Value) (sql string, exact bool) {
	rep := duck.RepOf(t.Bare())
	if !rep.Holds(v) {
		return "", false
	}
	return rep.Literal(t, v), true
}

func (b backend) Call(site int, result pgtypes.Type, volatile bool, args []string) string {
	args = append([]string{strconv.FormatInt(b.execution.id<<siteBits|int64(site), 10)}, args...)
	return functionName(duck.RepOf(result.Bare()).Form, volatile) + "(" + strings.Join(args, ", ") + ")"
}
