package bind

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// assignPart binds SET a[i].f = value as an expression for the whole of a after the change.
func (b *binder) assignPart(s *scope, whole plan.Expr, target *pg.ResTarget, value plan.Expr) plan.Expr {
	if whole == nil || value == nil {
		unsupported(target.Location, `DEFAULT for a part of column "%s"`, target.Name)
	}
	return b.withPart(s, whole, target, target.Indirection, value)
}

func (b *binder) withPart(s *scope, whole plan.Expr, target *pg.ResTarget, path []*pg.Node, value plan.Expr) plan.Expr {
	t := whole.Type()
	if len(path) == 0 {
		return b.assign(value, &catalog.Column{Name: target.Name, Type: t})
	}
	brackets := slices.IndexFunc(path, func(step *pg.Node) bool { return step.GetAIndices() == nil })
	if brackets < 0 {
		brackets = len(path)
	}
	var changed plan.Expr
	switch steps, rest := path[:brackets], path[brackets:]; {
	case brackets == 0:
		changed = b.withField(s, whole, target, path, value)
	case slices.ContainsFunc(steps, func(step *pg.Node) bool { return step.GetAIndices().IsSlice }):
		if len(rest) > 0 || !t.Base().IsArray() {
			b.subscript(s, whole, steps)
			unsupported(target.Location, `this assignment to a slice of column "%s"`, target.Name)
		}
		changed = b.withSlice(s, whole, target.Name, steps, value)
	case t.OID == pgtypes.JSONBOID && len(rest) == 0:
		changed = b.withMember(s, whole, steps, b.assign(value, &catalog.Column{Name: target.Name, Type: pgtypes.JSONB}))
	case t.Standard() == pgtypes.HstoreOID && len(path) == 1:
		key := b.argumentOf(b.expr(s, steps[0].GetAIndices().Uidx), pgtypes.Text, "an hstore subscript")
		changed = &plan.Call{Proc: setPair, Args: []plan.Expr{whole, key, b.assign(value, &catalog.Column{Name: target.Name, Type: pgtypes.Text})}, T: t.Base()}
	default:
		old, isElement := b.subscript(s, whole, steps).(*plan.Subscript)
		if !isElement || len(rest) > 0 && plan.IsVolatile(old) {
			unsupported(target.Location, `this assignment to a part of column "%s"`, target.Name)
		}
		args := []plan.Expr{whole, b.withPart(s, old, target, rest, value)}
		for _, bounds := range old.Bounds {
			args = append(args, bounds.Upper)
		}
		changed = &plan.Call{Proc: setElement, Args: args, T: t.Base()}
	}
	return b.coerce(changed, t, pgsig.Assignment)
}

// withField takes a path that starts with a field's name.
func (b *binder) withField(s *scope, whole plan.Expr, target *pg.ResTarget, path []*pg.Node, value plan.Expr) plan.Expr {
	t, name := whole.Type().Base(), path[0].GetString_().GetSval()
	if !t.IsRow() {
		failAt(target.Location, codes.DatatypeMismatch, `cannot assign to field "%s" of column "%s" because its type %s is not a composite type`, name, target.Name, t)
	}
	at := slices.IndexFunc(t.Def.Fields, func(field pgtypes.Field) bool { return field.Name == name })
	if at < 0 {
		failAt(target.Location, codes.UndefinedColumn, `cannot assign to field "%s" of column "%s" because there is no such column in data type %s`, name, target.Name, t)
	}
	row := &plan.Row{T: t}
	for _, field := range fieldsOf(whole) {
		row.Fields = append(row.Fields, field.expr)
	}
	row.Fields[at] = b.withPart(s, row.Fields[at], target, path[1:], value)
	return row
}

func (b *binder) withMember(s *scope, doc plan.Expr, steps []*pg.Node, member plan.Expr) plan.Expr {
	path, empty := b.jsonPath(s, steps), "{}"
	if cast, is := path[0].(*plan.Cast); is && cast.Arg.Type().IsInteger() {
		empty = "[]"
	}
	args := []plan.Expr{doc, &plan.Const{Value: pgtypes.TextValue(empty), T: pgtypes.JSONB}, member}
	return &plan.Call{Proc: setMember, Args: append(args, path...), T: pgtypes.JSONB}
}
