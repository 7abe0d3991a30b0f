package deparse

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func withoutImplicitCasts(e plan.Expr) plan.Expr {
	for {
		cast, is := e.(*plan.Cast)
		if !is || cast.Explicit || isPartOfKeyword(cast) {
			return e
		}
		e = cast.Arg
	}
}

// bare prints an expression where its context would convert it again, so that implicit casts can be left out.
func (w *writer) bare(e plan.Expr) { w.expr(withoutImplicitCasts(e)) }

func (w *writer) list(exprs []plan.Expr) { each(w, exprs, ", ", w.expr) }

func (w *writer) call(name string, args ...plan.Expr) {
	w.write(name, "(")
	w.list(args)
	w.write(")")
}

func (w *writer) expr(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Column:
		w.column(e)
	case *plan.Const:
		w.constant(e)
	case *plan.Call:
		w.function(e)
	case *plan.Cast:
		w.cast(e)
	case *plan.Case:
		w.conditional(e)
	case *plan.Coalesce:
		w.call("COALESCE", e.Args...)
	case *plan.NullIf:
		w.call("NULLIF", e.Left, e.Right)
	case *plan.MinMax:
		w.call(choose(e.Greatest, "GREATEST", "LEAST"), e.Args...)
	case *plan.Subquery:
		w.subquery(e)
	case *plan.Array:
		w.write("ARRAY[")
		w.list(e.Elems)
		w.write("]")
		if len(e.Elems) == 0 {
			w.write("::", w.Type(e.T))
		}
	case *plan.Row:
		w.row(e)
	case *plan.Field:
		w.write("(")
		w.expr(e.Arg)
		w.write(").", pgtypes.QuoteIdent(w.fieldName(e)))
	case *plan.Subscript:
		w.subscript(e)
	default:
		w.enclosed(!w.Pretty, func() { w.operation(e) })
	}
}

// fieldName is the name that a field has now.
func (w *writer) fieldName(e *plan.Field) string {
	t := e.Arg.Type().Base()
	if now, found := w.Catalog.TypeOf(t.Listed()); found && now.IsRow() && len(now.Def.Fields) == len(t.Def.Fields) {
		t = now
	}
	return t.Def.Fields[e.Index].Name
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (w *writer) enclosed(needed bool, print func()) {
	w.write(choose(needed, "(", ""))
	print()
	w.write(choose(needed, ")", ""))
}

func (w *writer) column(c *plan.Column) {
	if print := w.columns[c]; print != nil {
		print()
	} else {
		w.fail("this use of column " + c.Name)
	}
}

// operation prints the expressions that are written with an operator, without parentheses around the whole.
func (w *writer) operation(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Compare:
		if truth, is := e.Right.(*plan.Const); is && truth.T.OID == pgtypes.BoolOID && !truth.Value.IsNull() && (e.Op == plan.Distinct || e.Op == plan.NotDistinct) {
			w.operand(e, e.Left, false)
			w.write(" IS ", choose(e.Op == plan.Distinct, "NOT ", ""), choose(truth.Value.Bool(), "TRUE", "FALSE"))
			return
		}
		if e.Op == plan.NotDistinct {
			w.write("NOT ")
			w.expr(&plan.Compare{Op: plan.Distinct, Left: e.Left, Right: e.Right})
			return
		}
		w.infix(e, e.Left, w.comparison(e.Op, e.Left), e.Right)
	case *plan.Logic:
		each(w, e.Args, choose(e.Or, " OR ", " AND "), func(arg plan.Expr) { w.operand(e, arg, false) })
	case *plan.Not:
		if in, is := e.Arg.(*plan.In); is && !w.exact {
			w.membership(in, plan.NotEqual, "ALL")
			return
		}
		w.write("NOT ")
		w.operand(e, e.Arg, false)
	case *plan.IsNull:
		w.operand(e, e.Arg, false)
		w.write(choose(e.Negate, " IS NOT NULL", " IS NULL"))
	case *plan.Collate:
		w.operand(e, e.Arg, false)
		w.write(" COLLATE ", pgtypes.QuoteIdent(e.Name))
	case *plan.In:
		w.membership(e, plan.Equal, "ANY")
	case *plan.AnyOf:
		w.operand(e, e.Left, false)
		operator, _, _ := w.splitTest(e.Test)
		w.write(" ", operator, " ")
		w.call(choose(e.All, "ALL ", "ANY "), e.Array)
	default:
		w.fail("a parameter")
	}
}

// comparison spells an operator, which for an extension's type is in that type's schema.
func (w *writer) comparison(op plan.CompareOp, left plan.Expr) string {
	if t := left.Type(); t.IsContrib() && !t.IsArray() && op != plan.Distinct && !w.exact {
		return w.operatorIn(t.Def.Schema, string(op))
	}
	return string(op)
}

func (w *writer) operator(call *plan.Call) string {
	if _, home := w.Catalog.Extension(call.Proc.Schema); call.Proc.InExtension && home != nil {
		return w.operatorIn(home.Name, call.Operator)
	}
	return call.Operator
}

func (w *writer) operatorIn(schema, symbol string) string {
	return choose(slices.Contains(w.SearchPath, schema), symbol, "OPERATOR("+pgtypes.QuoteIdent(schema)+"."+symbol+")")
}

func (w *writer) infix(parent, left plan.Expr, operator string, right plan.Expr) {
	w.operand(parent, left, true)
	w.write(" ", operator, " ")
	w.operand(parent, right, false)
}

// operand prints part of an operation. Unless Pretty, an operand that is an operation encloses itself.
func (w *writer) operand(parent, e plan.Expr, isLeft bool) {
	w.enclosed(w.Pretty && !w.standsAlone(parent, e, isLeft), func() { w.expr(e) })
}

// resolved looks through a column that stands for an expression.
func (w *writer) resolved(e plan.Expr) plan.Expr {
	if column, is := e.(*plan.Column); is && w.computed[column] != nil {
		return w.resolved(w.computed[column])
	}
	return e
}

// standsAlone reports whether a pretty operand can do without parentheses.
func (w *writer) standsAlone(parent, e plan.Expr, isLeft bool) bool {
	logic, underLogic := parent.(*plan.Logic)
	_, underNot := parent.(*plan.Not)
	switch e := w.resolved(e).(type) {
	case *plan.Call:
		level, outer := precedence(e), precedence(parent)
		return e.Operator == "" || underLogic || underNot || outer > 0 && (level > outer || level == outer && isLeft)
	case *plan.Compare, *plan.IsNull, *plan.Subquery:
		return underLogic || underNot
	case *plan.Logic:
		return underLogic && (!e.Or || logic.Or)
	case *plan.Not:
		_, isNotIn := e.Arg.(*plan.In)
		return underLogic && !isNotIn
	case *plan.In:
		return len(e.List) == 1 && (underLogic || underNot)
	case *plan.AnyOf, *plan.Collate:
		return false
	}
	return true
}

// precedence is 1 for addition, 2 for multiplication, and 0 for all else.
func precedence(e plan.Expr) int {
	call, is := e.(*plan.Call)
	if !is || len(call.Args) != 2 {
		return 0
	}
	return map[string]int{"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}[call.Operator]
}

// splitTest takes apart the comparison of an ANY or ALL.
func (w *writer) splitTest(test plan.Expr) (operator string, left, right plan.Expr) {
	if compare, is := test.(*plan.Compare); is {
		return w.comparison(compare.Op, compare.Left), compare.Left, compare.Right
	}
	if call, is := test.(*plan.Call); is && call.Operator != "" {
		return w.operator(call), call.Args[0], call.Args[1]
	}
	w.fail("this comparison with ANY or ALL")
	return "", test, test
}

// membership prints IN, which Postgres shows as a comparison with an array.
func (w *writer) membership(e *plan.In, op plan.CompareOp, quantifier string) {
	operator := w.comparison(op, e.Arg)
	arrayType, hasArray := e.Arg.Type().Bare().Array()
	switch {
	case w.exact || !hasArray:
		w.operand(e, e.Arg, false)
		w.call(choose(op == plan.Equal, " IN ", " NOT IN "), e.List...)
		return
	case len(e.List) == 1:
		w.infix(e, e.Arg, operator, e.List[0])
		return
	}
	var array plan.Expr = &plan.Array{Elems: e.List, T: arrayType}
	if cast, is := e.Arg.(*plan.Cast); is && cast.Arg.Type().OID == pgtypes.VarcharOID && cast.T.OID == pgtypes.TextOID {
		elems := slices.Clone(e.List)
		for i, elem := range elems {
			if relabel, is := elem.(*plan.Cast); is && relabel.Arg.Type().OID == pgtypes.VarcharOID {
				elems[i] = relabel.Arg
			} else if constant, is := elem.(*plan.Const); is {
				elems[i] = &plan.Const{Value: constant.Value, T: pgtypes.Of(pgtypes.VarcharOID)}
			}
		}
		array = &plan.Cast{Arg: &plan.Array{Elems: elems}, T: arrayType}
	}
	w.operand(e, e.Arg, false)
	w.call(" "+operator+" "+quantifier+" ", array)
}

func (w *writer) function(e *plan.Call) {
	switch {
	case e.Keyword != "":
		w.write(e.Keyword)
	case e.Operator != "" && len(e.Args) == 2:
		w.enclosed(!w.Pretty, func() { w.infix(e, e.Args[0], w.operator(e), e.Args[1]) })
	case e.Operator != "":
		w.enclosed(!w.Pretty, func() {
			w.write(w.operator(e), " ")
			w.operand(e, e.Args[0], false)
		})
	case e.Proc.Name == "extract" && isPlainWord(e.Args[0]):
		w.write("EXTRACT(", e.Args[0].(*plan.Const).Value.Text(), " FROM ")
		w.expr(e.Args[1])
		w.write(")")
	default:
		w.write(w.functionName(e.Proc), "(")
		const anyOID = 2276
		for i, arg := range e.Args[:len(e.Args)-e.Omitted] {
			w.write(choose(i > 0, ", ", ""), choose(i == len(e.Args)-1 && e.Proc.Variadic != 0 && e.Proc.Variadic != anyOID, "VARIADIC ", ""))
			w.expr(arg)
		}
		w.write(")")
	}
}

func isPlainWord(e plan.Expr) bool {
	constant, is := e.(*plan.Const)
	return is && pgtypes.QuoteIdent(constant.Value.Text()) == constant.Value.Text()
}

// isPartOfKeyword reports whether a cast is the one that makes now() into CURRENT_DATE or its kin.
func isPartOfKeyword(e *plan.Cast) bool {
	call, is := e.Arg.(*plan.Call)
	return is && call.Proc.Name == "now" && call.Keyword != "" && call.Keyword != "CURRENT_TIMESTAMP"
}

func (w *writer) cast(e *plan.Cast) {
	if isPartOfKeyword(e) {
		w.expr(e.Arg)
		return
	}
	if e.Comparing {
		w.operand(e, e.Arg, false)
		return
	}
	if constant, is := e.Arg.(*plan.Const); is && constant.T.OID == e.T.OID && constant.T.Mod == pgtypes.NoMod && !e.T.IsDomain() {
		text, _ := w.literal(constant)
		w.write(text)
	} else {
		w.enclosed(!w.Pretty, func() { w.operand(e, e.Arg, false) })
	}
	w.write("::", w.Type(e.T))
}

func (w *writer) constant(e *plan.Const) {
	text, typed := w.literal(e)
	w.write(text)
	if !typed || e.T.Mod != pgtypes.NoMod {
		w.write("::", w.Type(e.T))
	}
}

// literal spells a constant's value, and tells whether that alone gives it its type.
func (w *writer) literal(e *plan.Const) (text string, typed bool) {
	if e.Value.IsNull() {
		return "NULL", false
	}
	value := e.Value
	if now, found := w.Catalog.TypeByOID(e.T.OID); found && now.Def != nil && len(now.Def.Labels) == len(e.T.Def.Labels) {
		if relabelled, err := Relabel(e.T, now.Def, value); err == nil {
			value = relabelled
		}
	}
	text = pgtypes.Format(w.env, e.T, value)
	unsigned := text != "" && text[0] >= '0' && text[0] <= '9'
	switch {
	case e.T.OID == pgtypes.BoolOID:
		return strconv.FormatBool(value.Bool()), true
	case e.T.OID == pgtypes.Int4OID && unsigned, e.T.OID == pgtypes.NumericOID && unsigned && strings.Contains(text, "."):
		return text, true
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'", false
}

func (w *writer) conditional(e *plan.Case) {
	const step = 4
	if item := w.wholeRow(e); item != nil {
		w.write(pgtypes.QuoteIdent(item.alias), ".*")
		return
	}
	w.line(0, "CASE")
	w.depth += step
	for _, when := range e.Whens {
		w.line(0, "WHEN ")
		w.expr(when.Cond)
		w.write(" THEN ")
		w.expr(when.Then)
	}
	w.line(0, "ELSE ")
	w.expr(e.Else)
	w.depth -= step
	w.line(0, "END")
}

func (w *writer) subscript(e *plan.Subscript) {
	column, isColumn := w.resolved(e.Arg).(*plan.Column)
	w.enclosed(!isColumn || column.Table == 0, func() { w.expr(e.Arg) })
	for _, bounds := range e.Bounds {
		w.write("[")
		if bounds.Lower != nil {
			w.expr(bounds.Lower)
		}
		w.write(choose(e.Slice, ":", ""))
		if bounds.Upper != nil {
			w.expr(bounds.Upper)
		}
		w.write("]")
	}
}

// row prints ROW(...), or a reference to a whole row, which unlike that keeps the fields' names.
func (w *writer) row(e *plan.Row) {
	if item := w.wholeRow(e); item != nil {
		w.write(pgtypes.QuoteIdent(item.alias), ".*")
		return
	}
	if w.Catalog.CompositeOf(e.T) != nil {
		w.call("ROW", e.Fields...)
		w.write("::", w.Type(e.T))
		return
	}
	for i, field := range e.T.Def.Fields {
		if field.Name != "f"+strconv.Itoa(i+1) {
			w.fail("this reference to a whole row")
		}
	}
	w.call("ROW", e.Fields...)
}

// wholeRow finds the FROM item whose row e is. After an outer join, the binder puts a test of its presence around that.
func (w *writer) wholeRow(e plan.Expr) *fromItem {
	var marker plan.Expr
	if c, is := e.(*plan.Case); is && len(c.Whens) == 1 && (TableExpr{Expr: c.Else}).IsNull() {
		if test, is := c.Whens[0].Cond.(*plan.IsNull); is && test.Negate {
			e, marker = c.Whens[0].Then, w.resolved(test.Arg)
		}
	}
	if column, is := marker.(*plan.Column); is && w.columns[column] == nil { // No query can name a column without a source.
		marker = nil
	}
	row, is := e.(*plan.Row)
	if !is {
		return nil
	}
	for _, item := range w.items {
		sameValues := slices.EqualFunc(item.columns, row.Fields, func(c *plan.Column, field plan.Expr) bool { return w.resolved(field) == plan.Expr(c) })
		sameNames := slices.EqualFunc(item.boundNames, row.T.Def.Fields, func(name string, field pgtypes.Field) bool { return name == field.Name })
		if sameValues && sameNames && (marker == nil || slices.Contains(item.notNull, marker)) {
			return item
		}
	}
	return nil
}

func (w *writer) subquery(e *plan.Subquery) {
	w.nameless = append(w.nameless, e.Query)
	inner := func() { w.enclosed(true, func() { w.query(e.Query, nil) }) }
	switch e.Kind {
	case plan.ScalarSubquery:
		inner()
	case plan.ArraySubquery:
		w.write("ARRAY")
		inner()
	case plan.ExistsSubquery:
		w.write("(EXISTS ")
		inner()
		w.write(")")
	default:
		w.write("(")
		w.quantifiedTest(e)
		inner()
		w.write(")")
	}
}

// quantifiedTest prints what comes before the subquery of an IN, ANY or ALL.
func (w *writer) quantifiedTest(e *plan.Subquery) {
	tests := []plan.Expr{e.Test}
	if logic, is := e.Test.(*plan.Logic); is {
		tests = logic.Args
	}
	var operator string
	var lefts []plan.Expr
	for i, test := range tests {
		symbol, left, _ := w.splitTest(test)
		if i > 0 && (symbol != operator || symbol != "=" && symbol != "<>") {
			w.fail("an ordering comparison of a row with a subquery")
		}
		operator, lefts = symbol, append(lefts, left)
	}
	w.enclosed(len(lefts) > 1, func() { each(w, lefts, ", ", func(left plan.Expr) { w.operand(e, left, false) }) })
	if operator == "=" && e.Kind == plan.AnySubquery {
		w.write(" IN ")
	} else {
		w.write(" ", operator, choose(e.Kind == plan.AnySubquery, " ANY ", " ALL "))
	}
}
