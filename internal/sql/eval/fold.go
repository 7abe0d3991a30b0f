package eval

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Folding is the part of a statement that Postgres computes while planning, so that 1/0 fails even if no row reaches it.
// It covers the outermost query. What is computed of a subquery depends on Postgres's plan.
type Folding struct {
	roots []plan.Expr
	// varying has the columns that no plan makes constant, each with the expressions from which it is computed.
	varying map[*plan.Column][]plan.Expr
	keys    map[*plan.Column]plan.Expr
}

// FoldingOf returns nil for a statement without constants that can fail.
func FoldingOf(statement *plan.Statement) *Folding {
	query := statement.Query
	if statement.Write != nil {
		query = statement.Write.Common().Input
	}
	if with, is := query.(*plan.With); is {
		query = with.Body
	}
	q, is := query.(*plan.Select)
	if !is || q.From == nil && q.Where == nil || !computesOnConstants(q) {
		return nil
	}
	f := &Folding{varying: map[*plan.Column][]plan.Expr{}, keys: map[*plan.Column]plan.Expr{}}
	for _, projection := range slices.Concat(q.Targets, q.Extras) {
		f.roots = append(f.roots, projection.Expr)
	}
	f.addSource(q.From)
	f.roots = append(f.roots, q.Where)
	for _, window := range q.Windows {
		f.varying[window.Column] = append(slices.Clone(window.Args), window.Filter)
	}
	if q.Group != nil {
		f.roots = append(f.roots, q.Group.Having)
		for _, key := range q.Group.Keys {
			f.keys[key.Column], f.roots = key.Expr, append(f.roots, key.Expr)
		}
		for _, aggregate := range q.Group.Aggregates {
			f.varying[aggregate.Column] = append(slices.Clone(aggregate.Args), aggregate.Filter)
		}
	}
	return f
}

func computesOnConstants(q plan.Query) (found bool) {
	plan.WalkQuery(q, func(e plan.Expr) bool {
		switch e.(type) {
		case *plan.Call, *plan.Cast:
			found = found || isImmutable(e) && Constant(e)
		}
		return !found
	})
	return found
}

func (f *Folding) addSource(source plan.Source) {
	switch s := source.(type) {
	case *plan.Scan:
		for _, column := range s.Provides() {
			f.varying[column] = nil
		}
	case *plan.Join:
		f.addSource(s.Left)
		f.addSource(s.Right)
		f.roots = append(f.roots, s.On)
	}
}

// Check returns the error with which Postgres would fail to plan one execution.
func (f *Folding) Check(frame *Frame) error {
	if f == nil {
		return nil
	}
	run := folder{Folding: f, frame: frame}
	for _, root := range f.roots {
		run.fold(root)
	}
	return run.err
}

// folded is what the planner makes of an expression. If neither field is set, that is not known.
type folded struct {
	constant *plan.Const
	varies   bool
}

// folder keeps its first error.
type folder struct {
	*Folding
	frame *Frame
	err   error
}

func (f *folder) fold(e plan.Expr) folded {
	switch e := e.(type) {
	case nil:
		return folded{}
	case *plan.Const:
		return folded{constant: e}
	case *plan.Param:
		return f.compute(e)
	case *plan.Column:
		inputs, varies := f.varying[e]
		if !varies {
			return f.fold(f.keys[e])
		}
		for _, input := range inputs {
			f.fold(input)
		}
		return folded{varies: true}
	case *plan.Subquery:
		return folded{varies: true}
	case *plan.Case:
		return f.foldCase(e)
	case *plan.Logic:
		return f.foldUntil(e, e.Args, func(v pgtypes.Value) bool { return !v.IsNull() && v.Bool() == e.Or })
	case *plan.Coalesce:
		return f.foldUntil(e, e.Args, func(v pgtypes.Value) bool { return !v.IsNull() })
	}
	return f.foldOperands(e)
}

// foldOperands is for the expressions that compute all of theirs.
func (f *folder) foldOperands(e plan.Expr) folded {
	// A NULL can make a call constant, and a row can be taken apart.
	_, mayVanish := e.(*plan.Row)
	var varies, unknown bool
	reduced := plan.Map(e, func(operand plan.Expr) plan.Expr {
		result := f.fold(operand)
		if result.constant == nil {
			varies, unknown = varies || result.varies, unknown || !result.varies
			return operand
		}
		mayVanish = mayVanish || result.constant.Value.IsNull()
		return result.constant
	})
	if !varies && !unknown && isImmutable(e) {
		return f.compute(reduced)
	}
	return folded{varies: varies && !unknown && !mayVanish}
}

// foldUntil stops where the planner does: at the first constant that decides the rest.
func (f *folder) foldUntil(e plan.Expr, operands []plan.Expr, decides func(pgtypes.Value) bool) folded {
	_, isLogic := e.(*plan.Logic)
	varies := false
	for _, operand := range operands {
		switch result := f.fold(operand); {
		case result.varies:
			varies = true
		case result.constant == nil:
			return folded{}
		case decides(result.constant.Value) && varies && !isLogic:
			return folded{varies: true}
		case decides(result.constant.Value):
			return result
		}
	}
	if varies {
		return folded{varies: true}
	}
	return f.compute(e)
}

func (f *folder) foldCase(e *plan.Case) folded {
	varies, last := false, e.Else
	for _, when := range e.Whens {
		condition := f.fold(when.Cond)
		if condition.varies {
			varies = true
			f.fold(when.Then)
		} else if condition.constant == nil {
			return folded{}
		} else if condition.constant.Value.Bool() {
			last = when.Then
			break
		}
	}
	if result := f.fold(last); !varies {
		return result
	}
	return folded{varies: true}
}

// compute leaves all but errors of data to the engine that runs the statement.
func (f *folder) compute(e plan.Expr) folded {
	const dataException = "22"
	v, err := Value(f.frame, e)
	if err == nil {
		return folded{constant: &plan.Const{Value: v, T: e.Type()}}
	}
	if f.err == nil && strings.HasPrefix(pgerr.From(err).SQLState(), dataException) {
		f.err = err
	}
	return folded{}
}

// FoldsToConstant reports whether Postgres surely knows e's value while planning.
func FoldsToConstant(e plan.Expr) bool {
	switch e.(type) {
	case *plan.Const, *plan.Param:
		return true
	case *plan.Logic, *plan.Case, *plan.Coalesce:
	default:
		if !isImmutable(e) {
			return false
		}
	}
	return !slices.ContainsFunc(plan.Operands(e), func(operand plan.Expr) bool { return !FoldsToConstant(operand) })
}

// isImmutable reports whether Postgres surely computes e, once its operands are constants.
func isImmutable(e plan.Expr) bool {
	isPlain := func(t pgtypes.Type) bool {
		return t.IsInteger() || t.IsFloat() || t.IsString() || t.OID == pgtypes.NumericOID || t.OID == pgtypes.BoolOID
	}
	switch e := e.(type) {
	case *plan.Call:
		return e.Proc.Volatility == pgsig.Immutable && !e.Proc.ReturnsSet && !e.Proc.UserDefined
	case *plan.Cast:
		return isPlain(e.Arg.Type()) && isPlain(e.T) && e.Domains == nil
	case *plan.Compare, *plan.In, *plan.Not, *plan.IsNull, *plan.NullIf, *plan.MinMax, *plan.Array:
		return true
	}
	return false
}
