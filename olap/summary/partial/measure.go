// Package partial keeps the states of aggregates in forms that rows can leave as well as enter, and that can be combined.
package partial

import (
	"errors"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc/aggfn"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// State is what a measure knows of some rows. No value that it is given is NULL.
type State interface {
	// Add takes in that many rows with one value. A negative number takes them out.
	Add(m *Measure, v pgtypes.Value, rows int64) error
	// Seed takes in rows by the results of the measure's Partials.
	Seed(m *Measure, partials []pgtypes.Value) error
	// Merge takes in another state's rows, or takes them out if sign is -1.
	Merge(m *Measure, other State, sign int64) error
	Result(m *Measure) (pgtypes.Value, error)
	// Bytes estimates its memory.
	Bytes() int
}

var (
	// ErrUnknown is the Result of a least or greatest value that has been taken out, along with all that were known to follow it.
	ErrUnknown = errors.New("the extreme value is not known")
	// ErrCoarse is Seed's answer to partial results that hide what it needs to know. The rows must be added one by one.
	ErrCoarse = errors.New("the partial results say too little")
	// errRange is for values near the limits of a type, where the order of the rows decides whether Postgres fails.
	errRange = errors.New("the values are too large to be summarised")
)

type kind uint8

const (
	counts kind = iota
	countsDistinct
	sumsExactly
	spreads
	sumsFloats
	sumsIntervals
	joinsTruths
	ranks
)

// Measure is one aggregate of a summary.
type Measure struct {
	// Arg is a constant for count(*). Filter may be nil.
	Arg, Filter plan.Expr

	proc *pgsig.Proc
	kind kind
	// direction is 1 for max, -1 for min, and zero for Spelling.
	direction int
	env       *pgtypes.Env
}

// Of returns false for an aggregate that has no such state. arg stands for its argument, and is nil for count(*).
func Of(a *plan.Aggregate, arg plan.Expr, env *pgtypes.Env) (m Measure, known bool) {
	m = Measure{Arg: arg, proc: a.Proc, env: env}
	if arg == nil {
		m.Arg = &plan.Const{Value: pgtypes.BoolValue(true), T: pgtypes.Bool}
	}
	t := m.Arg.Type()
	if len(a.OrderBy) > 0 || len(a.Args) > 1 || t.IsOpaque() && a.Distinct {
		return m, false
	}
	_, isSpread := aggfn.SpreadNamed(a.Proc.Name)
	switch name := a.Proc.Name; {
	case name == "count" && a.Distinct:
		m.kind = countsDistinct
		return m, pgtypes.Ordered(t) && t.OID != pgtypes.RecordOID
	case name == "count":
	case name == "bool_and", name == "every", name == "bool_or":
		m.kind = joinsTruths
	case name == "min", name == "max":
		if m.kind, m.direction = ranks, 1; name == "min" {
			m.direction = -1
		}
		if plan.Bytewise(arg) {
			m.env = pgtypes.Canonical
		}
	case isSpread && !a.Distinct && !t.IsFloat():
		m.kind = spreads
	case name != "sum" && name != "avg", a.Distinct:
		return m, false
	case t.IsInteger(), t.OID == pgtypes.NumericOID:
		m.kind = sumsExactly
	case t.OID == pgtypes.Float8OID, t.OID == pgtypes.Float4OID && name == "avg": // The sum of reals is rounded at every row.
		m.kind = sumsFloats
	case t.OID == pgtypes.IntervalOID:
		m.kind = sumsIntervals
	default:
		return m, false
	}
	return m, true
}

// Spelling measures a key whose equal values can be spelled differently, such as 1.0 and 1.00. It yields one that some row has.
func Spelling(key plan.Expr) Measure { return Measure{Arg: key, kind: ranks} }

// New returns the state of no rows.
func (m *Measure) New() State {
	switch m.kind {
	case countsDistinct:
		if m.Arg.Type().Kind() == pgtypes.KindInt {
			return distinctInts{}
		}
		return distinctTexts{}
	case sumsExactly:
		return &exactSum{}
	case spreads:
		return &spread{}
	case sumsFloats:
		return &floatSum{}
	case sumsIntervals:
		return &intervalSum{}
	case joinsTruths:
		return &truths{}
	case ranks:
		return &Extreme{}
	}
	return new(counter)
}

// Input is the value that a row brings: NULL unless it passes the filter.
func (m *Measure) Input() plan.Expr {
	if m.Filter == nil {
		return m.Arg
	}
	return &plan.Case{Whens: []plan.When{{Cond: m.Filter, Then: m.Arg}}, Else: &plan.Const{T: m.Arg.Type()}, T: m.Arg.Type()}
}

// Partials are the aggregates from which Seed makes a state. The first counts the values.
// They are nil if an engine cannot compute such, and the rows must be added one by one.
func (m *Measure) Partials() []*plan.Aggregate {
	t := m.Arg.Type()
	of := func(proc *pgsig.Proc, arg plan.Expr, result pgtypes.Type) *plan.Aggregate {
		return &plan.Aggregate{Proc: proc, Args: []plan.Expr{arg}, Filter: m.Filter, Column: &plan.Column{T: result}}
	}
	count := func(arg plan.Expr) *plan.Aggregate { return of(pgsig.BySignature("count(any)"), arg, pgtypes.Int8) }
	sum := func(of string, result pgtypes.Type) []*plan.Aggregate {
		total := count(m.Arg)
		total.Proc, total.Column.T = pgsig.BySignature("sum("+of+")"), result
		return []*plan.Aggregate{count(m.Arg), total}
	}
	switch {
	case m.kind == counts:
		return []*plan.Aggregate{count(m.Arg)}
	case m.kind == joinsTruths:
		return []*plan.Aggregate{count(m.Arg), count(&plan.NullIf{Left: m.Arg, Right: &plan.Const{Value: pgtypes.BoolValue(false), T: pgtypes.Bool}})}
	case m.kind == ranks && m.direction != 0:
		return []*plan.Aggregate{count(m.Arg), of(m.proc, m.Arg, t)}
	case m.kind == sumsIntervals:
		return sum("interval", t.Bare())
	case m.kind == spreads:
		number := &plan.Cast{Arg: m.Arg, T: pgtypes.Numeric}
		square := &plan.Call{Proc: pgsig.BySignature("numeric_mul(numeric,numeric)"), Args: []plan.Expr{number, number}, T: pgtypes.Numeric}
		sum := pgsig.BySignature("sum(numeric)")
		return []*plan.Aggregate{count(m.Arg), of(sum, number, pgtypes.Numeric), of(sum, square, pgtypes.Numeric)}
	case m.kind != sumsExactly:
		return nil
	case t.OID == pgtypes.Int2OID:
		return sum("int2", pgtypes.Int8)
	case t.OID == pgtypes.Int4OID:
		return sum("int4", pgtypes.Int8)
	case t.OID == pgtypes.Int8OID:
		return sum("int8", pgtypes.Numeric)
	}
	return sum("numeric", pgtypes.Numeric)
}

// Class is nil, or an expression by which rows must be grouped for their Partials.
func (m *Measure) Class() plan.Expr {
	if !m.IsExact() {
		return nil
	}
	return SpellingOf(m.Input())
}

// IsDistinct reports whether it is count(DISTINCT), to which equal values are one.
func (m *Measure) IsDistinct() bool { return m.kind == countsDistinct }

// IsExact reports whether it sums numbers exactly, and so whether Seed may find its partial results too coarse.
func (m *Measure) IsExact() bool { return m.kind == sumsExactly || m.kind == spreads }

// IsSpelling reports whether Spelling made it.
func (m *Measure) IsSpelling() bool { return m.kind == ranks && m.direction == 0 }

// Order is that of an Extreme's values, from the best one on.
func (m *Measure) Order() plan.SortKey { return plan.SortKey{Expr: m.Arg, Descending: m.direction > 0} }

func (m *Measure) averages() bool { return m.proc.Name == "avg" }
