package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

var comparisons = []plan.CompareOp{plan.Equal, plan.NotEqual, plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual}

// widerTypes lists, widest last, the types that Postgres compares with each other by converting one side.
var widerTypes = [][]pgtypes.OID{
	{pgtypes.Float4OID, pgtypes.Float8OID},
	{pgtypes.DateOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID},
	{pgtypes.NameOID, pgtypes.TextOID},
}

// operatorName is an operator as it is written. Most have no schema.
type operatorName struct{ schema, symbol string }

func (b *binder) operatorNamed(nodes []*pg.Node, location int32) (name operatorName) {
	name.schema, name.symbol = b.splitName(nodes, location)
	return name
}

func (b *binder) operatorExpr(s *scope, e *pg.A_Expr) plan.Expr {
	name := b.operatorNamed(e.Name, e.Location)
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.anyOf(s, name, e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, b.expr(s, e.Lexpr), b.expr(s, e.Rexpr), e.Location)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return b.distinctFrom(s, e)
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return b.nullIf(b.expr(s, e.Lexpr), b.expr(s, e.Rexpr), e.Location)
	case pg.A_Expr_Kind_AEXPR_IN:
		return negateIf(name.symbol == "<>", b.inList(s, e))
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return b.between(s, e)
	}
	if e.Lexpr == nil {
		return b.apply(name, nil, b.expr(s, e.Rexpr), e.Location)
	}
	return b.binary(s, name, b.expr(s, e.Lexpr), e.Lexpr, e.Rexpr, e.Location)
}

// binary applies an operator to a bound left side and a written right side. Row constructors compare by field.
func (b *binder) binary(s *scope, name operatorName, left plan.Expr, leftNode, rightNode *pg.Node, location int32) plan.Expr {
	if leftNode.GetRowExpr() != nil {
		fields := left.(*plan.Row).Fields
		if row := rightNode.GetRowExpr(); row != nil {
			return b.compareRows(name, b.rawFields(s, leftNode, fields), b.exprs(s, row.Args), location)
		}
		if link := rightNode.GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
			return b.compareRows(name, b.rawFields(s, leftNode, fields), b.rowSubquery(s, link, len(fields)), location)
		}
	}
	return b.apply(name, left, b.expr(s, rightNode), location)
}

// rawFields returns a row constructor's fields with its literals untyped again, for the other side to type.
func (b *binder) rawFields(s *scope, node *pg.Node, fields []plan.Expr) []plan.Expr {
	args := node.GetRowExpr().Args
	if len(args) != len(fields) {
		return fields
	}
	raw := slices.Clone(fields)
	for i, arg := range args {
		if arg.GetAConst() != nil {
			raw[i] = b.expr(s, arg)
		}
	}
	return raw
}

func (b *binder) compareRows(name operatorName, left, right []plan.Expr, location int32) plan.Expr {
	symbol := name.symbol
	first := func(symbol string) plan.Expr {
		return b.apply(operatorName{name.schema, symbol}, left[0], right[0], location)
	}
	switch {
	case len(left) != len(right):
		failAt(location, codes.Syntax, "unequal number of entries in row expressions")
	case len(left) == 0:
		failAt(location, codes.FeatureNotSupported, "cannot compare rows of zero length")
	case len(left) == 1:
		return b.condition(first(symbol), "row comparison")
	case !slices.Contains(comparisons, plan.CompareOp(symbol)):
		failAt(location, codes.FeatureNotSupported, "could not determine interpretation of row comparison operator %s", symbol)
	}
	if symbol == "=" || symbol == "<>" {
		tests := make([]plan.Expr, len(left))
		for i := range left {
			tests[i] = b.apply(name, left[i], right[i], location)
		}
		return conjoin(symbol == "<>", tests...)
	}
	// The leading a >= x of "a >= x AND (a > x OR rest)" lets an index serve keyset pagination.
	strict := strings.TrimSuffix(symbol, "=")
	return conjoin(false, first(strict+"="), conjoin(true, first(strict), conjoin(false, first("="), b.compareRows(name, left[1:], right[1:], location))))
}

// Operator applies an operator to two bound values.
func (c Context) Operator(symbol string, left, right plan.Expr) (e plan.Expr, err error) {
	err = run(func() { e = c.newBinder().operator(symbol, left, right, -1) })
	return e, err
}

// operator is apply for an operator without a schema.
func (b *binder) operator(symbol string, left, right plan.Expr, location int32) plan.Expr {
	return b.apply(operatorName{symbol: symbol}, left, right, location)
}

// apply resolves and applies an operator. left is nil for a prefix operator.
func (b *binder) apply(name operatorName, left, right plan.Expr, location int32) plan.Expr {
	args := []plan.Expr{right}
	if left != nil {
		args = []plan.Expr{left, right}
	}
	chosen := b.resolveOperator(name, typesOf(args), location)
	args, result := b.passArguments(chosen, args, location)
	if op := plan.CompareOp(name.symbol); slices.Contains(comparisons, op) && pgtypes.Ordered(args[0].Type()) {
		return b.comparison(op, args[0], args[1], location)
	}
	call := b.newCall(chosen.proc, args, result, location)
	if call.Operator = name.symbol; call.Proc != chosen.proc && chosen.proc.InExtension && call.Proc.Name == chosen.proc.Name {
		call.Operator = strings.TrimSuffix(name.symbol, "*") + "*" // It is the match of text that ignores case.
	}
	if readsRows(call) {
		return b.validated(call)
	}
	return call
}

func (b *binder) resolveOperator(name operatorName, types []pgtypes.Type, location int32) candidate {
	symbol := qualified(name.schema, name.symbol)
	if slices.ContainsFunc(types, pgtypes.Type.IsOpaque) {
		unsupported(location, "operator %s on %s, which is only stored,", symbol, opaqueIn(types...))
	}
	// An untyped operand is first taken to be of the other's type.
	exact := [2]pgtypes.OID{types[0].Standard(), types[len(types)-1].Standard()}
	for i, oid := range exact {
		if oid == pgtypes.UnknownOID {
			exact[i] = exact[1-i]
		}
	}
	if len(types) == 1 {
		exact[0] = 0
	}
	operators := b.operatorsNamed(name)
	if at := slices.IndexFunc(operators, func(op *pgsig.Operator) bool { return exact == [2]pgtypes.OID{op.Left, op.Right} }); at >= 0 {
		return candidate{proc: operators[at].Proc, params: exact[2-len(types):]}
	}
	var candidates []candidate
	for _, op := range operators {
		if (op.Left == 0) == (len(types) == 1) {
			candidates = append(candidates, candidate{proc: op.Proc, params: []pgtypes.OID{op.Left, op.Right}[2-len(types):]})
		}
	}
	if candidates = choose(candidates, types); len(candidates) == 1 {
		b.checkStoredChoice(candidates[0], types, location)
		return candidates[0]
	}
	written := symbol + " " + types[len(types)-1].String()
	if len(types) == 2 {
		written = types[0].String() + " " + written
	}
	if len(candidates) > 1 {
		fail(pgerr.New(codes.AmbiguousFunction, "operator is not unique: %s", written).
			WithHint("Could not choose a best candidate operator. You might need to add explicit type casts.").At(location))
	}
	fail(pgerr.New(codes.UndefinedFunction, "operator does not exist: %s", written).
		WithHint("No operator matches the given name and argument types. You might need to add explicit type casts.").At(location))
	return candidate{}
}

func (b *binder) comparison(op plan.CompareOp, left, right plan.Expr, location int32) *plan.Compare {
	if op == plan.Equal || op == plan.NotEqual {
		b.neededCollation(left, right)
	} else {
		sides := []plan.Expr{left, right}
		b.order(sides)
		left, right = sides[0], sides[1]
	}
	l, r := left.Type(), right.Type()
	for _, family := range widerTypes {
		if i, j := slices.Index(family, l.OID), slices.Index(family, r.OID); i >= 0 && j >= 0 {
			wider := pgtypes.Of(family[max(i, j)])
			return &plan.Compare{Op: op, Left: b.widened(left, wider), Right: b.widened(right, wider)}
		}
	}
	if l.OID == pgtypes.XidOID && r.OID == pgtypes.Int4OID { // The integer's bits are taken for a transaction's number.
		right = &plan.Cast{Arg: right, T: pgtypes.Oid}
	} else if (l.OID != r.OID || !sameFields(l, r)) && (!l.IsInteger() || !r.IsInteger()) {
		unsupported(location, "comparing %s with %s in this form", l, r)
	}
	return &plan.Compare{Op: op, Left: left, Right: right}
}

// widened converts one side of a comparison across types.
func (b *binder) widened(e plan.Expr, to pgtypes.Type) plan.Expr {
	converted := b.coerce(e, to, pgsig.Implicit)
	if cast, is := converted.(*plan.Cast); is && converted != e {
		cast.Comparing = true
	}
	return converted
}

// nullIf binds NULLIF, whose result is its left side as it was before any comparing across types.
func (b *binder) nullIf(left, right plan.Expr, location int32) plan.Expr {
	compare := b.equality(left, right, location)
	cast, is := compare.Left.(*plan.Cast)
	if !is || !cast.Comparing {
		return &plan.NullIf{Left: compare.Left, Right: compare.Right}
	}
	if plan.IsVolatile(left) {
		unsupported(location, "NULLIF of a volatile value and one of another type")
	}
	t := cast.Arg.Type()
	return &plan.Case{Whens: []plan.When{{Cond: compare, Then: &plan.Const{T: t}}}, Else: cast.Arg, T: t}
}

// equality resolves = for the constructs that are built on it.
func (b *binder) equality(left, right plan.Expr, location int32) *plan.Compare {
	compare, is := b.operator("=", left, right, location).(*plan.Compare)
	if !is {
		unsupported(location, "comparing %s with %s in this form", left.Type(), right.Type())
	}
	return compare
}

func (b *binder) distinctFrom(s *scope, e *pg.A_Expr) plan.Expr {
	op := plan.Distinct
	if e.Kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT {
		op = plan.NotDistinct
	}
	for _, sides := range [][2]*pg.Node{{e.Lexpr, e.Rexpr}, {e.Rexpr, e.Lexpr}} {
		if sides[0].GetAConst().GetIsnull() {
			return &plan.IsNull{Arg: b.resolved(b.expr(s, sides[1])), Negate: op == plan.Distinct}
		}
	}
	leftNodes, rightNodes, bindAll := []*pg.Node{e.Lexpr}, []*pg.Node{e.Rexpr}, b.operands
	if e.Lexpr.GetRowExpr() != nil && e.Rexpr.GetRowExpr() != nil {
		leftNodes, rightNodes, bindAll = e.Lexpr.GetRowExpr().Args, e.Rexpr.GetRowExpr().Args, b.exprs
	}
	left, right := bindAll(s, leftNodes), bindAll(s, rightNodes)
	if len(left) != len(right) {
		failAt(e.Location, codes.Syntax, "unequal number of entries in row expressions")
	}
	tests := make([]plan.Expr, len(left))
	for i := range left {
		compare := b.equality(left[i], right[i], e.Location)
		compare.Op, tests[i] = op, compare
	}
	return conjoin(op == plan.Distinct, tests...)
}

func (b *binder) inList(s *scope, e *pg.A_Expr) plan.Expr {
	left, nodes := b.expr(s, e.Lexpr), e.Rexpr.GetList().Items
	tests := make([]plan.Expr, len(nodes))
	if e.Lexpr.GetRowExpr() != nil {
		for i, node := range nodes {
			tests[i] = b.binary(s, operatorName{symbol: "="}, left, e.Lexpr, node, e.Location)
		}
		return conjoin(true, tests...)
	}
	list := make([]plan.Expr, len(nodes))
	for i, node := range nodes {
		list[i] = b.expr(s, node)
	}
	// Several constants are first brought to one type with the left side, which can change how they compare.
	constants := slices.DeleteFunc(slices.Clone(list), func(item plan.Expr) bool { return b.readsLevel(s.level, item) })
	types := typesOf(append([]plan.Expr{left}, constants...))
	common, clash := pickCommonType(types)
	unifies := len(constants) > 1 && clash < 0 && common.OID != pgtypes.RecordOID &&
		!slices.ContainsFunc(types, func(t pgtypes.Type) bool { return !canCoerce(t, common, pgsig.Implicit) })
	in := &plan.In{}
	for i, item := range list {
		if unifies && (len(constants) == len(list) || slices.Contains(constants, item)) {
			item = b.coerce(item, common, pgsig.Implicit)
		}
		compare := b.equality(left, item, e.Location)
		if tests[i] = compare; i == 0 {
			in.Arg = compare.Left
		}
		if compare.Left.Type().OID == in.Arg.Type().OID {
			in.List = append(in.List, compare.Right)
		}
	}
	if len(list) > 1 && len(in.List) == len(list) {
		return in
	}
	return conjoin(true, tests...)
}

func (b *binder) between(s *scope, e *pg.A_Expr) plan.Expr {
	bounds := e.Rexpr.GetList().Items
	negated := e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	symbols := [2]operatorName{{symbol: ">="}, {symbol: "<="}}
	if negated {
		symbols = [2]operatorName{{symbol: "<"}, {symbol: ">"}}
	}
	operand := b.expr(s, e.Lexpr)
	within := func(low, high *pg.Node) plan.Expr {
		return conjoin(negated, b.binary(s, symbols[0], operand, e.Lexpr, low, e.Location), b.binary(s, symbols[1], operand, e.Lexpr, high, e.Location))
	}
	if e.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN {
		return within(bounds[0], bounds[1])
	}
	return conjoin(!negated, within(bounds[0], bounds[1]), within(bounds[1], bounds[0]))
}

func (b *binder) anyOf(s *scope, name operatorName, all bool, left, array plan.Expr, location int32) plan.Expr {
	elem, isArray := array.Type().Elem()
	if isUnknown(array) {
		elem = pgtypes.Unknown
	} else if !isArray {
		failAt(location, codes.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	chosen := b.resolveOperator(name, []pgtypes.Type{left.Type(), elem}, location)
	args, result := b.passArguments(chosen, []plan.Expr{left, &plan.Const{T: elem}}, location)
	if result.OID != pgtypes.BoolOID {
		failAt(location, codes.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	if isUnknown(array) {
		elem = args[1].Type()
		arrayType, exists := elem.Array()
		if !exists {
			failAt(location, codes.UndefinedObject, "could not find array type for data type %s", elem)
		}
		array = b.coerce(array, arrayType, pgsig.Implicit)
	}
	e := &plan.AnyOf{All: all, Left: args[0], Array: array}
	e.Operand, e.Elem = b.newColumn(s, "operand", e.Left.Type()), b.newColumn(s, "element", elem)
	b.inherit(e.Operand, true, e.Left)
	b.inherit(e.Elem, true, array)
	e.Test = b.apply(name, e.Operand, b.coerce(e.Elem, args[1].Type().Bare(), pgsig.Implicit), location)
	return e
}

// conjoin joins tests with AND, or with OR.
func conjoin(or bool, tests ...plan.Expr) plan.Expr {
	switch len(tests) {
	case 0:
		return boolean(!or)
	case 1:
		return tests[0]
	}
	return &plan.Logic{Or: or, Args: tests}
}

func negateIf(negate bool, e plan.Expr) plan.Expr {
	if negate {
		return &plan.Not{Arg: e}
	}
	return e
}

func boolean(b bool) *plan.Const { return &plan.Const{Value: pgtypes.BoolValue(b), T: pgtypes.Bool} }
