package bind

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// An engine moves conditions into subqueries, and tests them in any order. One that fails on a hidden row would give that
// row away. As in Postgres, nothing is moved past an OFFSET, so OFFSET 0 is the fence between the two.

// fence closes the filters and barriers if the engine could take anything that may leak to the rows that they hide.
func (b *binder) fence() {
	leaks := b.mayLeak()
	for _, barrier := range b.barriers {
		if leaks {
			closeOff(barrier)
		}
	}
	for _, secured := range b.secured {
		// A subquery becomes a join, and an engine may compute anything ahead of a join.
		if leaks || slices.ContainsFunc(secured.filters, func(filter *plan.Select) bool { return readsTables(filter.Where) }) {
			b.narrow(secured)
			for _, filter := range secured.filters {
				closeOff(filter)
			}
		}
	}
}

// Fence closes off filters that are about to take the place of scans in a bound query, if anything in that may leak.
func (c Context) Fence(query plan.Query, filters []*plan.Select) {
	b := c.newBinder()
	if b.out.Query = query; b.mayLeak() {
		for _, filter := range filters {
			closeOff(filter)
		}
	}
}

func closeOff(query *plan.Select) {
	query.Offset = &plan.Const{Value: pgtypes.IntValue(0), T: pgtypes.Int8}
}

// narrow repeats inside the fence those conditions on a table that cannot leak, so that its scan can still skip blocks.
func (b *binder) narrow(secured *securedScan) {
	first, last := secured.filters[0], secured.filters[len(secured.filters)-1]
	inner, outer := secured.columns[0], secured.columns[len(secured.columns)-1]
	var repeated []plan.Expr
	plan.EachQuery(b.everything(), func(q plan.Query) {
		selection, is := q.(*plan.Select)
		if !is || !keepsOnlyRowsOf(selection.From, last) {
			return
		}
		for _, condition := range plan.Conjuncts(selection.Where) {
			foreign := holds(condition, func(e plan.Expr) bool {
				column, isColumn := e.(*plan.Column)
				_, isSubquery := e.(*plan.Subquery)
				return isSubquery || isColumn && !slices.Contains(outer, column)
			})
			if !foreign && b.isLeakproof(condition) {
				repeated = append(repeated, substitute(condition, outer, inner))
			}
		}
	})
	first.Where = conjoin(false, append(repeated, first.Where)...)
}

// keepsOnlyRowsOf reports whether a FROM reads a query, and never puts NULLs in the place of its row.
func keepsOnlyRowsOf(from plan.Source, query plan.Query) bool {
	switch from := from.(type) {
	case *plan.Derived:
		return from.Query == query
	case *plan.Join:
		inner := from.Kind == plan.InnerJoin
		return (inner || from.Kind == plan.LeftJoin) && keepsOnlyRowsOf(from.Left, query) ||
			(inner || from.Kind == plan.RightJoin) && keepsOnlyRowsOf(from.Right, query)
	}
	return false
}

// substitute replaces each of some columns by the matching value. Subqueries are changed in place.
func substitute[E plan.Expr](e plan.Expr, columns []*plan.Column, values []E) plan.Expr {
	return rewrite(e, func(e plan.Expr) plan.Expr {
		column, _ := e.(*plan.Column)
		if at := slices.Index(columns, column); at >= 0 {
			return values[at]
		}
		return nil
	})
}

// holds reports whether any part of e passes a test.
func holds(e plan.Expr, test func(plan.Expr) bool) (found bool) {
	plan.Walk(e, func(e plan.Expr) bool {
		found = found || test(e)
		return !found
	})
	return found
}

func readsTables(e plan.Expr) bool {
	return holds(e, func(e plan.Expr) bool {
		subquery, is := e.(*plan.Subquery)
		return is && soleValue(subquery.Query) == nil
	})
}

// soleValue returns x if a query is just SELECT x, or else nil.
func soleValue(query plan.Query) plan.Expr {
	q, is := query.(*plan.Select)
	if !is || q.From != nil || q.Where != nil || q.Group != nil || q.Limit != nil || q.Offset != nil ||
		len(q.Windows)+len(q.Expand)+len(q.Extras) > 0 || len(q.Targets) != 1 {
		return nil
	}
	return q.Targets[0].Expr
}

// mayLeak looks at all that an engine could compute before the rows have been filtered: conditions, the computed columns
// that they read, subqueries and lateral items. Select lists, keys and aggregates otherwise come after.
func (b *binder) mayLeak() (leaks bool) {
	var early []plan.Expr
	definitions := map[*plan.Column][]plan.Expr{}
	define := func(columns []*plan.Column, query plan.Query) {
		if query == nil { // A write's rows are stored before they are read.
			return
		}
		for i, column := range columns {
			definitions[column] = append(definitions[column], query.Outputs()[i])
		}
	}
	plan.EachQuery(b.everything(), func(q plan.Query) {
		switch q := q.(type) {
		case *plan.SetOp:
			define(q.Columns, q.Left)
			define(q.Columns, q.Right)
		case *plan.Select:
			if !slices.ContainsFunc(b.secured, func(s *securedScan) bool { return s.filters[0] == q }) {
				early = append(early, q.Where)
			}
			computed := q.Targets
			if q.Group != nil {
				early, computed = append(early, q.Group.Having), slices.Concat(computed, q.Group.Keys)
			}
			for _, projection := range computed {
				definitions[projection.Column] = append(definitions[projection.Column], projection.Expr)
			}
			plan.EachSource(&q.From, func(source *plan.Source) {
				switch source := (*source).(type) {
				case *plan.Join:
					early = append(early, source.On)
				case *plan.CTEScan:
					define(source.Columns, source.CTE.Query)
				case *plan.Derived:
					leaks = leaks || source.Lateral
				case *plan.FuncScan:
					leaks = leaks || slices.ContainsFunc(source.Funcs, func(f plan.TableFunc) bool { return readsColumns(f.Expr) })
				}
			})
		}
	})
	plan.WalkQuery(b.everything(), func(e plan.Expr) bool {
		subquery, is := e.(*plan.Subquery)
		if is {
			early = append(early, subquery)
		}
		return !is
	})
	for i := 0; i < len(early) && !leaks; i++ {
		leaks = early[i] != nil && !b.isLeakproof(early[i])
		plan.Walk(early[i], func(e plan.Expr) bool {
			if column, is := e.(*plan.Column); is {
				early = append(early, definitions[column]...)
				delete(definitions, column)
			}
			return true
		})
	}
	return leaks
}

func readsColumns(e plan.Expr) bool {
	return holds(e, func(e plan.Expr) bool {
		_, is := e.(*plan.Column)
		return is
	})
}

// isLeakproof reports whether e does nothing, such as failing, that depends on a row, beside yielding its value.
// A constant that fails does so whatever the rows are, unless it is in a branch.
func (b *binder) isLeakproof(e plan.Expr) bool {
	return !slices.ContainsFunc(plan.Conjuncts(e), func(term plan.Expr) bool { return !b.cannotLeak(term, false) })
}

func (b *binder) cannotLeak(e plan.Expr, inBranch bool) bool {
	if eval.Constant(e) && (!inBranch || b.isCastLiteral(e)) {
		return true
	}
	safe := true
	switch e := e.(type) {
	case *plan.Column, *plan.Const, *plan.Param, *plan.Collate, *plan.Not, *plan.IsNull:
	case *plan.Logic, *plan.Case, *plan.Coalesce:
		inBranch = true
	case *plan.Compare, *plan.In, *plan.NullIf:
		safe = comparesSafely(plan.Operands(e)[0].Type())
	case *plan.AnyOf:
		safe = eval.Constant(e.Array) && b.cannotLeak(e.Test, inBranch)
	case *plan.Cast:
		from, to := e.Arg.Type(), e.T
		safe = to.Mod == pgtypes.NoMod && from.IsString() && to.IsString() || from.IsInteger() && to.IsInteger() && from.Size() <= to.Size()
	case *plan.Subquery:
		safe = b.subqueryCannotLeak(e, inBranch)
	default:
		safe = false
	}
	return safe && !slices.ContainsFunc(plan.Operands(e), func(operand plan.Expr) bool { return !b.cannotLeak(operand, inBranch) })
}

// isCastLiteral reports whether e is the cast of a literal, and succeeds.
func (b *binder) isCastLiteral(e plan.Expr) bool {
	if !isPlainConstant(e) {
		return false
	}
	_, err := eval.Value(&eval.Frame{Env: b.Env}, e)
	return err == nil
}

// comparesSafely leaves out numeric, whose scales must be aligned, and the types that have parts.
func comparesSafely(t pgtypes.Type) bool {
	return t.Kind() == pgtypes.KindInt || t.IsFloat() || t.IsString() || t.IsEnum() || t.OID == pgtypes.UUIDOID || t.OID == pgtypes.ByteaOID
}

// subqueryCannotLeak accepts one that only filters and joins. It may be run for the values of hidden rows.
func (b *binder) subqueryCannotLeak(e *plan.Subquery, inBranch bool) bool {
	if value := soleValue(e.Query); value != nil && e.Kind == plan.ScalarSubquery {
		return b.cannotLeak(value, inBranch)
	}
	safe := e.Kind != plan.ScalarSubquery && e.Kind != plan.ArraySubquery
	plan.EachQuery(e.Query, func(q plan.Query) {
		selection, is := q.(*plan.Select)
		safe = safe && is && selection.Group == nil && selection.Windows == nil && selection.DistinctOn == nil && selection.OrderBy == nil &&
			!readsColumns(selection.Limit) && !readsColumns(selection.Offset)
	})
	plan.EachSlot(e.Query, func(slot *plan.Expr) {
		for _, term := range plan.Conjuncts(*slot) {
			safe = safe && b.cannotLeak(term, inBranch)
		}
	})
	return safe
}
