package cluster

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// staged is an aggregation in two stages. The first has finer groups: where Trino cannot compute a key or a condition,
// it groups by what that reads. The second filters those groups, and merges them.
type staged struct {
	*division
	rows joined
	// partial is the first stage, and final the second.
	partial, final plan.Group
	// given has the column by which the second stage reads each of the first one's.
	given map[*plan.Column]*plan.Column
	// isSingle is set if each group of the second stage is just one of the first.
	isSingle bool
}

// aggregation returns what is left of a Select when Trino has aggregated its rows, or nil. Conditions are those that Trino cannot test.
func (d *division) aggregation(q *plan.Select, rows joined, conditions []plan.Expr) *plan.Select {
	if q.Group == nil {
		return nil
	}
	countsDistinct := slices.ContainsFunc(q.Group.Aggregates, func(a *plan.Aggregate) bool { return a.Distinct })
	if countsDistinct && len(conditions) == 0 && q.Group.Sets == nil {
		if rest := d.stage(q, rows, nil, true); rest != nil {
			return rest
		}
	}
	return d.stage(q, rows, conditions, false)
}

func (d *division) stage(q *plan.Select, rows joined, conditions []plan.Expr, isSingle bool) *plan.Select {
	s := &staged{division: d, rows: rows, final: *q.Group, given: map[*plan.Column]*plan.Column{}, isSingle: isSingle}
	s.final.Keys, s.final.Aggregates = slices.Clone(q.Group.Keys), nil
	where := plan.All(conditions...)
	if !isLiftable(where) {
		return nil
	} else if where != nil {
		where = s.lift(where)
	}
	for i, key := range s.final.Keys {
		if !isLiftable(key.Expr) {
			return nil
		}
		s.final.Keys[i].Expr = s.lift(key.Expr)
	}
	results := map[*plan.Column]plan.Expr{}
	for _, a := range q.Group.Aggregates {
		if results[a.Column] = s.split(a); results[a.Column] == nil {
			return nil
		}
	}
	if len(s.partial.Keys) == 0 && (len(s.final.Keys) > 0 || len(s.partial.Aggregates) == 0) { // Without a key, Trino sends a row even if there is none to group.
		s.partial.Keys = []plan.Projection{{Expr: &plan.Const{T: pgtypes.Bool}, Column: s.newColumn(pgtypes.Bool)}}
	}
	made := plan.ColumnsOf(s.partial.Keys)
	for _, a := range s.partial.Aggregates {
		made = append(made, a.Column)
	}
	first := rows.query()
	first.Group, first.Targets = &s.partial, passedOn(made)
	p, columns := d.print(first), make([]*plan.Column, len(made))
	for i, column := range made {
		columns[i] = s.given[column]
	}
	if p == nil || isSingle && (p.changed != nil || !s.isSingle) {
		return nil
	}
	rest := *q
	rest.From, rest.Where, rest.Group = nil, nil, &s.final
	final := plan.SubstituteIn(&rest, results)
	given := d.take(p, columns)
	if final.From, final.Where = given, where; given == nil {
		return nil
	}
	return final
}

// isLiftable reports whether an expression may be computed once for rows that it cannot tell apart.
func isLiftable(e plan.Expr) bool { return e == nil || eval.Evaluable(e) && !plan.IsVolatile(e) }

// newColumn returns one of the first stage.
func (s *staged) newColumn(t pgtypes.Type) *plan.Column {
	column := &plan.Column{T: t}
	s.given[column] = &plan.Column{T: t}
	return column
}

// lift returns an expression for the second stage, whose largest pieces that Trino computes are keys of the first.
func (s *staged) lift(e plan.Expr) plan.Expr {
	if !s.rows.isReadBy(e) {
		return e
	}
	if at := slices.IndexFunc(s.partial.Keys, func(key plan.Projection) bool { return key.Expr == e }); at >= 0 {
		return s.given[s.partial.Keys[at].Column]
	}
	if _, isColumn := e.(*plan.Column); !isColumn && !s.computes(e) {
		s.isSingle = s.isSingle && plan.Uncollated(e) != e
		return plan.Map(e, s.lift)
	}
	key := plan.Projection{Expr: e, Column: s.newColumn(e.Type())}
	s.partial.Keys = append(s.partial.Keys, key)
	return s.given[key.Column]
}

// computes is false for an expression with a collation, which a column in its place would not have.
func (s *staged) computes(e plan.Expr) bool {
	if plan.Bytewise(e) || plan.Uncollated(e) != e {
		return false
	}
	q := s.rows.query()
	q.Targets = []plan.Projection{{Expr: e, Column: &plan.Column{T: e.Type()}}}
	return s.print(q) != nil
}

// split adds an aggregate to both stages, and returns its result. That is nil if it has no partial state.
func (s *staged) split(a *plan.Aggregate) plan.Expr {
	name, t := a.Proc.Name, a.Column.T
	switch {
	case a.Proc.UserDefined || len(a.OrderBy) > 0:
		return nil
	case a.Distinct && !s.isSingle:
		return s.overKeys(a)
	case name == "count":
		return &plan.Coalesce{Args: []plan.Expr{&plan.Cast{Arg: s.total(s.first(a, a.Proc, t)), T: t}, &plan.Const{Value: pgtypes.IntValue(0), T: t}}, T: t}
	case name == "sum" && t.OID == pgtypes.Int8OID:
		return &plan.Cast{Arg: s.total(s.first(a, a.Proc, t)), T: t}
	case name == "sum":
		return s.total(s.first(a, a.Proc, t))
	case name == "avg":
		return s.average(a)
	case slices.Contains([]string{"min", "max", "bool_and", "bool_or", "every"}, name):
		var partial plan.Expr = s.first(a, a.Proc, t)
		if plan.Bytewise(a.Args...) {
			partial = &plan.Collate{Arg: partial, Name: "C"}
		}
		return s.second(&plan.Aggregate{Proc: a.Proc, Args: []plan.Expr{partial}, Column: &plan.Column{T: t}})
	}
	return nil
}

// first adds a call with an aggregate's arguments to the first stage.
func (s *staged) first(a *plan.Aggregate, proc *pgsig.Proc, t pgtypes.Type) *plan.Column {
	partial := *a
	partial.Proc, partial.Column = proc, s.newColumn(t)
	s.partial.Aggregates = append(s.partial.Aggregates, &partial)
	return s.given[partial.Column]
}

func (s *staged) second(a *plan.Aggregate) *plan.Column {
	s.final.Aggregates = append(s.final.Aggregates, a)
	return a.Column
}

var sums = map[pgtypes.OID]string{
	pgtypes.Int2OID: "sum(int2)", pgtypes.Int4OID: "sum(int4)", pgtypes.Int8OID: "sum(int8)", pgtypes.NumericOID: "sum(numeric)", pgtypes.Float8OID: "sum(float8)",
}

// total returns any column for a type that has no exact sum, since Trino refuses the first stage then.
func (s *staged) total(partial *plan.Column) *plan.Column {
	proc := pgsig.BySignature(sums[partial.T.OID])
	if proc == nil {
		return partial
	}
	return s.second(&plan.Aggregate{Proc: proc, Args: []plan.Expr{partial}, Column: &plan.Column{T: pgtypes.Of(proc.Result)}})
}

// average is what Postgres's is: the sum over the count.
func (s *staged) average(a *plan.Aggregate) plan.Expr {
	sum := pgsig.BySignature(sums[a.Args[0].Type().OID])
	if sum == nil {
		return nil
	}
	total, count := s.total(s.first(a, sum, pgtypes.Of(sum.Result))), s.total(s.first(a, pgsig.BySignature("count(any)"), pgtypes.Int8))
	call := func(signature string, args ...plan.Expr) plan.Expr {
		return &plan.Call{Proc: pgsig.BySignature(signature), Args: args, T: a.Column.T}
	}
	if !a.Column.T.IsFloat() {
		return call("numeric_div(numeric,numeric)", total, count)
	}
	fromZero := call("float8pl(float8,float8)", &plan.Const{Value: pgtypes.FloatValue(0), T: pgtypes.Float8}, total) // unlike sum
	return call("float8div(float8,float8)", fromZero, &plan.Cast{Arg: count, T: pgtypes.Float8})
}

// overKeys leaves a DISTINCT aggregate to the second stage, where each of its values comes at least once.
func (s *staged) overKeys(a *plan.Aggregate) plan.Expr {
	if !isLiftable(a.Filter) || slices.ContainsFunc(a.Args, func(arg plan.Expr) bool { return !isLiftable(arg) }) {
		return nil
	}
	final := *a
	final.Args, final.Column = nil, &plan.Column{T: a.Column.T}
	for _, arg := range a.Args {
		final.Args = append(final.Args, s.lift(arg))
	}
	if a.Filter != nil {
		final.Filter = s.lift(a.Filter)
	}
	return s.second(&final)
}
