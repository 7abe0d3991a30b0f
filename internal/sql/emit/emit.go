// Package emit prints a bound query as SQL for SQLite or DuckDB. The SQL gives exactly Postgres's answer:
// what an engine would compute differently becomes a call back into Go, and the rest is refused with 0A000.
//
// Only generated names and quoted constants appear in the SQL, never a client's text.
package emit

import (
	"slices"
	"strconv"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Backend knows how one engine holds data.
type Backend interface {
	// Table tells where the rows of a stored table are.
	Table(scan *plan.Scan) (Table, error)
	// Literal spells a constant, unless the engine cannot read it back exactly. A numeric is spelled as text.
	Literal(t pgtypes.Type, v pgtypes.Value) (sql string, exact bool)
	// Call spells the call of a site that yields one value. On DuckDB that includes an aggregate's site,
	// whose one argument is then a list of its rows.
	Call(site int, result pgtypes.Type, volatile bool, args []string) string
}

// Table is the stored form of a scan.
type Table struct {
	// Name is what FROM says, without an alias.
	Name string
	// Columns match what the scan provides.
	Columns []StoredColumn
	// Derives is set if the table takes derived columns. Derived are those that every row of the scan has.
	Derives bool
	Derived []*derive.Column
	// Large is set if Postgres would scan it in parallel, and so in no fixed order.
	Large bool
	// RowID names the rowid, if the relation's Lookups are to be used.
	RowID string
}

// StoredColumn is the stored form of a column.
type StoredColumn struct {
	// Name is quoted as the engine needs it.
	Name string
	// Raw columns are not in the form that the engine computes on, so only Go can read them.
	Raw bool
	// Presence columns are read only for whether they are NULL: any other value gives 1.
	Presence bool
	// Precision is zero unless the column is a DECIMAL.
	Precision, Scale int
}

// Input is a value that the engine hands to Go.
type Input struct {
	Type pgtypes.Type
	// Raw is set for the value of a Raw column.
	Raw bool
}

// Site is a place where the SQL calls Go. One of Scalar, Aggregate, Pick, Rows, Written and Lookup is set.
type Site struct {
	Args []Input

	// Scalar and Aggregate yield one value of type Result.
	Result    pgtypes.Type
	Scalar    eval.Program
	Aggregate func(frame *eval.Frame) pgfunc.Accumulator
	// Pick is an aggregate that needs only some of its one argument's values, by their places in ascending order.
	// None of those is NULL, and each has a fixed size.
	Pick func(frame *eval.Frame, count int, nth func(int) pgtypes.Value) (pgtypes.Value, error)
	// Volatile scalars may yield another value for the same arguments.
	Volatile bool
	// Sliding aggregates also have rows leave their window's frame.
	Sliding bool
	// Speculative sites may be called for rows that Postgres never computes them for, so their failures prove nothing.
	Speculative bool

	// Rows, and the data-modifying CTE Written, yield rows of Columns.
	Columns []pgtypes.Type
	Rows    func(frame *eval.Frame, args []pgtypes.Value) (pgtypes.Rows, error)
	Written *plan.CTE
	Lookup  *Lookup
}

// Parameter computes one of the SQL's parameters before it runs.
type Parameter struct {
	Type  pgtypes.Type
	Value eval.Program
}

// Statement is a query as an engine runs it.
type Statement struct {
	SQL string
	// Parameters are ?1, ?2 and so on.
	Parameters []Parameter
	// Sites are called by their position.
	Sites []*Site
	// Collations are the types whose values each Collation compares.
	Collations []pgtypes.Type
	// Columns are the SQL's leading columns, from which Finish makes the query's.
	Columns []Input
	// MayOverreach is set if an overflow of the engine's integers need not be one in Postgres: it may come from such rows,
	// or from the engine's own arithmetic of dates and frames.
	MayOverreach bool
	Wishes       []Wish

	outputs []eval.Program
}

// SQLite prints a query once for all executions. The values of the outer columns that it reads, inputs,
// come before the parameters in the frame that its sites and parameters get.
func SQLite(q plan.Query, inputs []*plan.Column, backend Backend) (*Statement, error) {
	p := newPrinter(&sqliteDialect, backend)
	p.inputs = len(inputs)
	for i, input := range inputs {
		p.bound[input] = constant(&plan.Param{Index: i, T: input.T})
	}
	return p.statement(q)
}

// Pace says how much arithmetic DuckDB does itself.
type Pace uint8

const (
	// Fast SQL is exact whenever it succeeds, but may fail on values that exceed DuckDB's types.
	Fast Pace = iota
	// Careful SQL leaves all that can overflow to Go, so it fails only as Postgres does.
	Careful
)

// DuckDB prints a query for one execution, with the frame's parameters, clock and settings folded in.
func DuckDB(frame *eval.Frame, q plan.Query, backend Backend, pace Pace) (*Statement, error) {
	p := newPrinter(&duckDialect, backend)
	p.frame, p.careful = frame, pace == Careful
	p.fail(CheckZone(frame, q))
	return p.statement(q)
}

// CheckZone refuses a query that may read the session's time zone, if the upstream has other rules for that.
func CheckZone(frame *eval.Frame, q plan.Query) error {
	if frame.Env.Upstream == nil || !readsZone(q) {
		return nil
	}
	return frame.Env.CheckZone()
}

// printer keeps its first error, so that its methods read as plain recursion.
type printer struct {
	*dialect
	backend Backend
	// frame is nil when the SQL must serve any execution.
	frame   *eval.Frame
	careful bool
	inputs  int
	recipes recipeUse

	out   Statement
	err   error
	names int

	// bound says what each column in scope is at the stage being printed.
	bound map[*plan.Column]value
	// level counts the enclosing subqueries, and levels tells in which each column was made.
	level  int
	levels map[*plan.Column]int
	// read holds the columns that some expression reads. No others are passed from stage to stage.
	read map[*plan.Column]bool
	// origins tells which item of FROM a column comes from.
	origins map[*plan.Column]plan.Source
	ctes    map[*plan.CTE]*namedRows
	// homes tells where each common table expression is defined, once something reads it.
	homes map[*plan.CTE]*block
	// shared are the common table expressions that go before the whole statement.
	shared  []func() string
	virtual map[*catalog.Relation]*namedRows
	// pins has what is known of the columns of virtual relations.
	pins       map[*plan.Column]pin
	searchable []searchable

	// conditional counts the enclosing branches that a row may not take.
	conditional int
	// filtering counts the enclosing terms of a WHERE, ON or HAVING, which an engine may test in any order.
	filtering int
	// onDemand counts the enclosing queries in FROM or WITH, and those with a LIMIT. Postgres may compute their values only
	// where they are used.
	onDemand int
	// fallibleCalls counts the calls of Go printed so far that can fail.
	fallibleCalls int
	// buffered counts the enclosing queries that read all their rows before they yield one. Under them a failure
	// comes before any result, so the statement can still be run again, and may risk overflowing for speed.
	buffered int
	// volatileCalls counts those printed so far.
	volatileCalls int
	// unrepeatable counts the steps printed so far that are costly to run twice, or may then yield other rows.
	unrepeatable int
	// recursing counts the enclosing recursive queries.
	recursing int
	// orderless is set while the order of the rows being printed cannot show.
	orderless bool
	// large is set once a Large table has been read. What depends on the order of its rows is then left open by Postgres too.
	large bool
}

func newPrinter(d *dialect, backend Backend) *printer {
	return &printer{
		dialect: d, backend: backend, bound: map[*plan.Column]value{}, levels: map[*plan.Column]int{}, read: map[*plan.Column]bool{},
		origins: map[*plan.Column]plan.Source{}, ctes: map[*plan.CTE]*namedRows{}, homes: map[*plan.CTE]*block{},
		virtual: map[*catalog.Relation]*namedRows{}, pins: map[*plan.Column]pin{},
	}
}

// mayGiveUp reports whether SQL that fails on extreme values is safe here: the statement can still be run again.
func (p *printer) mayGiveUp() bool { return p.typed && !p.careful && p.buffered > 0 }

func (p *printer) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *printer) refuse(what string, args ...any) {
	p.fail(pgerr.Unsupported(what+" on "+p.name, args...))
}

// fresh returns a name that nothing else in the statement has.
func (p *printer) fresh(prefix string) string {
	p.names++
	return prefix + strconv.Itoa(p.names)
}

func (p *printer) site(site *Site) int {
	site.Speculative = p.decorrelates && p.level+p.onDemand > 0
	p.out.Sites = append(p.out.Sites, site)
	return len(p.out.Sites) - 1
}

func (p *printer) noteReads(q plan.Query) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is {
			p.read[column] = true
		}
		return true
	})
}

// statement prints the outermost query. What Go computes of its results is computed as they are read.
func (p *printer) statement(q plan.Query) (*Statement, error) {
	p.noteReads(q)
	b, values := p.query(q)
	var leaves leafSet
	exprs := make([]plan.Expr, len(values))
	for i, v := range values {
		exprs[i] = p.operand(&leaves, v)
	}
	if !slices.EqualFunc(exprs, leaves.columns, func(e plan.Expr, c *plan.Column) bool { return e == plan.Expr(c) }) {
		p.out.outputs = make([]eval.Program, len(exprs))
		for i, e := range exprs {
			p.out.outputs[i] = p.compile(e, leaves.columns)
		}
	}
	shared := make([]string, len(p.shared))
	for i, definition := range p.shared {
		shared[i] = definition()
	}
	b.ctes = append(shared, b.ctes...)
	p.out.Columns, p.out.SQL = leaves.inputs(), p.render(b, leaves.sql(), true)
	if p.err != nil {
		return nil, p.err
	}
	out := p.out
	return &out, nil
}

func (p *printer) compile(e plan.Expr, inputs []*plan.Column) eval.Program {
	program, err := eval.Compile(e, inputs)
	if err != nil {
		p.fail(err)
	}
	return program
}

// Finish turns the engine's rows, of s.Columns, into the query's.
func (s *Statement) Finish(frame *eval.Frame, rows pgtypes.Rows) pgtypes.Rows {
	if s.outputs == nil {
		return rows
	}
	return &finishedRows{Rows: rows, frame: frame, outputs: s.outputs, row: make([]pgtypes.Value, len(s.outputs))}
}

type finishedRows struct {
	pgtypes.Rows
	frame   *eval.Frame
	outputs []eval.Program
	row     []pgtypes.Value
}

func (r *finishedRows) Next() ([]pgtypes.Value, error) {
	leaves, err := r.Rows.Next()
	if leaves == nil || err != nil {
		return nil, err
	}
	if err := r.frame.Ctx.Err(); err != nil {
		return nil, err
	}
	if err := computeRow(r.frame, r.outputs, leaves, r.row); err != nil {
		return nil, err
	}
	return r.row, nil
}

func computeRow(frame *eval.Frame, programs []eval.Program, inputs, row []pgtypes.Value) (err error) {
	for i, program := range programs {
		if row[i], err = program(frame, inputs); err != nil {
			return err
		}
	}
	return nil
}
