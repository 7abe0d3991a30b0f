package shape

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
)

// Node is a table, or two nodes joined by equal columns.
type Node struct {
	// Scan is nil for a join.
	Scan *plan.Scan

	Left, Right *Node
	// Outer keeps the rows of Left that nothing matches.
	Outer               bool
	LeftKeys, RightKeys []*plan.Column
	// Wanted is what an outer join asks of a row of Right, and Matches what it asks of a pair beside its keys. Either may be nil.
	Wanted, Matches plan.Expr

	// equalities spell the keys as the query did.
	equalities []plan.Expr
}

// Scans lists its tables, from left to right.
func (n *Node) Scans() []*plan.Scan {
	if n.Scan != nil {
		return []*plan.Scan{n.Scan}
	}
	return slices.Concat(n.Left.Scans(), n.Right.Scans())
}

// Provides reports whether a column is of one of its tables.
func (n *Node) Provides(column *plan.Column) bool {
	if n.Scan != nil {
		return slices.Contains(n.Scan.Columns, column)
	}
	return n.Left.Provides(column) || n.Right.Provides(column)
}

// Source is the node as an item of FROM.
func (n *Node) Source() plan.Source {
	if n.Scan != nil {
		return n.Scan
	}
	join := &plan.Join{Kind: plan.InnerJoin, Left: n.Left.Source(), Right: n.Right.Source(), On: plan.All(append([]plan.Expr{n.Wanted, n.Matches}, n.equalities...)...)}
	if n.Outer {
		join.Kind = plan.LeftJoin
	}
	return join
}

// flattener takes a FROM apart, with its views and subqueries, into tables and conditions on their columns.
type flattener struct {
	// meanings has what the columns of those subqueries stand for.
	meanings map[*plan.Column]plan.Expr
	scans    []*plan.Scan
	refused  bool
}

// product is the rows of all its nodes, in each combination that meets its conditions.
type product struct {
	nodes      []*Node
	conditions []plan.Expr
}

const maxScans = 8

// resolve may be given nil.
func (f *flattener) resolve(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case nil:
		return nil
	case *plan.Column:
		if meaning, known := f.meanings[e]; known {
			return meaning
		}
	case *plan.Subquery: // Policies wrap settings in one, so that Postgres reads them once.
		if q, is := e.Query.(*plan.Select); is && e.Kind == plan.ScalarSubquery && isFilter(q) && q.From == nil && q.Where == nil && eval.Constant(q.Targets[0].Expr) {
			return q.Targets[0].Expr
		}
		return e
	}
	return plan.Map(e, f.resolve)
}

// isFilter reports whether a Select does no more than choose rows and compute on each. It may have the fence of row security,
// which only keeps errors from showing: a summary that meets one steps aside.
func isFilter(q *plan.Select) bool {
	offset, isConstant := q.Offset.(*plan.Const)
	return q.Group == nil && len(q.Windows)+len(q.Expand)+len(q.DistinctOn) == 0 && q.Limit == nil &&
		(q.Offset == nil || isConstant && offset.Value == pgtypes.IntValue(0))
}

func (f *flattener) filtered(from plan.Source, where plan.Expr, nullable bool) product {
	p := f.source(from, nullable)
	p.conditions = append(p.conditions, plan.Conjuncts(f.resolve(where))...)
	return p
}

// source is told whether an outer join may put NULLs in the place of its rows.
func (f *flattener) source(source plan.Source, nullable bool) product {
	switch source := source.(type) {
	case *plan.Scan:
		f.refused = f.refused || source.Period != nil || source.Relation.Kind != catalog.Table || slices.Contains(f.scans, source) || len(f.scans) == maxScans
		f.scans = append(f.scans, source)
		return product{nodes: []*Node{{Scan: source}}}
	case *plan.Join:
		return f.join(source, nullable)
	}
	q, columns := plan.SubqueryOf(source)
	if f.refused = f.refused || q == nil || !isFilter(q); f.refused {
		return product{}
	}
	p := f.filtered(q.From, q.Where, nullable)
	for i, column := range columns {
		meaning := plan.AsValue(f.resolve(q.Targets[i].Expr))
		if _, isColumn := meaning.(*plan.Column); isColumn || !nullable { // Any other stays unknown, and is refused if it is read.
			f.meanings[column] = meaning
		}
	}
	return p
}

func (f *flattener) join(join *plan.Join, nullable bool) product {
	kept, other, outer := join.Left, join.Right, join.Kind != plan.InnerJoin
	if join.Kind == plan.RightJoin {
		kept, other = other, kept
	}
	left := f.source(kept, nullable)
	right := f.filtered(other, join.On, nullable || outer)
	if f.refused = f.refused || join.Kind == plan.FullJoin; f.refused || !outer {
		return product{slices.Concat(left.nodes, right.nodes), slices.Concat(left.conditions, right.conditions)}
	}
	n := &Node{Outer: true, Left: f.assemble(&left), Right: f.assemble(&right)}
	if f.refused = f.refused || !n.takeKeys(&right.conditions); f.refused {
		return product{}
	}
	for _, condition := range right.conditions {
		if plan.Reads(condition, n.Left.Provides) {
			n.Matches = plan.All(n.Matches, condition)
		} else {
			n.Wanted = plan.All(n.Wanted, condition)
		}
	}
	return product{[]*Node{n}, left.conditions}
}

// assemble joins a product's nodes by the equalities among its conditions, and leaves it the others.
func (f *flattener) assemble(p *product) *Node {
	if f.refused {
		return nil
	}
	joined, rest := p.nodes[0], p.nodes[1:]
	for i := 0; i < len(rest); i++ {
		if n := (&Node{Left: joined, Right: rest[i]}); n.takeKeys(&p.conditions) {
			joined, rest, i = n, slices.Delete(rest, i, i+1), -1
		}
	}
	f.refused = len(rest) > 0
	return joined
}

// takeKeys reports whether it has found any.
func (n *Node) takeKeys(conditions *[]plan.Expr) bool {
	*conditions = slices.DeleteFunc(*conditions, func(condition plan.Expr) bool {
		compare, is := condition.(*plan.Compare)
		if !is || compare.Op != plan.Equal {
			return false
		}
		left, right := keyColumn(compare.Left), keyColumn(compare.Right)
		if left == nil || right == nil || left.T.Mod != right.T.Mod && (left.T.OID == pgtypes.NumericOID || left.T.OID == pgtypes.BpcharOID) {
			return false
		}
		if n.Left.Provides(right) {
			left, right = right, left
		}
		if !n.Left.Provides(left) || !n.Right.Provides(right) {
			return false
		}
		n.LeftKeys, n.RightKeys, n.equalities = append(n.LeftKeys, left), append(n.RightKeys, right), append(n.equalities, condition)
		return true
	})
	return len(n.LeftKeys) > 0
}

// keyColumn returns the column whose very values e yields, if they are equal only where identical.
func keyColumn(e plan.Expr) *plan.Column {
	switch e := plan.Uncollated(e).(type) {
	case *plan.Column:
		if partial.IsPlain(e.T) {
			return e
		}
	case *plan.Cast:
		from := e.Arg.Type()
		if from.OID == pgtypes.VarcharOID && e.T.OID == pgtypes.TextOID || from.IsInteger() && e.T.IsInteger() && from.Size() <= e.T.Size() {
			return keyColumn(e.Arg)
		}
	}
	return nil
}
