package trinosql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/eval"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func (p *printer) expr(e plan.Expr) value {
	if p.err != nil {
		return p.fail(nil)
	}
	v := p.spell(e)
	if len(v.sql)+len(v.shown) > maxLength {
		return p.refuse("an expression this long")
	}
	return v
}

func (p *printer) spell(e plan.Expr) value {
	if known, is := p.known(e); is {
		return p.literal(e.Type(), known)
	} else if eval.Constant(e) {
		return p.refuse("a constant that fails")
	}
	switch e := e.(type) {
	case *plan.Column:
		v, inScope := p.columns[e]
		if !inScope {
			return p.refuse("this use of an outer query's column")
		} else if v.refusal != nil {
			return p.fail(v.refusal)
		}
		return v
	case *plan.Collate:
		return p.expr(e.Arg)
	case *plan.Not:
		return truth("NOT " + p.expr(e.Arg).sql)
	case *plan.Logic:
		return truth(strings.Join(sqlOf(each(e.Args, p.expr)), choose(e.Or, " OR ", " AND ")))
	case *plan.IsNull:
		return truth(p.expr(e.Arg).sql + choose(e.Negate, " IS NOT NULL", " IS NULL"))
	case *plan.Compare:
		return p.compare(e)
	case *plan.In:
		keys := p.keys(equality, each(append([]plan.Expr{e.Arg}, e.List...), p.expr)...)
		return truth(keys[0] + " IN (" + strings.Join(keys[1:], ", ") + ")")
	case *plan.AnyOf:
		return p.anyOf(e)
	case *plan.Case:
		return p.branches(e)
	case *plan.Coalesce:
		return p.coalesce(e)
	case *plan.NullIf:
		equal, v := p.compare(&plan.Compare{Op: plan.Equal, Left: e.Left, Right: e.Right}), p.expr(e.Left)
		v.sql, v.isStored = fmt.Sprintf("IF(%s, NULL, %s)", equal.sql, v.sql), false
		return v
	case *plan.Cast:
		return p.convert(e)
	case *plan.Call:
		return p.call(e)
	case *plan.Subquery:
		return p.subquery(e)
	}
	return p.refuse("an array, a row, GREATEST or LEAST")
}

func choose(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// purpose is what values are compared for.
type purpose uint8

const (
	equality purpose = iota
	byteOrder
	collatedOrder
)

func (p *printer) orderOf(operands ...plan.Expr) purpose {
	if p.Frame.Env.Collation == nil || plan.Bytewise(operands...) {
		return byteOrder
	}
	return collatedOrder
}

// comparesItself reports whether Trino compares values of a type, as it holds them, like Postgres.
func comparesItself(use purpose, v value) bool {
	switch t := v.t; {
	case v.form != text:
		return v.form != double
	case t.IsEnum():
		return use == equality
	}
	return v.t.OID == pgtypes.UUIDOID || v.t.IsString() && v.t.OID != pgtypes.BpcharOID && use != collatedOrder
}

// isOwnKey reports whether equal values are the same in Trino, and also look the same.
func isOwnKey(v value) bool {
	return v.shown == "" && (comparesItself(equality, v) || v.t.OID == pgtypes.BpcharOID && v.t.Mod != pgtypes.NoMod)
}

// keys returns, for values of one type, SQL that Trino compares as Postgres compares the values.
func (p *printer) keys(use purpose, values ...value) []string {
	switch first := values[0]; {
	case first.t.OID == pgtypes.NumericOID:
		return sqlOf(p.aligned(values, maxDigits))
	case first.t.OID == pgtypes.BpcharOID && use != collatedOrder:
		return each(values, unpadded)
	case !comparesItself(use, first):
		p.refuse("this comparison of values of type %s", first.t)
	}
	return sqlOf(values)
}

func unpadded(v value) string { return "trim(TRAILING ' ' FROM " + v.sql + ")" }

func (p *printer) compare(e *plan.Compare) value {
	use, left, right := equality, p.expr(e.Left), p.expr(e.Right)
	if slices.Contains([]plan.CompareOp{plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual}, e.Op) {
		use = p.orderOf(e.Left, e.Right)
	}
	if left.form == double { // In Postgres NaN equals itself, and is above all else.
		return truth(fmt.Sprintf("IF(is_nan(%[1]s) OR is_nan(%[3]s), is_nan(%[1]s) %[2]s is_nan(%[3]s), %[1]s + 0e0 %[2]s %[3]s + 0e0)", left.sql, e.Op, right.sql))
	}
	keys := p.keys(use, left, right)
	return truth(keys[0] + " " + string(e.Op) + " " + keys[1])
}

func (p *printer) sortKey(key plan.SortKey) string {
	return p.keys(p.orderOf(key.Expr), p.expr(key.Expr))[0] + choose(key.Descending, " DESC", "") + choose(key.NullsFirst, " NULLS FIRST", " NULLS LAST")
}

// anyOf prints = ANY and <> ALL of a constant array.
func (p *printer) anyOf(e *plan.AnyOf) value {
	known, isKnown := p.known(e.Array)
	test, compares := e.Test.(*plan.Compare)
	if !isKnown || known.IsNull() || !compares || !isMembership(test.Op, e.All) {
		return p.refuse("this ANY or ALL")
	}
	array, err := pgtypes.UnpackArray(e.Array.Type(), known)
	if err != nil || len(array.Elems) == 0 {
		return p.refuse("this ANY or ALL")
	}
	in := &plan.In{Arg: plan.Substitute(test.Left, map[*plan.Column]plan.Expr{e.Operand: e.Left})}
	for _, elem := range array.Elems {
		in.List = append(in.List, plan.Substitute(test.Right, map[*plan.Column]plan.Expr{e.Elem: &plan.Const{Value: elem, T: e.Elem.T}}))
	}
	return truth(choose(e.All, "NOT ", "") + p.expr(in).sql)
}

func isMembership(op plan.CompareOp, all bool) bool {
	return op == plan.Equal && !all || op == plan.NotEqual && all
}

// unified gives values that flow into one result the same form, and returns that result without its SQL.
func (p *printer) unified(t pgtypes.Type, values []value) (result value, _ []value) {
	if slices.ContainsFunc(values, func(v value) bool { return v.form == decimal }) {
		values = p.aligned(values, maxDigits)
	}
	return value{t: t, form: values[0].form, digits: values[0].digits}, values
}

func (p *printer) branches(e *plan.Case) value {
	conditions := each(e.Whens, func(when plan.When) string { return p.expr(when.Cond).sql })
	v, results := p.unified(e.T, append(each(e.Whens, func(when plan.When) value { return p.expr(when.Then) }), p.expr(e.Else)))
	if v.sql = searched(conditions, sqlOf(results)); hasShown(results...) {
		v.shown = searched(conditions, each(results, value.shownScale))
	}
	return v
}

// searched spells a CASE, whose last result is its ELSE.
func searched(conditions, results []string) string {
	if len(conditions) == 0 {
		return results[0]
	}
	var sql strings.Builder
	for i, condition := range conditions {
		sql.WriteString(" WHEN " + condition + " THEN " + results[i])
	}
	return "CASE" + sql.String() + " ELSE " + results[len(conditions)] + " END"
}

func (p *printer) coalesce(e *plan.Coalesce) value {
	v, args := p.unified(e.T, each(e.Args, p.expr))
	if v.sql = "coalesce(" + strings.Join(sqlOf(args), ", ") + ", NULL)"; hasShown(args...) {
		v.shown = searched(each(args[:len(args)-1], func(arg value) string { return arg.sql + " IS NOT NULL" }), each(args, value.shownScale))
	}
	return v
}

var integerTypes = map[pgtypes.OID]string{pgtypes.Int2OID: "SMALLINT", pgtypes.Int4OID: "INTEGER", pgtypes.Int8OID: "BIGINT"}

func (p *printer) convert(e *plan.Cast) value {
	v, from, to := p.expr(e.Arg), e.Arg.Type(), e.T
	unbounded := to.Mod == pgtypes.NoMod
	toText := unbounded && (to.OID == pgtypes.TextOID || to.OID == pgtypes.VarcharOID)
	switch {
	case e.Domains != nil || to.Def != nil && from.OID != to.OID:
	case from.OID == to.OID && (unbounded || to.Mod == from.Mod) && to.OID != pgtypes.RecordOID:
		return v
	case toText && from.OID == pgtypes.BpcharOID:
		return p.of(to, unpadded(v))
	case toText && (from.IsString() || from.IsEnum() || from.OID == pgtypes.UUIDOID), unbounded && to.OID == pgtypes.BpcharOID && from.IsString():
		return p.of(to, v.sql)
	case toText && from.IsInteger():
		return p.of(to, cast(v.sql, string(text)))
	case to.OID == pgtypes.Float8OID && (from.IsInteger() || from.IsFloat()):
		return p.of(to, cast(v.sql, string(double)))
	case to.IsInteger() && from.IsInteger() && from.Size() < to.Size(), to.OID == pgtypes.Int4OID && from.OID == pgtypes.BoolOID:
		return p.of(to, cast(v.sql, integerTypes[to.OID]))
	case to.IsInteger() && from.IsInteger():
		p.mayFail()
		return p.of(to, cast(v.sql, integerTypes[to.OID]))
	case to.IsInteger() && from.OID == pgtypes.NumericOID:
		p.mayFail()
		return p.of(to, cast(p.rounded(v, 0).sql, integerTypes[to.OID]))
	case to.OID == pgtypes.NumericOID && from.IsInteger():
		d := digits{whole: integerDigits[from.OID]}
		return p.fitted(decimalOf(cast(v.sql, d.String()), d), to)
	case to.OID == pgtypes.NumericOID && from.OID == pgtypes.NumericOID:
		return p.fitted(v, to)
	case unbounded && p.hasLocalTime(v.form) && p.hasLocalTime(forms[to.OID]):
		return p.of(to, cast(v.sql, string(forms[to.OID])))
	}
	return p.refuse("a cast from %s to %s", from, to)
}

func (p *printer) fitted(v value, to pgtypes.Type) value {
	precision, scale, limited := to.NumericLimits()
	if !limited {
		return v
	} else if scale < 0 || scale > min(precision, maxScale) || precision > maxDigits {
		return p.refuse("a cast to %s", to)
	}
	p.mayFail()
	d := digits{precision - scale, scale}
	return decimalOf(cast(p.asDecimal(v).sql, d.String()), d)
}
