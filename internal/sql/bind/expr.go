package bind

import (
	"fmt"
	"math"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const maxParams = math.MaxUint16

// expr binds an expression. A string literal, NULL or parameter may come back untyped, for its user to type.
func (b *binder) expr(s *scope, node *pg.Node) plan.Expr {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return b.columnOrVariable(s, n.ColumnRef)
	case *pg.Node_AConst:
		return b.at(n.AConst.Location, b.literal(n.AConst))
	case *pg.Node_ParamRef:
		return b.at(n.ParamRef.Location, b.param(n.ParamRef))
	case *pg.Node_AExpr:
		return b.at(n.AExpr.Location, b.operatorExpr(s, n.AExpr))
	case *pg.Node_FuncCall:
		return b.at(n.FuncCall.Location, b.funcCall(s, n.FuncCall, false))
	case *pg.Node_TypeCast:
		return b.typeCast(s, n.TypeCast)
	case *pg.Node_BoolExpr:
		return b.logic(s, n.BoolExpr)
	case *pg.Node_NullTest:
		return b.nullTest(b.expr(s, n.NullTest.Arg), n.NullTest.Nulltesttype == pg.NullTestType_IS_NOT_NULL)
	case *pg.Node_BooleanTest:
		return b.booleanTest(s, n.BooleanTest)
	case *pg.Node_CaseExpr:
		return b.caseExpr(s, n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		args := b.operands(s.withoutSets("COALESCE"), n.CoalesceExpr.Args)
		return &plan.Coalesce{Args: args, T: b.unify(args, "COALESCE")}
	case *pg.Node_MinMaxExpr:
		args := b.operands(s, n.MinMaxExpr.Args)
		t := b.unify(args, minMaxKeyword(n.MinMaxExpr))
		b.requireOrder(args[0], "ordering")
		b.order(args)
		extreme := &plan.MinMax{Greatest: n.MinMaxExpr.Op == pg.MinMaxOp_IS_GREATEST, Args: args, T: t}
		if _, isCollated := args[0].Type().Uncollated(); isCollated {
			extreme.T = args[0].Type()
			return &plan.Cast{Arg: extreme, T: t}
		}
		return extreme
	case *pg.Node_SubLink:
		return b.subLink(s, n.SubLink)
	case *pg.Node_AArrayExpr:
		return b.array(s, n.AArrayExpr, pgtypes.Type{})
	case *pg.Node_RowExpr:
		return b.row(s, n.RowExpr)
	case *pg.Node_AIndirection:
		return b.indirection(s, b.expr(s, n.AIndirection.Arg), n.AIndirection.Indirection)
	case *pg.Node_CollateClause:
		return b.collate(s, n.CollateClause)
	case *pg.Node_SqlvalueFunction:
		return b.valueFunction(n.SqlvalueFunction)
	case *pg.Node_GroupingFunc:
		return b.grouping(s, n.GroupingFunc)
	case *pg.Node_SetToDefault:
		failAt(n.SetToDefault.Location, codes.Syntax, "DEFAULT is not allowed in this context")
	}
	unsupported(parse.Location(node), "the expression form %s", strings.TrimPrefix(fmt.Sprintf("%T", node.GetNode()), "*pg_query.Node_"))
	return nil
}

func (b *binder) at(location int32, e plan.Expr) plan.Expr {
	b.where[e] = location
	return e
}

func (b *binder) operands(s *scope, nodes []*pg.Node) []plan.Expr {
	exprs := make([]plan.Expr, len(nodes))
	for i, node := range nodes {
		exprs[i] = b.expr(s, node)
	}
	return exprs
}

// exprs binds a list in which t.* and (row).* stand for several expressions.
func (b *binder) exprs(s *scope, nodes []*pg.Node) []plan.Expr {
	exprs := make([]plan.Expr, 0, len(nodes))
	for _, node := range nodes {
		columns, expanded := b.expandStar(s, node)
		if !expanded {
			exprs = append(exprs, b.expr(s, node))
		}
		for _, column := range columns {
			exprs = append(exprs, column.expr)
		}
	}
	return exprs
}

// withoutSets forbids set-returning functions inside a construct that may skip its operands.
func (s *scope) withoutSets(construct string) *scope {
	if !s.clause.sets {
		return s
	}
	inner := *s.clause
	inner.name, inner.sets = construct, false
	return s.in(&inner)
}

func (b *binder) literal(c *pg.A_Const) plan.Expr {
	switch v := c.Val.(type) {
	case nil:
		return &plan.Const{T: pgtypes.Unknown}
	case *pg.A_Const_Sval:
		return &plan.Const{Value: pgtypes.TextValue(v.Sval.Sval), T: pgtypes.Unknown}
	case *pg.A_Const_Boolval:
		return boolean(v.Boolval.Boolval)
	case *pg.A_Const_Ival:
		return integer(int64(v.Ival.Ival))
	case *pg.A_Const_Fval:
		if n, err := pgtypes.Parse(b.Env, pgtypes.Int8, v.Fval.Fval); err == nil {
			return integer(n.Int())
		}
		digits := &plan.Const{Value: pgtypes.TextValue(v.Fval.Fval), T: pgtypes.Unknown}
		return b.typeUnknown(b.at(c.Location, digits), pgtypes.Numeric)
	}
	bits := &plan.Const{Value: pgtypes.TextValue(c.GetBsval().GetBsval()), T: pgtypes.Unknown}
	return b.typeUnknown(b.at(c.Location, bits), pgtypes.Of(pgtypes.BitOID))
}

func integer(n int64) *plan.Const {
	if n != int64(int32(n)) {
		return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int8}
	}
	return &plan.Const{Value: pgtypes.IntValue(n), T: pgtypes.Int4}
}

// param returns the one node for a parameter, so that typing it anywhere types it everywhere.
func (b *binder) param(ref *pg.ParamRef) plan.Expr {
	if b.parameters != nil {
		return b.parameters.numberedParameter(ref)
	}
	if b.Variables != nil {
		return b.numberedVariable(ref)
	}
	index := int(ref.Number) - 1
	if index < 0 || index >= maxParams {
		failAt(ref.Location, codes.UndefinedParameter, "there is no parameter $%d", ref.Number)
	}
	for len(b.params) <= index {
		b.params = append(b.params, nil)
	}
	if b.params[index] == nil {
		b.params[index] = &plan.Param{Index: index, T: pgtypes.Unknown}
	}
	return b.validated(b.params[index])
}

func (b *binder) typeCast(s *scope, cast *pg.TypeCast) plan.Expr {
	to := b.typeNamed(cast.TypeName)
	if array := cast.Arg.GetAArrayExpr(); array != nil && to.IsArray() {
		if to.IsDomain() {
			return b.coerce(b.array(s, array, to.Base()), to, pgsig.Explicit)
		}
		return b.array(s, array, to)
	}
	return b.castExplicitly(b.expr(s, cast.Arg), to, cast.Location)
}

func (b *binder) castExplicitly(e plan.Expr, to pgtypes.Type, location int32) plan.Expr {
	if !canCoerce(e.Type(), to, pgsig.Explicit) {
		failAt(location, codes.CannotCoerce, "cannot cast type %s to %s", e.Type(), to)
	}
	return b.coerce(e, to, pgsig.Explicit)
}

func (b *binder) logic(s *scope, e *pg.BoolExpr) plan.Expr {
	keyword := strings.TrimSuffix(e.Boolop.String(), "_EXPR")
	args := make([]plan.Expr, len(e.Args))
	for i, node := range e.Args {
		args[i] = b.condition(b.expr(s, node), keyword)
	}
	if e.Boolop == pg.BoolExprType_NOT_EXPR {
		return &plan.Not{Arg: args[0]}
	}
	return conjoin(e.Boolop == pg.BoolExprType_OR_EXPR, args...)
}

// nullTest binds IS [NOT] NULL, which holds for a row if it holds for each of its fields.
func (b *binder) nullTest(e plan.Expr, negate bool) plan.Expr {
	if isLiteral(e) {
		e = b.resolved(e)
	}
	if t := e.Type(); t.OID != pgtypes.RecordOID || t.Def == nil {
		return &plan.IsNull{Arg: e, Negate: negate}
	}
	var tests []plan.Expr
	for _, field := range fieldsOf(e) {
		tests = append(tests, &plan.IsNull{Arg: field.expr, Negate: negate})
	}
	return conjoin(false, tests...)
}

func (b *binder) booleanTest(s *scope, test *pg.BooleanTest) plan.Expr {
	keywords := strings.ReplaceAll(test.Booltesttype.String(), "_", " ")
	arg, negate := b.condition(b.expr(s, test.Arg), keywords), strings.Contains(keywords, "NOT")
	if strings.HasSuffix(keywords, "UNKNOWN") {
		return &plan.IsNull{Arg: arg, Negate: negate}
	}
	compare := &plan.Compare{Op: plan.NotDistinct, Left: arg, Right: boolean(strings.HasSuffix(keywords, "TRUE"))}
	if negate {
		compare.Op = plan.Distinct
	}
	return compare
}

func (b *binder) caseExpr(s *scope, node *pg.CaseExpr) plan.Expr {
	s = s.withoutSets("CASE")
	var operand plan.Expr
	if node.Arg != nil {
		operand = b.resolved(b.expr(s, node.Arg))
	}
	// ELSE comes first, since it has the first say in the result's type.
	e, results := &plan.Case{}, []plan.Expr{&plan.Const{T: pgtypes.Unknown}}
	for _, branch := range node.Args {
		cond := b.expr(s, branch.GetCaseWhen().Expr)
		if operand != nil {
			cond = b.operator("=", operand, cond, branch.GetCaseWhen().Location)
		}
		e.Whens = append(e.Whens, plan.When{Cond: b.condition(cond, "CASE/WHEN")})
		results = append(results, b.expr(s, branch.GetCaseWhen().Result))
	}
	if node.Defresult != nil {
		results[0] = b.expr(s, node.Defresult)
	}
	e.T, e.Else = b.unify(results, "CASE"), results[0]
	for i := range e.Whens {
		e.Whens[i].Then = results[i+1]
	}
	if len(e.Whens) > 1 && plan.IsVolatile(operand) {
		return b.pickOnce(e, node.Location)
	}
	return e
}

// pickOnce restates CASE random() WHEN ... as an array lookup, so that its operand is computed once.
func (b *binder) pickOnce(e *plan.Case, location int32) plan.Expr {
	var operand plan.Expr
	var labels, results []plan.Expr
	for _, when := range e.Whens {
		compare, is := when.Cond.(*plan.Compare)
		if !is || e.T.IsArray() || !isPlainConstant(compare.Right) {
			unsupported(location, "this CASE on a volatile value")
		}
		operand, labels, results = compare.Left, append(labels, compare.Right), append(results, when.Then)
	}
	position := b.callNamed("array_position", location, b.arrayOf(labels, location), operand)
	index := &plan.Coalesce{Args: []plan.Expr{position, integer(int64(len(results) + 1))}, T: pgtypes.Int4}
	return &plan.Subscript{Arg: b.arrayOf(append(results, e.Else), location), Bounds: []plan.Bounds{{Upper: index}}, T: e.T}
}

func isPlainConstant(e plan.Expr) bool {
	if cast, is := e.(*plan.Cast); is {
		e = cast.Arg
	}
	constant, is := e.(*plan.Const)
	return is && !constant.Value.IsNull()
}

// valueFunctions gives, for each keyword function, the function behind it and the type that it is cast to.
var valueFunctions = map[string]struct {
	proc   string
	result pgtypes.OID
}{
	"CURRENT_DATE": {"now", pgtypes.DateOID}, "CURRENT_TIME": {"now", pgtypes.TimeTZOID},
	"CURRENT_TIMESTAMP": {"now", pgtypes.TimestampTZOID}, "LOCALTIME": {"now", pgtypes.TimeOID},
	"LOCALTIMESTAMP": {"now", pgtypes.TimestampOID}, "CURRENT_ROLE": {"current_user", pgtypes.NameOID},
	"CURRENT_USER": {"current_user", pgtypes.NameOID}, "USER": {"current_user", pgtypes.NameOID},
	"SESSION_USER": {"session_user", pgtypes.NameOID}, "CURRENT_CATALOG": {"current_database", pgtypes.NameOID},
	"CURRENT_SCHEMA": {"current_schema", pgtypes.NameOID},
}

// valueFunction binds CURRENT_DATE and its kin. The keyword stands for the call with the cast around it.
func (b *binder) valueFunction(f *pg.SQLValueFunction) plan.Expr {
	keyword := valueKeyword(f)
	known := valueFunctions[keyword]
	call := b.callNamed(known.proc, f.Location)
	call.Keyword = keyword
	to := pgtypes.Of(known.result)
	if strings.HasSuffix(f.Op.String(), "_N") {
		to.Mod = min(f.Typmod, maxTimePrecision)
		call.Keyword = fmt.Sprintf("%s(%d)", keyword, to.Mod)
	}
	return b.coerce(call, to, pgsig.Assignment)
}
