package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (p *printer) exprs(exprs []plan.Expr) []value { return each(exprs, p.expr) }

// expr prints as much of e as the engine computes exactly or has stored, and defers the rest.
func (p *printer) expr(e plan.Expr) value { return p.precomputed(p.computed(e)) }

// target prints an item of a select list. A column that is only passed on stays as it is stored.
func (p *printer) target(e plan.Expr) value {
	if _, is := e.(*plan.Column); is {
		return p.computed(e)
	}
	return p.expr(e)
}

func (p *printer) computed(e plan.Expr) value {
	switch e := e.(type) {
	case *plan.Column:
		if p.decorrelates && e.T.OID == pgtypes.IntervalOID && p.levels[e] < p.level {
			// DuckDB runs a subquery once for outer values that are equal, as a month and 30 days are.
			p.refuse("computing with an interval of an outer query")
		}
		return p.column(e)
	case *plan.Const:
		return constant(e)
	case *plan.Param:
		return constant(&plan.Param{Index: p.inputs + e.Index, T: e.T})
	case *plan.Collate:
		return p.computed(e.Arg)
	case *plan.Subquery:
		return p.subquery(e)
	case *plan.AnyOf:
		if lookup := arrayLookup(e); lookup != nil {
			return p.rewritten(lookup)
		}
	case *plan.In:
		if lookup := p.listLookup(e); lookup != nil {
			return p.rewritten(lookup)
		}
	case *plan.Case, *plan.Coalesce, *plan.Logic:
		p.conditional++
		defer func() { p.conditional-- }()
	}
	operands := p.operands(e)
	from := lineageOf(e, operands)
	if !all(operands, value.isConstant) {
		if v, exact := p.inEngine(e, operands); exact {
			return v.following(from)
		}
	} else if call, is := e.(*plan.Call); is && call.Proc.UserDefined && p.hostsGo {
		// It may fail or raise a notice, so it is not called before a row needs it.
		p.conditional++
		defer func() { p.conditional-- }()
		return p.settle(p.inGo(e, operands))
	}
	return p.inGo(e, operands).following(from)
}

func (p *printer) operands(e plan.Expr) []value {
	if operands := p.comparedWithSubquery(e); operands != nil {
		return operands
	}
	_, compares := e.(*plan.Compare)
	return each(plan.Operands(e), func(operand plan.Expr) value {
		if column, is := operand.(*plan.Column); is && compares {
			return p.precomputed(p.column(column))
		}
		return p.expr(operand)
	})
}

func (p *printer) column(column *plan.Column) value {
	v, inScope := p.bound[column]
	if !inScope {
		p.fail(fmt.Errorf("column %q is not in scope", column.Name))
		return native(column.T, "NULL")
	}
	return v
}

func (p *printer) inEngine(e plan.Expr, operands []value) (v value, exact bool) {
	if category, _ := e.Type().Category(); category == 'D' || category == 'T' || p.level+p.onDemand+p.conditional+p.filtering > 0 {
		p.out.MayOverreach = p.typed
	}
	switch e := e.(type) {
	case *plan.Call:
		p.unrepeatable += flag(p.filtering > 0 && e.T.OID == pgtypes.BoolOID) // A search of texts costs much, and tends to leave few rows.
		if rule := p.functions[e.Proc.Signature]; rule != nil && !p.careful && !e.ASCII && !p.continuesInGo(operands) {
			return rule(p, e, operands)
		}
	case *plan.Cast:
		return p.cast(e, operands[0])
	case *plan.Compare:
		return p.compare(e, operands)
	case *plan.In:
		if !p.outgrows(e, operands) {
			return p.in(operands), true
		}
	case *plan.AnyOf:
		return p.anyElement(e, operands)
	case *plan.NullIf:
		return p.nullIf(operands)
	case *plan.MinMax:
		return p.minMax(e, operands)
	case *plan.Not:
		return native(pgtypes.Bool, "(NOT "+p.settle(operands[0]).sql+")", operands...), true
	case *plan.IsNull:
		test := " IS NULL)"
		if e.Negate {
			test = " IS NOT NULL)"
		}
		return native(pgtypes.Bool, "("+p.settle(operands[0]).sql+test, operands...), true
	case *plan.Logic:
		return p.logic(e.Or, operands), true
	case *plan.Case:
		return p.choice(e.T, operands), true
	case *plan.Coalesce:
		return p.coalesce(e.T, operands), true
	}
	return value{}, false
}

// continuesInGo reports whether all that varies of a call's operands is one text that Go makes. The same call of Go can
// then do the rest, and DuckDB need not hold that text, which may be huge, for a whole chunk of rows.
func (p *printer) continuesInGo(operands []value) bool {
	varying := slices.DeleteFunc(slices.Clone(operands), value.isConstant)
	return p.typed && len(varying) == 1 && varying[0].deferred != nil && varying[0].fallible && varying[0].t.IsString()
}

// logic prints AND or OR. The engines compute every operand, so one that can fail is put behind the earlier ones.
func (p *printer) logic(or bool, operands []value) value {
	operands = each(operands, p.settle)
	operator, decisive := " AND ", "NOT "
	if or {
		operator, decisive = " OR ", ""
	}
	sql := joinBalanced(sqlOf(operands), operator)
	guards := len(operands) - 1
	for guards > 0 && !operands[guards].fallible {
		guards--
	}
	if guards > 0 && all(operands[:guards], value.canGuard) {
		branches := each(operands[:guards], func(v value) string { return "WHEN " + decisive + v.sql + " THEN " + p.boolean(or) })
		sql = "CASE " + strings.Join(branches, " ") + " ELSE " + sql + " END"
	}
	return native(pgtypes.Bool, sql, operands...)
}

// joinBalanced joins terms with an associative operator, as a tree shallow enough for the engines' parsers.
func joinBalanced(terms []string, operator string) string {
	const flat = 32
	if len(terms) > flat {
		half := len(terms) / 2
		terms = []string{joinBalanced(terms[:half], operator), joinBalanced(terms[half:], operator)}
	}
	return "(" + strings.Join(terms, operator) + ")"
}

// choice prints CASE. operands are each condition and its result in turn, then ELSE.
func (p *printer) choice(t pgtypes.Type, operands []value) value {
	var conditions, results []value
	for i, operand := range operands {
		if i%2 == 0 && i < len(operands)-1 {
			conditions = append(conditions, p.settle(operand))
		} else {
			results = append(results, operand)
		}
	}
	spell := func(branches []string) string {
		var sql strings.Builder
		for i, condition := range conditions {
			sql.WriteString(" WHEN " + condition.sql + " THEN " + branches[i])
		}
		return "CASE" + sql.String() + " ELSE " + branches[len(conditions)] + " END"
	}
	results = p.unify(results, all(conditions, value.repeatable))
	v := native(t, spell(sqlOf(results)), slices.Concat(conditions, results)...)
	if v.decimal = results[0].decimal; v.shown != "" {
		v.shown = spell(each(results, value.shownScale))
	}
	return v
}

func (p *printer) coalesce(t pgtypes.Type, operands []value) value {
	if len(operands) == 1 {
		return operands[0]
	}
	operands = p.unify(operands, all(operands, value.repeatable))
	v := native(t, call("coalesce", sqlOf(operands)...), operands...)
	if v.decimal = operands[0].decimal; v.shown != "" {
		branches := each(operands, func(v value) string { return "WHEN " + v.sql + " IS NOT NULL THEN " + v.shown })
		v.shown = "CASE " + strings.Join(branches, " ") + " END"
	}
	return v
}

func call(function string, args ...string) string {
	return function + "(" + strings.Join(args, ", ") + ")"
}

// conditions prints the terms of a WHERE, ON or HAVING. Like Postgres, it tests the cheap ones first, since queries
// rely on them to keep rows from terms that can fail.
func (p *printer) conditions(terms []plan.Expr) []string {
	var safe, risky []string
	guards := map[plan.Source][]string{}
	p.filtering++
	values := each(terms, func(term plan.Expr) value { return p.settle(p.condition(term)) })
	p.filtering--
	for i, v := range values {
		if !v.fallible {
			safe = append(safe, v.sql)
			if source, single := p.soleOrigin(terms[i]); single && v.repeatable() {
				guards[source] = append(guards[source], v.sql)
			}
		}
	}
	for i, v := range values {
		if !v.fallible {
			continue
		}
		sql := v.sql
		if p.careful && v.subquery {
			earlier := slices.DeleteFunc(slices.Clone(values), func(other value) bool { return other.fallible || !other.repeatable() })
			if len(earlier) > 0 {
				sql = "CASE WHEN " + joinBalanced(sqlOf(earlier), " AND ") + " THEN " + sql + " END"
			}
		} else if source, single := p.soleOrigin(terms[i]); single && p.mayReorder(source) && !v.subquery {
			if len(guards[source]) > 0 {
				sql = "CASE WHEN " + joinBalanced(guards[source], " AND ") + " THEN " + sql + " END"
			}
			if v.repeatable() {
				guards[source] = append(guards[source], v.sql)
			}
		}
		risky = append(risky, sql)
	}
	return append(safe, risky...)
}

// mayReorder reports whether the engine might test conditions on a source in another order than they are written in.
// SQLite does so only when it moves them into a subquery.
func (p *printer) mayReorder(source plan.Source) bool {
	_, isTable := source.(*plan.Scan)
	return p.reordersFilters || !isTable
}

// condition prints a boolean of which only truth matters, so that NULL may stand for false.
func (p *printer) condition(e plan.Expr) value {
	if subquery, is := e.(*plan.Subquery); is && subquery.Kind == plan.AnySubquery && p.memberTests(subquery) == nil {
		return p.subquery(existsMatch(subquery))
	}
	return p.expr(e)
}

// soleOrigin returns the one item of FROM that e reads. Computed columns have none, which counts as one.
func (p *printer) soleOrigin(e plan.Expr) (origin plan.Source, single bool) {
	seen, single := false, true
	plan.Walk(e, func(e plan.Expr) bool {
		if column, is := e.(*plan.Column); is {
			single = single && (!seen || p.origins[column] == origin)
			origin, seen = p.origins[column], true
		}
		return single
	})
	return origin, single
}
