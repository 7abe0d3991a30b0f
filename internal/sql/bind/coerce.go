package bind

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

func isUnknown(e plan.Expr) bool { return e.Type().OID == pgtypes.UnknownOID }

// isLiteral reports whether e is a constant, under any COLLATE.
func isLiteral(e plan.Expr) bool {
	if collate, is := e.(*plan.Collate); is {
		return isLiteral(collate.Arg)
	}
	_, is := e.(*plan.Const)
	return is
}

func isStringCategory(t pgtypes.Type) bool {
	category, _ := t.Category()
	return category == pgtypes.CategoryString
}

// canCoerce reports whether Postgres allows the cast in that context.
func canCoerce(from, to pgtypes.Type, context pgsig.CastContext) bool {
	if from.Standard() == to.Standard() || from.OID == pgtypes.UnknownOID {
		return true
	}
	if cast, listed := pgsig.FindCast(from.Standard(), to.Standard()); listed {
		return cast.Context <= context
	}
	if toElem, isArray := to.Elem(); isArray && to.OID != pgtypes.OidVectorOID && to.OID != pgtypes.Int2VectorOID {
		if fromElem, isArray := from.Elem(); isArray {
			return canCoerce(fromElem, toElem, context)
		}
	}
	return context >= pgsig.Assignment && isStringCategory(to) || context == pgsig.Explicit && isStringCategory(from)
}

// castReadsSettings reports whether a cast's result depends on the time zone or the date style.
func castReadsSettings(from, to pgtypes.Type) bool {
	zoned := func(t pgtypes.Type) bool { return t.OID == pgtypes.TimestampTZOID }
	return from.OID != to.OID && (zoned(from) || zoned(to) || isTemporal(from) && isStringCategory(to) || isStringCategory(from) && isTemporal(to))
}

func isTemporal(t pgtypes.Type) bool {
	category, _ := t.Scalar().Category()
	return category == 'D'
}

// coerce casts e, which canCoerce has allowed. Only an explicit cast drops a modifier.
func (b *binder) coerce(e plan.Expr, to pgtypes.Type, context pgsig.CastContext) plan.Expr {
	checked := isChecked(e, to)
	if isUnknown(e) {
		e = b.typeUnknown(e, to)
	}
	from, explicit := e.Type(), context == pgsig.Explicit
	sameDomain := from.Domain == nil && to.Domain == nil || from.Listed() == to.Listed()
	if parent := b.asParentRow(e, to); parent != nil {
		return parent
	} else if pgfunc.ConvertsRow(from, to) {
		b.checkRowCast(e, to, context)
		if row, is := e.(*plan.Row); is && b.Catalog.CompositeOf(to) != nil {
			return b.coerce(b.rowAs(row, to.Base(), context), to, context)
		}
	} else if checked && sameDomain && from.OID == to.OID && from.IsOpaque() == to.IsOpaque() && (from.Mod == to.Mod || to.Mod == pgtypes.NoMod && !explicit) {
		return e
	}
	if from.IsOpaque() || to.IsOpaque() {
		unsupported(b.locate(e), "a cast from or to %s, which is only stored,", opaqueIn(from, to))
	} else if pgfunc.CastFor(from, to, explicit) == nil || !b.supports(to) || pgtypes.Inner(from) || pgtypes.Inner(to) {
		unsupported(b.locate(e), "the cast from %s to %s", from, to)
	}
	if collate, is := e.(*plan.Collate); is && (to.IsString() || to.IsCitext()) {
		return &plan.Collate{Arg: b.coerce(collate.Arg, to, context), Name: collate.Name}
	}
	cast := &plan.Cast{Arg: e, T: to, Explicit: explicit}
	if !checked {
		cast.Domains = b.domainsIn(to)
	}
	if location, known := b.where[e]; known {
		b.where[cast] = location
	}
	return cast
}

// clockWords in a date or time literal make its value depend on when it is read.
var clockWords = []string{"now", "today", "tomorrow", "yesterday"}

// typeUnknown gives an untyped literal or parameter its type. The modifier is left to a cast.
func (b *binder) typeUnknown(e plan.Expr, to pgtypes.Type) plan.Expr {
	if pgtypes.OwnOnly(to) && !b.supports(to) {
		unsupported(b.locate(e), "type %s", to)
	}
	declared := to.Declared()
	if to = to.Base(); to.OID != pgtypes.IntervalOID { // An interval's modifier decides what a bare number means.
		to = to.Bare()
	}
	if collate, is := e.(*plan.Collate); is {
		if e = b.typeUnknown(collate.Arg, to); !isCollatable(to) {
			return e
		}
		return &plan.Collate{Arg: e, Name: collate.Name}
	}
	if param, is := e.(*plan.Param); is {
		param.T = declared
		return param
	}
	literal := e.(*plan.Const)
	if literal.Value.IsNull() {
		return &plan.Const{T: to}
	}
	if to.IsOpaque() || to.Listed() == pgtypes.RecordOID {
		unsupported(b.locate(e), "a literal of type %s", to)
	}
	if to.Scalar().OID == pgtypes.TidOID {
		unsupported(b.locate(e), "a literal of type %s", to)
	}
	text := literal.Value.Text()
	v, err := pgtypes.Parse(b.Env, to, text)
	if err != nil {
		fail(pgerr.From(err).At(b.locate(e)))
	}
	if isTemporal(to) && slices.ContainsFunc(clockWords, func(word string) bool { return strings.Contains(strings.ToLower(text), word) }) {
		b.out.ReadsClock = true
	}
	return &plan.Const{Value: v, T: to}
}

// resolved makes an untyped literal or parameter text.
func (b *binder) resolved(e plan.Expr) plan.Expr {
	if isUnknown(e) {
		return b.typeUnknown(e, pgtypes.Text)
	}
	return e
}

// argumentOf casts the argument of a construct, such as WHERE or LIMIT, to the type that it takes.
func (b *binder) argumentOf(e plan.Expr, t pgtypes.Type, construct string) plan.Expr {
	if !canCoerce(e.Type(), t, pgsig.Assignment) {
		failAt(b.locate(e), codes.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, t, e.Type())
	}
	return b.coerce(e, t, pgsig.Assignment)
}

func (b *binder) condition(e plan.Expr, construct string) plan.Expr {
	return b.argumentOf(e, pgtypes.Bool, construct)
}

// pickCommonType applies the rule of UNION and CASE. If categories clash, it also returns the offender's position.
func pickCommonType(types []pgtypes.Type) (common pgtypes.Type, clash int) {
	common = pgtypes.Unknown
	for i, t := range types {
		category, _ := t.Category()
		commonCategory, preferred := common.Category()
		switch {
		case t.OID == pgtypes.UnknownOID || t.OID == common.OID:
		case common.OID == pgtypes.UnknownOID:
			common = t
		case category != commonCategory:
			return common, i
		case !preferred && canCoerce(common, t, pgsig.Implicit) && !canCoerce(t, common, pgsig.Implicit):
			common = t
		}
	}
	if common.OID == pgtypes.UnknownOID {
		return pgtypes.Text, -1
	}
	if slices.ContainsFunc(types, func(t pgtypes.Type) bool { return t.Listed() != common.Listed() }) {
		common.Domain = nil
		return common.Bare(), -1
	}
	return common.Declared(), -1
}

func typesOf(exprs []plan.Expr) []pgtypes.Type {
	types := make([]pgtypes.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type()
	}
	return types
}

func (b *binder) commonType(exprs []plan.Expr, construct string) pgtypes.Type {
	common, clash := pickCommonType(typesOf(exprs))
	if clash >= 0 {
		failAt(b.locate(exprs[clash]), codes.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, common, exprs[clash].Type())
	}
	return common
}

// withCommonMod gives t the modifier that all the expressions share, if they do.
func withCommonMod(t pgtypes.Type, exprs []plan.Expr) pgtypes.Type {
	first := exprs[0].Type()
	if !slices.ContainsFunc(exprs, func(e plan.Expr) bool { return e.Type().OID != t.OID || e.Type().Mod != first.Mod }) {
		t.Mod = first.Mod
	}
	return t
}

// convert casts one member of a construct to the members' common type.
func (b *binder) convert(e plan.Expr, t pgtypes.Type, construct string) plan.Expr {
	if !canCoerce(e.Type(), t, pgsig.Implicit) {
		failAt(b.locate(e), codes.CannotCoerce, "%s could not convert type %s to %s", construct, e.Type(), t)
	}
	if e = b.coerce(e, t.Declared(), pgsig.Implicit); !sameFields(e.Type(), t) {
		unsupported(b.locate(e), "%s of rows whose fields differ in type", construct)
	}
	return e
}

// sameFields reports whether two types of one OID agree in their fields, if they are records.
func sameFields(a, b pgtypes.Type) bool {
	if a.Def == nil || b.Def == nil {
		return a.Def == b.Def
	}
	return slices.EqualFunc(a.Def.Fields, b.Def.Fields, func(x, y pgtypes.Field) bool {
		return x.Type.OID == y.Type.OID && sameFields(x.Type, y.Type)
	})
}

// unify casts the expressions, in place, to their common type, and returns it.
func (b *binder) unify(exprs []plan.Expr, construct string) pgtypes.Type {
	t := b.commonType(exprs, construct)
	for i, e := range exprs {
		exprs[i] = b.convert(e, t, construct)
	}
	return withCommonMod(t, exprs)
}

// relocated points an error that arose in a stored definition at the place that used the definition.
func relocated(err error, location int32) error {
	moved := *pgerr.From(err)
	moved.Offset = 0
	return moved.At(location)
}
