// Package shape finds in a query the aggregations that summaries can serve, and tells which of them ask the same.
package shape

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
	"github.com/yoda-proxy/yoda/olap/summary/partial"
)

// Aggregation is one execution's GROUP BY over tables. Its expressions read those tables' columns, have their
// constants computed, and need nothing of the execution.
type Aggregation struct {
	// Family is the same for aggregations that differ at most in the Values of their conditions, and in their Top.
	Family string
	Env    *pgtypes.Env

	From *Node
	// Columns are those of the tables that are read.
	Columns []*plan.Column
	Keys    []plan.Expr
	// Measures have no filters. After the query's aggregates come the spellings of keys, at the positions in Spellings, or -1.
	Measures  []partial.Measure
	Spellings []int

	Conditions []Condition
	Subjects   []Subject

	Top *Top
}

// MaxMeasures leaves each a bit of one word, beside that of the rows themselves.
const MaxMeasures = 63

// Of returns nil unless a summary could serve the Select.
func Of(frame *eval.Frame, q *plan.Select) *Aggregation {
	if q = plan.Absorb(q); q.Group == nil || q.From == nil || q.Group.RepeatsKeys {
		return nil
	}
	q = plan.LowerHaving(q)
	f := &flattener{meanings: map[*plan.Column]plan.Expr{}}
	rows := f.filtered(q.From, q.Where, false)
	a := &Aggregation{From: f.assemble(&rows), Env: new(derive.Timeless(frame.Env))}
	if f.refused {
		return nil
	}
	names := map[*plan.Column]string{}
	for i, scan := range a.From.Scans() {
		for position, column := range scan.Columns {
			names[column] = string([]rune{rune(i), rune(position)})
		}
	}
	d := derive.NewDigest(frame, names)
	l := &lifter{Aggregation: a, digest: d, names: names}
	for _, term := range rows.conditions {
		l.add(Everywhere, term)
	}
	for i, aggregate := range q.Group.Aggregates {
		for _, term := range plan.Conjuncts(f.resolve(aggregate.Filter)) {
			l.add(i, term)
		}
	}
	a.From.describe(d)
	if !a.describeGroups(d, f, q.Group) {
		return nil
	}
	a.describeConditions(d)
	if d.WriteSettings(); d.Refused() || d.Timed() && frame.Env.CheckZone() != nil {
		return nil
	}
	a.Family = d.Take()
	a.Columns = slices.DeleteFunc(slices.Clone(d.Columns()), func(column *plan.Column) bool { return !a.From.Provides(column) })
	a.Top = topOf(frame, q)
	return a
}

func (n *Node) describe(d *derive.Digest) {
	if d.WriteFlags(n.Scan != nil, n.Outer); n.Scan != nil {
		d.WriteInts(int64(n.Scan.Relation.OID))
		return
	}
	n.Left.describe(d)
	n.Right.describe(d)
	d.Expr(plan.All(n.equalities...))
	n.Wanted, n.Matches = d.Expr(n.Wanted), d.Expr(n.Matches)
}

func (a *Aggregation) describeGroups(d *derive.Digest, f *flattener, g *plan.Group) (possible bool) {
	d.WriteInts(int64(len(g.Aggregates)), int64(len(g.Keys)))
	for _, aggregate := range g.Aggregates {
		var arg plan.Expr
		if len(aggregate.Args) > 0 {
			arg = f.resolve(aggregate.Args[0])
		}
		d.Write(aggregate.Proc.Signature)
		d.WriteFlags(aggregate.Distinct)
		m, known := partial.Of(aggregate, d.Expr(arg), a.Env)
		if !known {
			return false
		}
		a.Measures = append(a.Measures, m)
	}
	for _, key := range g.Keys {
		e, spelling := d.Expr(f.resolve(key.Expr)), -1
		if !canGroup(e.Type()) {
			return false
		} else if partial.SpellingOf(e) != nil {
			spelling, a.Measures = len(a.Measures), append(a.Measures, partial.Spelling(e))
		}
		a.Keys, a.Spellings = append(a.Keys, e), append(a.Spellings, spelling)
	}
	return len(a.Measures) <= MaxMeasures
}

func (a *Aggregation) describeConditions(d *derive.Digest) {
	d.WriteInts(int64(len(a.Subjects)), int64(len(a.Conditions)))
	for _, subject := range a.Subjects {
		d.Write(subject.digest)
	}
	for _, c := range a.Conditions {
		d.WriteInts(int64(c.Measure), int64(len(c.Subjects)))
		for _, subject := range c.Subjects {
			d.WriteInts(int64(subject))
		}
	}
}

// OnRows returns a condition's test as one of the tables' columns.
func (a *Aggregation) OnRows(c *Condition) plan.Expr {
	meanings := map[*plan.Column]plan.Expr{}
	for _, at := range c.Subjects {
		meanings[a.Subjects[at].Column] = a.Subjects[at].Expr
	}
	return plan.Substitute(c.Test, meanings)
}
