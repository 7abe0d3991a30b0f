package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const maxGroupingArguments = 31

var (
	aggregateArgumentClause = clause{name: "the arguments of an aggregate"}
	filterClause            = clause{name: "FILTER"}
)

func (b *binder) aggregateOrWindow(s *scope, node *pg.FuncCall, chosen candidate, written []plan.Expr, order []plan.SortKey) plan.Expr {
	proc := chosen.proc
	wrongKind := func(format string) { failAt(node.Location, codes.WrongObjectType, format, proc.Name) }
	switch {
	case proc.Kind == pgsig.Function:
		wrongKind("OVER specified, but %s is not a window function nor an aggregate function")
	case proc.Kind == pgsig.Window && node.Over == nil:
		wrongKind("window function %s requires an OVER clause")
	case proc.OrderedSet && !node.AggWithinGroup:
		wrongKind("WITHIN GROUP is required for ordered-set aggregate %s")
	case !proc.OrderedSet && node.AggWithinGroup:
		wrongKind("%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
	case proc.Kind == pgsig.Aggregate && len(written) == 0 && !node.AggStar:
		wrongKind("%s(*) must be used to call a parameterless aggregate function")
	}
	if proc.OrderedSet {
		b.noteDirectArguments(s, written[:len(written)-len(order)], written[len(written)-len(order):], node.Location)
	}
	if proc.OrderedSet && proc.Variadic != 0 {
		return b.hypothetical(s, node, proc.Name, written[:len(written)-len(order)], order)
	}
	var args []plan.Expr
	var result pgtypes.Type
	if proc.UserDefined {
		proc, args, result = b.userAggregate(node, chosen, written)
	} else {
		args, result = b.passArguments(chosen, written, node.Location)
		b.requireImplemented(proc, args, result, node.Location)
	}
	if proc.Name == "min" || proc.Name == "max" {
		args[0] = b.ordered(args[0])
	}
	if node.Over != nil {
		return b.window(s, node, &plan.Window{Proc: proc, Args: args}, result)
	}
	aggregate := &plan.Aggregate{
		Proc: proc, Args: args, Distinct: node.AggDistinct, OrderBy: order,
		Filter: b.optionalCondition(s.in(&filterClause), node.AggFilter),
	}
	for i := range order {
		at := len(args) - len(order) + i
		order[i].Expr = b.ordered(args[at])
		if _, isCollated := order[i].Expr.Type().Uncollated(); isCollated {
			args[at] = order[i].Expr
		}
	}
	if !node.AggWithinGroup {
		aggregate.OrderBy = b.withCommitOrder(b.sortKeys(s.in(&aggregateArgumentClause), node.AggOrder), !aggregate.Distinct)
		for i, key := range aggregate.OrderBy {
			aggregate.OrderBy[i].Expr = b.sortedAsPassed(args, key.Expr)
		}
	}
	if aggregate.Distinct {
		b.checkDistinctAggregate(aggregate, written)
	}
	if proc.UserDefined && b.Runs {
		return b.addSharedAggregate(s, aggregate, node.Location)
	}
	return b.addAggregate(s, aggregate, result, node.Location)
}

// noteDirectArguments keeps those of an ordered-set aggregate, which may read only what is grouped.
func (b *binder) noteDirectArguments(s *scope, direct, aggregated []plan.Expr, location int32) {
	owner := b.aggregatingScope(s, aggregated, "aggregate functions", location)
	for inner := s; inner != owner; inner = inner.parent {
		if inner.level != nil && inner.level != owner.level && slices.ContainsFunc(direct, func(arg plan.Expr) bool { return b.readsLevel(inner.level, arg) }) {
			failAt(location, codes.Grouping, "outer-level aggregate cannot contain a lower-level variable in its direct arguments")
		}
	}
	owner.level.direct = append(owner.level.direct, direct...)
}

// withCommitOrder adds the keys that put versions of equal start time in commit order.
func (b *binder) withCommitOrder(keys []plan.SortKey, wanted bool) []plan.SortKey {
	for _, key := range keys {
		if seq := b.commitOrder(key.Expr); seq != nil && wanted {
			keys = append(keys, plan.SortKey{Expr: seq, Descending: key.Descending, NullsFirst: key.NullsFirst})
		}
	}
	return keys
}

func (b *binder) checkDistinctAggregate(aggregate *plan.Aggregate, written []plan.Expr) {
	for _, arg := range aggregate.Args {
		b.requireOrder(arg, "equality")
	}
	if b.mixesOrders && strings.HasSuffix(aggregate.Proc.Name, "object_agg") {
		unsupported(-1, "%s of distinct values that may have collations of their own", aggregate.Proc.Name)
	}
	for i, key := range aggregate.OrderBy {
		key.Expr = b.unordered(key.Expr)
		at := slices.IndexFunc(aggregate.Args, func(arg plan.Expr) bool { return b.equal(b.unordered(arg), key.Expr) })
		if cast, is := key.Expr.(*plan.Cast); is && cast.Explicit && !slices.ContainsFunc(written, func(arg plan.Expr) bool { return b.equal(arg, cast) }) {
			at = -1 // A cast that is written is not one that the call implies.
		}
		if at < 0 {
			// An argument that was only relabelled, as varchar is to text, still counts.
			at = slices.IndexFunc(written, func(arg plan.Expr) bool { return b.equal(arg, key.Expr) })
		}
		if at < 0 {
			failAt(b.locate(key.Expr), codes.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
		aggregate.OrderBy[i].Expr = b.ordered(aggregate.Args[at])
	}
	if len(aggregate.OrderBy) == 0 && aggregate.Proc.UserDefined {
		for _, arg := range aggregate.Args {
			aggregate.OrderBy = append(aggregate.OrderBy, plan.SortKey{Expr: b.ordered(arg)})
		}
	}
	if len(aggregate.OrderBy) == 0 && slices.Contains([]string{"string_agg", "array_agg", "json_agg", "jsonb_agg"}, aggregate.Proc.Name) {
		// Postgres finds the distinct values by sorting them, and queries have come to rely on that order.
		aggregate.OrderBy = []plan.SortKey{{Expr: b.ordered(aggregate.Args[0])}}
	}
}

func (b *binder) addAggregate(s *scope, aggregate *plan.Aggregate, result pgtypes.Type, location int32) plan.Expr {
	owner := b.aggregatingScope(s, append(slices.Clone(aggregate.Args), aggregate.Filter), "aggregate functions", location)
	for _, other := range owner.level.aggregates {
		isOther := func(column *plan.Column) bool { return column == other.Column }
		if slices.ContainsFunc(append(slices.Clone(aggregate.Args), aggregate.Filter), func(e plan.Expr) bool { return plan.Reads(e, isOther) }) {
			failAt(location, codes.Grouping, "aggregate function calls cannot be nested")
		}
		if aggregate.Column = other.Column; equalCalls(b, aggregate, other) {
			return other.Column
		}
	}
	aggregate.Column = b.newColumn(owner, aggregate.Proc.Name, result)
	b.inherit(aggregate.Column, true, aggregate.Args...)
	owner.level.aggregates = append(owner.level.aggregates, aggregate)
	return aggregate.Column
}

// aggregatingScope finds the query that an aggregate belongs to: the innermost whose columns it reads.
func (b *binder) aggregatingScope(s *scope, args []plan.Expr, what string, location int32) *scope {
	owner := s
	for outer := s; outer != nil; outer = outer.parent {
		if outer.level != nil && slices.ContainsFunc(args, func(arg plan.Expr) bool { return b.readsLevel(outer.level, arg) }) {
			owner = outer
			break
		}
	}
	switch {
	case owner.clause == &aggregateArgumentClause:
		failAt(location, codes.Grouping, "aggregate function calls cannot be nested")
	case !owner.clause.aggregates:
		failAt(location, codes.Grouping, "%s are not allowed in %s", what, owner.clause.name)
	}
	return owner
}

func (b *binder) readsLevel(l *level, e plan.Expr) (reads bool) {
	plan.Walk(e, func(e plan.Expr) bool {
		column, is := e.(*plan.Column)
		reads = reads || is && b.owners[column] == l
		return !reads
	})
	return reads
}

func (b *binder) grouping(s *scope, node *pg.GroupingFunc) plan.Expr {
	if len(node.Args) > maxGroupingArguments {
		failAt(node.Location, codes.TooManyArguments, "GROUPING must have fewer than %d arguments", maxGroupingArguments+1)
	}
	args := b.operands(s.in(&aggregateArgumentClause), node.Args)
	owner := b.aggregatingScope(s, args, "grouping operations", node.Location)
	column := b.newColumn(owner, "grouping", pgtypes.Int4)
	owner.level.groupings = append(owner.level.groupings, pendingGrouping{args, column})
	return column
}
