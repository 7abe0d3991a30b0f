package partial

import (
	"encoding/binary"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// AppendIdentity appends bytes that are the same for equal values of a type, and that no other value's begin with.
func AppendIdentity(dst []byte, t pgtypes.Type, v pgtypes.Value) []byte {
	if v.IsNull() {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	if v.Kind() == pgtypes.KindInt {
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int())^1<<63)
	}
	if t, _ = t.Uncollated(); t.OID == pgtypes.UUIDOID {
		return append(dst, v.Text()...)
	}
	return pgtypes.AppendKey(dst, pgtypes.Canonical, t, v)
}

// IsPlain reports whether a type's values are equal only if they are identical.
func IsPlain(t pgtypes.Type) bool {
	t, _ = t.Uncollated()
	switch t.OID {
	case pgtypes.TextOID, pgtypes.VarcharOID, pgtypes.NameOID, pgtypes.CharOID, pgtypes.UUIDOID, pgtypes.ByteaOID:
		return true
	case pgtypes.BpcharOID, pgtypes.NumericOID:
		return t.Mod != pgtypes.NoMod
	}
	return t.Kind() == pgtypes.KindInt || t.IsEnum()
}

// SpellingOf returns an expression that tells apart the ways in which e's values are spelled, or nil if each has one.
func SpellingOf(e plan.Expr) plan.Expr {
	e = plan.Uncollated(e)
	switch t := e.Type(); {
	case hasOneSpelling(e):
		return nil
	case t.OID == pgtypes.NumericOID:
		return &plan.Call{Proc: pgsig.BySignature("scale(numeric)"), Args: []plan.Expr{e}, T: pgtypes.Int4}
	case t.OID == pgtypes.BpcharOID: // As text it would lose its spaces.
		return &plan.Call{Proc: pgsig.BySignature("octet_length(bpchar)"), Args: []plan.Expr{e}, T: pgtypes.Int4}
	}
	return &plan.Cast{Arg: e, T: pgtypes.Text, Explicit: true}
}

// keepingScale are the functions whose results all have one scale if their arguments' do.
var keepingScale = []string{"numeric_add", "numeric_sub", "numeric_mul", "numeric_uminus", "abs"}

// hasOneSpelling also promises that all finite values of a numeric have one scale.
func hasOneSpelling(e plan.Expr) bool {
	if IsPlain(e.Type()) {
		return true
	}
	isNumeric := e.Type().OID == pgtypes.NumericOID
	switch e := e.(type) {
	case *plan.Const:
		return true
	case *plan.Cast:
		return isNumeric && (e.Arg.Type().IsInteger() || e.Arg.Type().OID == pgtypes.NumericOID && hasOneSpelling(e.Arg))
	case *plan.Case:
		otherwise, isConstant := e.Else.(*plan.Const)
		return len(e.Whens) == 1 && isConstant && otherwise.Value.IsNull() && hasOneSpelling(e.Whens[0].Then)
	case *plan.Call:
		switch name := e.Proc.Name; name {
		case "extract", "date_part":
			field, isConstant := e.Args[0].(*plan.Const)
			return isConstant && slices.Contains(wholeFields, field.Value.Text())
		case "round", "trunc", "floor", "ceil", "ceiling":
			_, isConstant := e.Args[len(e.Args)-1].(*plan.Const)
			return isNumeric && (len(e.Args) == 1 || isConstant)
		default:
			return isNumeric && slices.Contains(keepingScale, name) && !slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return !hasOneSpelling(arg) })
		}
	}
	return false
}

var wholeFields = []string{"year", "isoyear", "quarter", "month", "week", "day", "dow", "isodow", "doy", "hour", "minute"}
