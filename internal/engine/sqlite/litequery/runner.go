package litequery

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/engine/sqlite/litecodec"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/emit"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// keptStatements is how many compiled statements each connection keeps.
const keptStatements = 256

// Runner runs programs on one connection. Like the connection, it serves one goroutine at a time.
// Several of its results may be open at once.
type Runner struct {
	conn       *sqlite.Conn
	statements *simplelru.LRU[string, *prepared]
	recipes    map[string]*emit.Site
	// current is the execution that SQLite is stepping, and so the one whose sites it calls.
	current *execution
}

type prepared struct {
	*sqlite.Stmt
	busy, kept bool
}

// Attach gives a connection the functions that programs and indexes call.
func Attach(conn *sqlite.Conn) (*Runner, error) {
	statements, err := simplelru.NewLRU(keptStatements, func(_ string, stmt *prepared) {
		if stmt.kept = false; !stmt.busy {
			stmt.Close()
		}
	})
	if err != nil {
		return nil, err
	}
	r := &Runner{conn: conn, statements: statements, recipes: map[string]*emit.Site{}}
	return r, r.register()
}

func (r *Runner) prepare(sql string) (*prepared, error) {
	cached, found := r.statements.Get(sql)
	if found && !cached.busy {
		cached.busy = true
		return cached, nil
	}
	stmt, err := r.conn.Prepare(sql)
	if err != nil {
		return nil, refusal(err)
	}
	fresh := &prepared{Stmt: stmt, busy: true, kept: !found}
	if fresh.kept {
		r.statements.Add(sql, fresh)
	}
	return fresh, nil
}

// refusal words a failure to compile. The binder has accepted the query by Postgres's rules, so it is a limit of SQLite.
func refusal(err error) error {
	if sqlite.Is(err, sqlite.Generic) || sqlite.Is(err, sqlite.TooBig) {
		return pgerr.Unsupported("this form of query on SQLite").WithDetail("%v", err)
	}
	return err
}

// Query starts p with the values of its outer columns. ctes has the results of the data-modifying CTEs that it reads.
func (r *Runner) Query(frame *eval.Frame, p *Program, inputs []pgtypes.Value, ctes map[*plan.CTE]func() pgtypes.Rows) (pgtypes.Rows, error) {
	if p.direct != nil {
		return p.direct.Rows(frame, inputs), nil
	}
	if len(inputs) > 0 {
		frame = new(*frame)
		frame.Params = slices.Concat(inputs, frame.Params)
	}
	statement, err := r.choose(frame, p)
	if err != nil {
		return nil, err
	}
	args := make([]sqlite.Value, len(statement.Parameters))
	for i, parameter := range statement.Parameters {
		v, err := parameter.Value(frame, nil)
		if err != nil {
			return nil, err
		}
		args[i] = litecodec.Store(parameter.Type, v)
	}
	stmt, err := r.prepare(statement.SQL)
	if err != nil {
		return nil, err
	}
	stmt.Start(frame.Ctx, args...)
	rows := statement.Finish(frame, &execution{
		runner: r, statement: statement, tables: p.tables, frame: frame, ctes: ctes, stmt: stmt,
		row: make([]pgtypes.Value, len(statement.Columns)),
	})
	if p.late == nil {
		return rows, nil
	}
	return p.late.after(frame, rows)
}

// InCallback reports whether SQLite is in the middle of a query, which has called the code that asks.
func (r *Runner) InCallback() bool { return r.current != nil }

// IsReading reports whether such a query reads a table.
func (r *Runner) IsReading(table pgtypes.OID) bool {
	for x := r.current; x != nil; x = x.caller {
		if slices.Contains(x.tables, table) {
			return true
		}
	}
	return false
}

// Explain returns SQLite's plan for p, one step a line and indented by depth.
func (r *Runner) Explain(ctx context.Context, p *Program) (string, error) {
	if p.statement == nil {
		return "computed without SQLite", nil
	}
	steps, err := r.conn.Query(ctx, "EXPLAIN QUERY PLAN "+p.statement.SQL)
	if err != nil {
		return "", refusal(err)
	}
	const id, parent, detail = 0, 1, 3
	lines, depths := make([]string, len(steps)), map[int64]int{}
	for i, step := range steps {
		depth := depths[step[parent].Int()]
		depths[step[id].Int()], lines[i] = depth+1, strings.Repeat("  ", depth)+step[detail].Text()
	}
	return strings.Join(lines, "\n"), nil
}

// execution is one run of a program, and the stream of SQLite's rows.
type execution struct {
	runner    *Runner
	statement *emit.Statement
	frame     *eval.Frame
	ctes      map[*plan.CTE]func() pgtypes.Rows
	tables    []pgtypes.OID
	// caller is the execution in whose callback this one is stepping.
	caller *execution
	// stmt is nil once closed.
	stmt *prepared
	row  []pgtypes.Value
	// args is reused by the calls of sites, which never nest within one execution.
	args []pgtypes.Value
	// meter watches what its aggregates are given.
	meter memory.Meter
}

func (x *execution) Next() ([]pgtypes.Value, error) {
	if x.stmt == nil {
		return nil, nil
	}
	x.caller, x.runner.current = x.runner.current, x
	stored, err := x.stmt.Next()
	x.caller, x.runner.current = nil, x.caller
	if stored != nil && err == nil {
		if err = load(x.statement.Columns, stored, x.row); err == nil {
			return x.row, nil
		}
	}
	x.Close()
	return nil, err
}

func (x *execution) Close() {
	if x.stmt == nil {
		return
	}
	// Resetting finishes the groups that are still open.
	outer := x.runner.current
	x.runner.current = x
	if x.stmt.busy = false; x.stmt.kept {
		x.stmt.Reset()
	} else {
		x.stmt.Close()
	}
	x.runner.current, x.stmt = outer, nil
}

func load(inputs []emit.Input, stored []sqlite.Value, values []pgtypes.Value) (err error) {
	for i, input := range inputs {
		if input.Raw {
			values[i], err = litecodec.Load(input.Type, stored[i])
		} else {
			values[i], err = litecodec.LoadTrusted(input.Type, stored[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
