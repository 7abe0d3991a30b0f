// Package trinosql prints a bound SELECT as Trino's SQL over the lake's tables, or says why Trino would not compute it exactly.
//
// Trino cannot call back into Go, so far less is printed than for DuckDB. Where a value may be beyond Trino's types, the SQL
// fails rather than round. Its errors say nothing about Postgres's: the query is then printed again, carefully.
package trinosql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Table is where the rows of one scan are.
type Table struct {
	// Name is the catalog, the schema and the table of versions, and Snapshot the state of it that is read.
	Name     [3]string
	Snapshot int64
	// Columns has the table's own, and then catalog.HistoryColumns.
	Columns []Column
	// Present is set for the current rows. Otherwise the versions are those of Period, or all if that is nil.
	Present bool
	Period  *Period
	// Without has the numbers of versions to leave out.
	Without []int64
}

// Period is a closed range of timestamptz values.
type Period struct{ First, Last int64 }

// Column is one of the lake's.
type Column struct {
	Name string
	// Precision and Scale are set for a decimal. Overflow names the column with the values that it cannot hold, if there is one.
	Precision, Scale int
	Overflow         string
	// HasExtremes is set if some date or timestamp is infinite, or otherwise not in the years that calendars agree on.
	HasExtremes bool
	// IsAbsent is set if it reads as NULL, whatever the files have.
	IsAbsent bool
}

// Options are what a statement is printed for.
type Options struct {
	Frame  *eval.Frame
	Tables func(*plan.Scan) (Table, error)
	// Careful leaves out all that can fail on some value, and the subqueries, which Trino may be unable to plan.
	Careful bool
}

// Statement is a printed query.
type Statement struct {
	SQL string
	// Scans has an entry for each time that a table is read.
	Scans []*plan.Scan
	// ReadsCTEs is set if the query means nothing without the WITH around it.
	ReadsCTEs bool
	// HasFinerGroups is set if it keeps keys apart that are equal and look different, such as 1.0 and 1.00.
	HasFinerGroups bool
	outputs        []value
}

// Trino takes a million characters by default, and plans slowly long before.
const maxLength, maxScans = 400_000, 64

type printer struct {
	Options
	*Statement
	// err is the first refusal. What is printed after it is dropped.
	err     error
	aliases int
	// columns are those in scope. A subquery may stand only where subqueries is set.
	columns    scope
	subqueries bool
	// fallible is set by what can fail on some row, and fenced by a filter that such a thing must not be moved past.
	fallible, fenced bool
}

type scope map[*plan.Column]value

// Print spells a query whose rows another engine finishes, and that has nothing but From, Where, Group without sets or HAVING,
// Targets, Extras, OrderBy and Limit. Its groups may be finer than Postgres's, unless an aggregate is DISTINCT.
func Print(q *plan.Select, options Options) (*Statement, error) {
	p := &printer{Options: options, Statement: &Statement{}}
	b := p.filtered(q, nil)
	if p.fenced && p.fallible { // Trino tests conditions in any order, and an error would give a hidden row away.
		p.refuse("a condition that may fail on a hidden row")
	}
	if q.Group != nil {
		b = p.grouped(b, q.Group, true)
	}
	var list, order []string
	for _, target := range q.Targets {
		v := p.expr(target.Expr)
		p.columns[target.Column], p.outputs, list = v, append(p.outputs, v), append(list, v.sent()...)
	}
	for _, extra := range q.Extras {
		p.columns[extra.Column] = p.expr(extra.Expr)
	}
	for _, key := range q.OrderBy {
		order = append(order, p.sortKey(key))
	}
	p.SQL = b.selecting(list)
	// Rows come in the order in which they were written, as they mostly do from Postgres.
	if order = append(order, b.order...); len(order) > 0 {
		p.SQL += " ORDER BY " + strings.Join(order, ", ")
	}
	if q.Limit != nil {
		limit, _ := p.known(q.Limit)
		p.SQL += " LIMIT " + strconv.FormatInt(limit.Int(), 10)
	}
	if len(p.SQL) > maxLength {
		p.refuse("a query this long")
	}
	return p.Statement, p.err
}

// refuse returns a value that stands in for what cannot be printed.
func (p *printer) refuse(what string, args ...any) value {
	return p.fail(fmt.Errorf("Trino does not compute "+what+" exactly", args...)) //nolint:staticcheck // It is a name.
}

func (p *printer) fail(err error) value {
	if p.err == nil {
		p.err = err
	}
	return value{sql: "NULL"}
}

// lazily prints a value that nothing may read, so that its refusal counts only if something does.
func (p *printer) lazily(spell func() value) value {
	before := p.err
	p.err = nil
	v := spell()
	v.refusal, p.err = p.err, before
	return v
}

func (p *printer) mayFail() {
	if p.fallible = true; p.Careful {
		p.refuse("arithmetic that has failed there")
	}
}

// known returns the value of an expression that is the same for all rows. One that fails is left to the other engine.
func (p *printer) known(e plan.Expr) (v pgtypes.Value, is bool) {
	if !eval.Constant(e) {
		return v, false
	}
	v, err := eval.Value(p.Frame, e)
	return v, err == nil
}

// Quote spells a string constant.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Name spells a qualified name.
func Name(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

func cast(sql, typeName string) string { return "CAST(" + sql + " AS " + typeName + ")" }

func each[T, U any](list []T, f func(T) U) []U {
	mapped := make([]U, len(list))
	for i, item := range list {
		mapped[i] = f(item)
	}
	return mapped
}
