package cluster

import (
	"math"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// joined is some items of a FROM in an inner join, and conditions on them.
type joined struct {
	items      []plan.Source
	conditions []plan.Expr
}

func flatten(from plan.Source, conditions []plan.Expr) joined {
	join, is := from.(*plan.Join)
	if !is || join.Kind != plan.InnerJoin {
		return joined{[]plan.Source{from}, conditions}
	}
	left, right := flatten(join.Left, nil), flatten(join.Right, nil)
	return joined{slices.Concat(left.items, right.items), slices.Concat(left.conditions, right.conditions, plan.Conjuncts(join.On), conditions)}
}

func (j joined) query() *plan.Select {
	q := &plan.Select{From: j.items[0], Where: plan.All(j.conditions...)}
	for _, item := range j.items[1:] {
		q.From = &plan.Join{Kind: plan.InnerJoin, Left: q.From, Right: item}
	}
	return q
}

func (j joined) isReadBy(e plan.Expr) bool {
	provided := j.query().From.Provides()
	return plan.Reads(e, func(column *plan.Column) bool { return slices.Contains(provided, column) })
}

func usesIn(q plan.Query) map[*plan.Column]int {
	uses := map[*plan.Column]int{}
	plan.WalkQuery(q, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is {
			uses[column]++
		}
		return true
	})
	return uses
}

// selection returns what is left of a Select when Trino has taken what it can. The queries in that are offered in turn.
func (d *division) selection(q *plan.Select) *plan.Select {
	if q.From == nil {
		return q
	}
	all := flatten(q.From, plan.Conjuncts(q.Where))
	for i, item := range all.items {
		all.items[i] = d.pruned(item)
	}
	groups, left := d.gather(all)
	var limited *plan.Select
	if len(groups) == 1 && len(groups[0].items) == len(all.items) {
		if rest := d.aggregation(q, groups[0], left); rest != nil {
			return rest
		} else if len(left) == 0 {
			limited = q
		}
	}
	rest, before := *q, len(d.parts)
	remaining := d.replace(all, groups, left, limited).query()
	if len(d.parts) > before || len(all.items) == 1 { // Otherwise the joins stay as they were written.
		rest.From, rest.Where = remaining.From, remaining.Where
		return &rest
	}
	rest.From = withItems(q.From, &all.items)
	return &rest
}

// withItems is the inverse of flatten, for items that take the place of its own.
func withItems(from plan.Source, items *[]plan.Source) plan.Source {
	if join, is := from.(*plan.Join); is && join.Kind == plan.InnerJoin {
		left := withItems(join.Left, items)
		return &plan.Join{Kind: join.Kind, Left: left, Right: withItems(join.Right, items), On: join.On}
	}
	from, *items = (*items)[0], (*items)[1:]
	return from
}

// pruned drops the columns that a subquery passes on and nothing reads, as a view's and a policy's do, so that Trino does not send them.
func (d *division) pruned(item plan.Source) plan.Source {
	derived, is := item.(*plan.Derived)
	if !is {
		return item
	}
	q, is := derived.Query.(*plan.Select)
	if !is || q.DistinctOn != nil {
		return item
	}
	narrow, around := *q, *derived
	narrow.Targets = slices.DeleteFunc(slices.Clone(q.Targets), func(target plan.Projection) bool {
		column, isColumn := target.Expr.(*plan.Column)
		isDead := isColumn && d.uses[target.Column] == 0
		if isDead {
			d.uses[column]--
		}
		return isDead
	})
	around.Query = &narrow
	return &around
}

// gather returns the groups of items that Trino can join, each with its conditions, and the conditions that are left.
// Items that no such condition connects stay apart, since their product could be huge.
func (d *division) gather(all joined) (groups []joined, left []plan.Expr) {
	for _, item := range all.items {
		if alone := (joined{items: []plan.Source{item}}); d.print(alone.query()) != nil {
			groups = append(groups, alone)
		}
	}
	for _, condition := range all.conditions {
		var merged joined
		var others []joined
		for _, group := range groups {
			if group.isReadBy(condition) || len(all.items) == 1 {
				merged = joined{slices.Concat(merged.items, group.items), slices.Concat(merged.conditions, group.conditions)}
			} else {
				others = append(others, group)
			}
		}
		if merged.conditions = append(merged.conditions, condition); merged.items != nil && d.print(merged.query()) != nil {
			groups = append(others, merged)
		} else {
			left = append(left, condition)
		}
	}
	return groups, left
}

// replace puts a given scan in the place of each group's first item, where a lateral item still finds its columns.
func (d *division) replace(all joined, groups []joined, left []plan.Expr, limited *plan.Select) joined {
	rest, given := joined{conditions: left}, map[int]*plan.Scan{}
	for _, item := range all.items {
		at := slices.IndexFunc(groups, func(group joined) bool { return slices.Contains(group.items, item) })
		if _, isTried := given[at]; at >= 0 && !isTried {
			if given[at] = d.rows(groups[at], limited); given[at] != nil {
				rest.items = append(rest.items, given[at])
			} else {
				rest.conditions = append(rest.conditions, groups[at].conditions...)
			}
		}
		if given[at] == nil {
			rest.items = append(rest.items, d.outerJoin(item, &rest.conditions))
		}
	}
	return rest
}

// outerJoin has Trino take what it can of each side of an item that is one. It also takes the conditions that it uses up.
func (d *division) outerJoin(item plan.Source, where *[]plan.Expr) plan.Source {
	join, is := item.(*plan.Join)
	if !is {
		return item
	}
	on := plan.Conjuncts(join.On)
	side := func(from plan.Source, conditions *[]plan.Expr) plan.Source {
		whole := joined{items: []plan.Source{from}, conditions: *conditions}
		if groups, left := d.gather(whole); len(groups) == 1 {
			if given := d.rows(groups[0], nil); given != nil {
				*conditions = left
				return given
			}
		}
		return d.outerJoin(from, conditions)
	}
	// WHERE may filter the side whose rows are all kept, and ON the other. An inner join may be within either.
	var filters [2]*[]plan.Expr
	switch join.Kind {
	case plan.LeftJoin:
		filters = [2]*[]plan.Expr{where, &on}
	case plan.RightJoin:
		filters = [2]*[]plan.Expr{&on, where}
	case plan.InnerJoin:
		filters = [2]*[]plan.Expr{where, where}
	default:
		filters = [2]*[]plan.Expr{{}, {}}
	}
	rest := &plan.Join{Kind: join.Kind, Left: side(join.Left, filters[0])}
	rest.Right = side(join.Right, filters[1])
	if rest.On = plan.All(on...); rest.On == nil && join.On != nil {
		rest.On = &plan.Const{Value: pgtypes.BoolValue(true), T: pgtypes.Bool}
	}
	return rest
}

// rows has Trino send a group's rows, with the columns that anything else reads. Limited may be a Select that has just those rows.
func (d *division) rows(group joined, limited *plan.Select) *plan.Scan {
	q := group.query()
	own := usesIn(q)
	var columns []*plan.Column
	for _, column := range q.From.Provides() {
		if d.uses[column] > own[column] {
			columns = append(columns, column)
			q.Targets = append(q.Targets, plan.Projection{Expr: column, Column: &plan.Column{T: column.T}})
		}
	}
	if len(columns) == 0 {
		columns = []*plan.Column{{T: pgtypes.Bool}}
		q.Targets = []plan.Projection{{Expr: &plan.Const{T: pgtypes.Bool}, Column: &plan.Column{T: pgtypes.Bool}}}
	}
	for _, fewer := range []*plan.Select{d.leaders(q, limited), distinct(q, limited)} {
		if fewer != nil {
			if given := d.take(d.print(fewer), columns); given != nil {
				return given
			}
		}
	}
	return d.take(d.print(q), columns)
}

func keepsRowsApart(q *plan.Select) bool {
	return q != nil && q.Group == nil && len(q.Windows)+len(q.Expand) == 0
}

// leaders narrows a part to the rows that the LIMIT of the Select around it can reach, or returns nil.
func (d *division) leaders(part, q *plan.Select) *plan.Select {
	if !keepsRowsApart(q) || q.DistinctOn != nil || q.Limit == nil || q.WithTies {
		return nil
	}
	var count int64
	for _, bound := range []plan.Expr{q.Limit, q.Offset} {
		if bound == nil {
			continue
		} else if !eval.Constant(bound) {
			return nil
		}
		v, err := eval.Value(d.read.Frame, bound)
		if count += v.Int(); err != nil || v.IsNull() || v.Int() < 0 || v.Int() > math.MaxInt32/2 {
			return nil
		}
	}
	meanings := map[*plan.Column]plan.Expr{}
	for _, target := range slices.Concat(q.Targets, q.Extras) {
		meanings[target.Column] = plan.AsValue(target.Expr)
	}
	narrow := *part
	narrow.Limit = &plan.Const{Value: pgtypes.IntValue(count), T: pgtypes.Int8}
	for _, key := range q.OrderBy {
		extra := plan.Projection{Expr: plan.Substitute(plan.Uncollated(key.Expr), meanings), Column: &plan.Column{T: plan.Uncollated(key.Expr).Type()}}
		if column, is := plan.Uncollated(key.Expr).(*plan.Column); is {
			key.Expr = plan.Substitute(key.Expr, map[*plan.Column]plan.Expr{column: extra.Column})
		}
		narrow.Extras, narrow.OrderBy = append(narrow.Extras, extra), append(narrow.OrderBy, key)
	}
	return &narrow
}

// distinct has a part send each row once, if the Select around it is DISTINCT, or returns nil.
func distinct(part, q *plan.Select) *plan.Select {
	if !keepsRowsApart(q) || q.DistinctOn == nil || slices.ContainsFunc(slices.Concat(q.Targets, q.Extras), func(target plan.Projection) bool { return !isLiftable(target.Expr) }) {
		return nil
	}
	narrow := *part
	narrow.Group, narrow.Targets = &plan.Group{Keys: part.Targets}, passedOn(plan.ColumnsOf(part.Targets))
	return &narrow
}

func passedOn(columns []*plan.Column) (targets []plan.Projection) {
	for _, column := range columns {
		targets = append(targets, plan.Projection{Expr: column, Column: &plan.Column{T: column.T}})
	}
	return targets
}
