package shadow

import (
	"cmp"
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// form is how much of a query's answer its SQL determines.
type form struct {
	// columns has the exact ones first, so that rows sort alike in both answers.
	columns []column
	// order is the ORDER BY, as far as it is of columns in the answer.
	order []column
	// An answer of limit rows may have been cut short. skips is set by OFFSET.
	limit int64
	skips bool
}

type column struct {
	at int
	// tolerance is the relative error allowed to floats, whose sums depend on the order of adding.
	tolerance float64
	// casing is set for citext, of whose equal spellings a group may show any.
	casing pgtypes.Casing
}

var tolerances = map[pgtypes.OID]float64{pgtypes.Float4OID: 1e-3, pgtypes.Float8OID: 1e-9}

// formOf reports whether the engines are bound to give the same rows for a query, and in what sense.
func formOf(tree *plan.Statement) (f form, determinate bool) {
	f.limit = math.MaxInt64
	outputs := tree.Outputs()
	columnAt := func(at int) column {
		c := column{at: at, tolerance: tolerances[outputs[at].T.OID]}
		if t := outputs[at].T.Scalar(); t.IsCitext() {
			c.casing = t.Casing()
		}
		return c
	}
	for at := range outputs {
		f.columns = append(f.columns, columnAt(at))
	}
	slices.SortStableFunc(f.columns, func(a, b column) int { return cmp.Compare(a.tolerance, b.tolerance) })
	top := outermost(tree.Query)
	if top != nil {
		for _, key := range top.OrderBy {
			at := slices.IndexFunc(outputs, func(output *plan.Column) bool { return output == plan.Uncollated(key.Expr) })
			if at < 0 {
				break
			}
			f.order = append(f.order, columnAt(at))
		}
		if f.skips = top.Offset != nil; top.Limit != nil {
			f.limit = leastValue(top.Limit)
		}
	}
	determinate = !slices.ContainsFunc(tree.Procs, func(p *pgsig.Proc) bool { return p.Volatility == pgsig.Volatile || p.Name == "statement_timestamp" })
	check := func(q *plan.Select) {
		determinate = determinate && !dependsOnRowOrder(q) && (q == top || q.Limit == nil && q.Offset == nil)
	}
	eachSelect(tree.Query, check)
	plan.WalkQuery(tree.Query, func(e plan.Expr) bool {
		if subquery, is := e.(*plan.Subquery); is {
			eachSelect(subquery.Query, check)
			determinate = determinate && subquery.Kind != plan.ArraySubquery
		}
		return true
	})
	return f, determinate
}

func outermost(q plan.Query) *plan.Select {
	if with, is := q.(*plan.With); is {
		return outermost(with.Body)
	}
	top, _ := q.(*plan.Select)
	return top
}

// leastValue is that of a constant, and else zero.
func leastValue(e plan.Expr) int64 {
	if cast, is := e.(*plan.Cast); is {
		return leastValue(cast.Arg)
	}
	if constant, is := e.(*plan.Const); is && constant.T.IsInteger() && !constant.Value.IsNull() {
		return constant.Value.Int()
	}
	return 0
}

// eachSelect visits the SELECTs of a query, and of its FROM and WITH.
func eachSelect(q plan.Query, visit func(*plan.Select)) {
	switch q := q.(type) {
	case *plan.Select:
		visit(q)
		eachSelectIn(q.From, visit)
	case *plan.SetOp:
		eachSelect(q.Left, visit)
		eachSelect(q.Right, visit)
	case *plan.With:
		for _, cte := range q.CTEs {
			eachSelect(cte.Query, visit)
		}
		eachSelect(q.Body, visit)
	}
}

func eachSelectIn(source plan.Source, visit func(*plan.Select)) {
	switch source := source.(type) {
	case *plan.Derived:
		eachSelect(source.Query, visit)
	case *plan.Join:
		eachSelectIn(source.Left, visit)
		eachSelectIn(source.Right, visit)
	}
}

var (
	// collectors list their input, in an order that ties or chance may decide.
	collectors = []string{"array_agg", "string_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg", "xmlagg", "any_value", "mode"}
	// positional window functions tell tied rows apart.
	positional = []string{"row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value"}
)

func dependsOnRowOrder(q *plan.Select) bool {
	collects := func(a *plan.Aggregate) bool { return slices.Contains(collectors, a.Proc.Name) }
	splitsTies := func(w *plan.Window) bool {
		return w.Frame.Mode == plan.FrameRows || slices.Contains(positional, w.Proc.Name) || slices.Contains(collectors, w.Proc.Name)
	}
	picks := q.DistinctOn != nil && slices.ContainsFunc(q.Outputs(), func(c *plan.Column) bool { return !slices.Contains(q.DistinctOn, c) })
	return picks || q.Group != nil && slices.ContainsFunc(q.Group.Aggregates, collects) || slices.ContainsFunc(q.Windows, splitsTies)
}
