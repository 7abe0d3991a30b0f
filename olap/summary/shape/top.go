package shape

import (
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// Top is what is made of an aggregation's groups one by one: which are kept, their values, and their order.
// What needs more than one group at a time, or another table, is left to the engine, as Rest.
type Top struct {
	// Key is the same for tops that do the same.
	Key string
	// Inputs are a group's keys, its aggregates, and its Groupings.
	Inputs    []*plan.Column
	Sets      [][]int
	Groupings []*plan.Grouping
	// Having may be nil. The first Width of Projections are the result, and OrderBy reads the columns of all.
	Having      plan.Expr
	Projections []plan.Projection
	Width       int
	OrderBy     []plan.SortKey
	// Limit is Unlimited if there is none.
	Offset, Limit int

	// Given stands for the result, with each row's number after its columns. Rest reads it, and takes the Select's place.
	Given *plan.Scan
	Rest  *plan.Select
	// Whole is set if Rest only passes the result on.
	Whole bool
}

// Unlimited is more rows than a summary has.
const Unlimited = math.MaxInt32

func topOf(frame *eval.Frame, q *plan.Select) *Top {
	g := q.Group
	inputs := plan.ColumnsOf(g.Keys)
	for _, aggregate := range g.Aggregates {
		inputs = append(inputs, aggregate.Column)
	}
	for _, grouping := range g.Groupings {
		inputs = append(inputs, grouping.Column)
	}
	whole := &Top{Inputs: inputs, Having: g.Having, Projections: slices.Concat(q.Targets, q.Extras), Width: len(q.Targets), OrderBy: q.OrderBy, Whole: true}
	if len(q.Windows)+len(q.Expand)+len(q.DistinctOn) == 0 && !q.WithTies && whole.slice(frame, q) && whole.describe(frame, g) {
		whole.Given = given(q.Outputs())
		whole.Rest = &plan.Select{From: whole.Given}
		for i, target := range q.Targets {
			whole.Rest.Targets = append(whole.Rest.Targets, plan.Projection{Expr: whole.Given.Columns[i], Column: target.Column})
		}
		if len(q.OrderBy) > 0 {
			number := plan.Projection{Expr: whole.Given.Columns[whole.Width], Column: &plan.Column{T: pgtypes.Int8}}
			whole.Rest.Extras, whole.Rest.OrderBy = []plan.Projection{number}, []plan.SortKey{{Expr: number.Column}}
		}
		return whole
	}
	t, rest := &Top{Inputs: inputs, Having: g.Having, Width: len(inputs), Limit: Unlimited, Given: given(inputs)}, *q
	rest.From, rest.Where, rest.Group = nil, nil, nil
	meanings := map[*plan.Column]plan.Expr{}
	for i, input := range inputs {
		t.Projections, meanings[input] = append(t.Projections, plan.Projection{Expr: input, Column: &plan.Column{T: input.T}}), t.Given.Columns[i]
	}
	if leading := t.leadingOf(frame, q); leading != nil && leading.describe(frame, g) {
		t = leading
	} else if !t.describe(frame, g) {
		t.Having, rest.Where = nil, g.Having
		t.describe(frame, g)
	}
	t.Rest = plan.SubstituteIn(&rest, meanings)
	t.Rest.From = t.Given
	return t
}

var rankings = []string{"row_number", "rank", "dense_rank"}

// leadingOf narrows a top of all groups to those that a LIMIT can reach. It returns nil unless the Select's windows only rank
// the groups in the order in which it returns them, so that none depends on those that come later.
func (t *Top) leadingOf(frame *eval.Frame, q *plan.Select) *Top {
	leading := *t
	if len(q.Windows) == 0 || len(q.Expand)+len(q.DistinctOn) > 0 || q.WithTies || !leading.slice(frame, q) || leading.Limit == Unlimited {
		return nil
	}
	leading.Offset, leading.Limit, leading.OrderBy = 0, leading.Offset+leading.Limit, q.OrderBy
	leading.Projections = slices.Clone(t.Projections)
	meanings, names := map[*plan.Column]plan.Expr{}, map[*plan.Column]string{}
	for i, input := range t.Inputs {
		names[input] = string(rune(i))
	}
	for _, projection := range slices.Concat(q.Targets, q.Extras) {
		if !slices.ContainsFunc(q.Windows, func(w *plan.Window) bool { return projection.Expr == w.Column }) {
			leading.Projections, meanings[projection.Column] = append(leading.Projections, projection), projection.Expr
		}
	}
	spelled := func(key plan.SortKey) string {
		d := derive.NewDigest(frame, names)
		d.Expr(plan.Substitute(key.Expr, meanings))
		d.WriteFlags(key.Descending, key.NullsFirst)
		return d.Take()
	}
	for _, w := range q.Windows {
		if !slices.Contains(rankings, w.Proc.Name) || len(w.PartitionBy) > 0 || len(w.OrderBy) > len(q.OrderBy) ||
			!slices.EqualFunc(w.OrderBy, q.OrderBy[:len(w.OrderBy)], func(a, b plan.SortKey) bool { return spelled(a) == spelled(b) }) {
			return nil
		}
	}
	return &leading
}

// slice returns false if the bounds are not plain numbers.
func (t *Top) slice(frame *eval.Frame, q *plan.Select) bool {
	t.Limit = Unlimited
	for bound, e := range map[*int]plan.Expr{&t.Offset: q.Offset, &t.Limit: q.Limit} {
		if e == nil {
			continue
		} else if !eval.Constant(e) {
			return false
		}
		if v, err := eval.Value(frame, e); err != nil || v.Int() < 0 {
			return false
		} else if !v.IsNull() {
			*bound = int(min(v.Int(), Unlimited))
		}
	}
	return true
}

// describe sets Key and computes the constants. It returns false if a group could yield another row at another time.
func (t *Top) describe(frame *eval.Frame, g *plan.Group) bool {
	names := map[*plan.Column]string{}
	for i, column := range slices.Concat(t.Inputs, plan.ColumnsOf(t.Projections)) {
		names[column] = string(rune(i))
	}
	d := derive.NewDigest(frame, names)
	t.Having, t.Sets, t.Groupings = d.Expr(t.Having), g.Sets, g.Groupings
	d.WriteInts(int64(t.Width), int64(t.Offset), int64(t.Limit), int64(len(t.Projections)))
	for i := range t.Projections {
		t.Projections[i].Expr = d.Expr(t.Projections[i].Expr)
	}
	for _, key := range t.OrderBy {
		d.Expr(key.Expr)
		d.WriteFlags(key.Descending, key.NullsFirst)
	}
	d.WriteFlags(t.Sets != nil)
	d.WriteSettings()
	t.Key = d.Take()
	return !d.Refused() && (!d.Timed() || frame.Env.CheckZone() == nil)
}

func given(like []*plan.Column) *plan.Scan {
	scan := &plan.Scan{Relation: &catalog.Relation{Kind: catalog.Table, Name: "summary"}}
	for _, column := range append(slices.Clip(like), &plan.Column{T: pgtypes.Int8}) {
		scan.Columns = append(scan.Columns, &plan.Column{Name: column.Name, T: column.T})
		scan.Relation.Columns = append(scan.Relation.Columns, &catalog.Column{Num: int16(len(scan.Columns)), Name: column.Name, Type: column.T})
	}
	return scan
}
