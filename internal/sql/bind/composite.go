package bind

import (
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/parse"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// array binds ARRAY[...]. A cast written around it, if to is set, types its elements directly.
func (b *binder) array(s *scope, node *pg.A_ArrayExpr, to pgtypes.Type) plan.Expr {
	elems := make([]plan.Expr, len(node.Elements))
	for i, element := range node.Elements {
		if inner := element.GetAArrayExpr(); inner != nil {
			elems[i] = b.array(s, inner, to)
		} else {
			elems[i] = b.expr(s, element)
		}
	}
	if to.OID == 0 {
		return b.arrayOf(elems, node.Location)
	}
	member := to
	if !slices.ContainsFunc(typesOf(elems), pgtypes.Type.IsArray) {
		member, _ = to.Elem()
	}
	for i, elem := range elems {
		elems[i] = b.castExplicitly(elem, member, node.Location)
	}
	return &plan.Array{Elems: elems, T: to}
}

func (b *binder) arrayOf(elems []plan.Expr, location int32) plan.Expr {
	if len(elems) == 0 {
		fail(pgerr.New(codes.IndeterminateDatatype, "cannot determine type of empty array").
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[].").At(location))
	}
	t := arrayTypeFor(b.unify(elems, "ARRAY"), location)
	return &plan.Array{Elems: elems, T: t}
}

// arrayTypeFor returns the type that collects values of t; arrays collect into one more dimension of their own type.
func arrayTypeFor(t pgtypes.Type, location int32) pgtypes.Type {
	if t.OID == pgtypes.Int2VectorOID || t.OID == pgtypes.OidVectorOID || t.IsDomain() && t.IsArray() {
		unsupported(location, "an array of %s", t)
	}
	if t.IsArray() {
		return t
	}
	array, exists := t.Array()
	if !exists {
		failAt(location, codes.UndefinedObject, "could not find array type for data type %s", t)
	}
	return array
}

func (b *binder) row(s *scope, node *pg.RowExpr) plan.Expr {
	var fields []namedExpr
	var untyped []int
	for _, arg := range node.Args {
		columns, expanded := b.expandStar(s, arg)
		if !expanded {
			columns = []namedExpr{{expr: b.expr(s, arg)}}
		}
		for _, column := range columns {
			// A parameter stays open, for a comparison of rows to type it.
			if isLiteral(column.expr) && isUnknown(column.expr) {
				column.expr, untyped = b.resolved(column.expr), append(untyped, len(fields))
			}
			fields = append(fields, namedExpr{name: fmt.Sprintf("f%d", len(fields)+1), expr: column.expr})
		}
	}
	row := b.noteRow(rowOf(fields))
	for _, at := range untyped {
		row.T.Def.Fields[at].Untyped = true
	}
	return row
}

// fieldsOf takes a record of known shape apart.
func fieldsOf(record plan.Expr) []namedExpr {
	fields := make([]namedExpr, len(record.Type().Def.Fields))
	for i, field := range record.Type().Def.Fields {
		fields[i] = namedExpr{name: field.Name, expr: &plan.Field{Arg: record, Index: i}}
		if row, is := record.(*plan.Row); is {
			fields[i].expr = row.Fields[i]
		}
	}
	return fields
}

// namedFields is fieldsOf under the names by which the query selects them.
func (b *binder) namedFields(record plan.Expr) []namedExpr {
	if columns, isWholeRow := b.wholeRows[record]; isWholeRow {
		return columns
	}
	return fieldsOf(record)
}

// expandStar expands *, t.* and (record).*, and reports whether node is one of them.
func (b *binder) expandStar(s *scope, node *pg.Node) ([]namedExpr, bool) {
	path := node.GetAIndirection().GetIndirection()
	if len(path) == 0 || path[len(path)-1].GetAStar() == nil {
		columns, isStar := b.star(s, node.GetColumnRef())
		if _, isVariable := b.variable(node.GetColumnRef()); isStar && !isVariable {
			b.noteNames(s, node.GetColumnRef(), columns...)
		}
		return columns, isStar
	}
	record := b.indirection(s, b.expr(s, node.GetAIndirection().Arg), path[:len(path)-1])
	if t := record.Type(); t.OID != pgtypes.RecordOID || t.Def == nil {
		failAt(b.locate(record), codes.WrongObjectType, "type %s is not composite", t)
	}
	return b.namedFields(record), true
}

// indirection applies field names and subscripts to a value.
func (b *binder) indirection(s *scope, e plan.Expr, path []*pg.Node) plan.Expr {
	for len(path) > 0 {
		brackets := slices.IndexFunc(path, func(step *pg.Node) bool { return step.GetAIndices() == nil })
		switch {
		case brackets < 0:
			return b.subscript(s, e, path)
		case brackets > 0:
			e, path = b.subscript(s, e, path[:brackets]), path[brackets:]
		case path[0].GetAStar() != nil:
			unsupported(b.locate(e), `row expansion via "*" here`)
		default:
			e, path = b.field(e, parse.Names(path[:1])[0]), path[1:]
		}
	}
	return e
}

func (b *binder) field(record plan.Expr, name string) plan.Expr {
	if t := record.Type(); t.OID != pgtypes.RecordOID || t.Def == nil {
		failAt(b.locate(record), codes.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", name, t)
	}
	for _, field := range b.namedFields(record) {
		if field.name == name {
			return field.expr
		}
	}
	failAt(b.locate(record), codes.UndefinedColumn, `could not identify column "%s" in record data type`, name)
	return nil
}

func (b *binder) subscript(s *scope, e plan.Expr, brackets []*pg.Node) plan.Expr {
	if e.Type().OID == pgtypes.JSONBOID {
		return b.callNamed("jsonb_extract_path", b.locate(e), append([]plan.Expr{e}, b.jsonPath(s, brackets)...)...)
	}
	first := brackets[0].GetAIndices()
	if e.Type().Standard() == pgtypes.HstoreOID && len(brackets) == 1 && !first.IsSlice {
		return b.hstoreMember(e, b.expr(s, first.Uidx))
	}
	if zero := first.Uidx.GetAConst().GetIval(); e.Type().OID == pgtypes.NameOID && len(brackets) == 1 && !first.IsSlice && zero != nil && zero.Ival == 0 {
		// A name is an array of bytes counted from zero, and a cast to "char" keeps the first.
		return b.castExplicitly(b.castExplicitly(e, pgtypes.Text, -1), pgtypes.Of(pgtypes.CharOID), -1)
	}
	elem, isArray := e.Type().Elem()
	if !isArray {
		if e.Type().OID == pgtypes.NameOID || e.Type().OID == pgtypes.PointOID || e.Type().IsOpaque() {
			unsupported(b.locate(e), "subscripting type %s", e.Type())
		}
		failAt(b.locate(e), codes.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", e.Type())
	}
	if len(brackets) > pgtypes.MaxArrayDims {
		fail(pgtypes.TooManyDims(len(brackets)))
	}
	result := &plan.Subscript{Arg: e, T: elem}
	if result.Slice = slices.ContainsFunc(brackets, func(n *pg.Node) bool { return n.GetAIndices().IsSlice }); result.Slice {
		result.T, _ = elem.Array()
	}
	for _, node := range brackets {
		indices := node.GetAIndices()
		bounds := plan.Bounds{Lower: b.arrayIndex(s, indices.Lidx), Upper: b.arrayIndex(s, indices.Uidx)}
		if result.Slice && !indices.IsSlice {
			bounds.Lower = integer(1)
		}
		result.Bounds = append(result.Bounds, bounds)
	}
	return result
}

func (b *binder) arrayIndex(s *scope, node *pg.Node) plan.Expr {
	if node == nil {
		return nil
	}
	e := b.expr(s, node)
	if !canCoerce(e.Type(), pgtypes.Int4, pgsig.Assignment) {
		failAt(b.locate(e), codes.DatatypeMismatch, "array subscript must have type integer")
	}
	return b.coerce(e, pgtypes.Int4, pgsig.Assignment)
}

// jsonPath turns the subscripts of a jsonb value into the steps of a path.
func (b *binder) jsonPath(s *scope, brackets []*pg.Node) (steps []plan.Expr) {
	for _, node := range brackets {
		if node.GetAIndices().IsSlice {
			failAt(-1, codes.DatatypeMismatch, "jsonb subscript does not support slices")
		}
		step := b.expr(s, node.GetAIndices().Uidx)
		if !canCoerce(step.Type(), pgtypes.Text, pgsig.Implicit) && !canCoerce(step.Type(), pgtypes.Int4, pgsig.Implicit) {
			failAt(b.locate(step), codes.DatatypeMismatch, "subscript type %s is not supported", step.Type())
		}
		steps = append(steps, b.coerce(step, pgtypes.Text, pgsig.Assignment))
	}
	return steps
}

func notATable(composite *catalog.Relation, location int32) error {
	return pgerr.New(codes.WrongObjectType, `"%s" is a composite type`, composite.Name).At(location)
}

// rowAs casts the fields of a row constructor one by one, so that its literals and parameters take their types.
func (b *binder) rowAs(row *plan.Row, to pgtypes.Type, context pgsig.CastContext) *plan.Row {
	typed := &plan.Row{T: to}
	for i, field := range row.Fields {
		if literal, is := field.(*plan.Const); is && row.T.Def.Fields[i].Untyped {
			field = &plan.Const{Value: literal.Value, T: pgtypes.Unknown}
		}
		typed.Fields = append(typed.Fields, b.coerce(field, to.Def.Fields[i].Type, context))
	}
	return typed
}
