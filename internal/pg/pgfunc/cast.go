package pgfunc

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// CastFor returns the conversion of one argument from one type to another, or nil if none is written.
// Whether Postgres allows that cast in its context is the binder's concern.
func CastFor(from, to pgtypes.Type, explicit bool) Scalar {
	if !pgtypes.Supported(from) || !pgtypes.Supported(to) {
		return nil
	}
	if ConvertsRow(from, to) {
		return rowCast(from, to, explicit)
	}
	fit := func(_ *Call, args []pgtypes.Value) (pgtypes.Value, error) { return pgtypes.Fit(to, args[0], explicit) }
	_, fromCollated := from.Uncollated()
	if _, toCollated := to.Uncollated(); from.OID == to.OID || fromCollated || toCollated {
		return fit
	}
	for _, caster := range casters {
		if f := caster(from, to, explicit); f != nil {
			return strict(f)
		}
	}
	cast, listed := pgsig.FindCast(from.Standard(), to.Standard())
	switch {
	case listed && cast.Binary && from.IsString() && to.IsString():
		return fit
	case !listed && (from.IsString() || to.IsString() || from.IsCitext() || to.IsCitext() || from.OID == pgtypes.UnknownOID):
		return strict(throughText(from, to, explicit))
	}
	return nil
}

// throughText converts by one type's output function and the other's input function.
func throughText(from, to pgtypes.Type, explicit bool) Scalar {
	return func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
		text := pgtypes.Format(call.Env, from, args[0])
		v, err := pgtypes.Parse(call.Env, to.Bare(), text)
		if err != nil {
			return pgtypes.Null, err
		}
		return pgtypes.Fit(to, v, explicit)
	}
}

// ConvertsRow reports whether a cast makes a record of known shape into a row of another relation.
func ConvertsRow(from, to pgtypes.Type) bool {
	from, to = from.Base(), to.Base()
	return from.OID == pgtypes.RecordOID && from.Def != nil && to.OID == pgtypes.RecordOID && to.Listed() != pgtypes.RecordOID && to.Listed() != from.Listed()
}

func rowCast(from, to pgtypes.Type, explicit bool) Scalar {
	if len(from.Def.Fields) != len(to.Def.Fields) {
		return nil
	}
	casts := make([]Scalar, len(to.Def.Fields))
	for i, field := range to.Def.Fields {
		if casts[i] = CastFor(from.Def.Fields[i].Type, field.Type, explicit); casts[i] == nil {
			return nil
		}
	}
	return strict(func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
		fields, err := pgtypes.UnpackRecord(from, args[0])
		for i := 0; err == nil && i < len(fields); i++ {
			part := *call
			part.Args, part.Result = []pgtypes.Type{from.Def.Fields[i].Type}, to.Def.Fields[i].Type
			fields[i], err = casts[i](&part, fields[i:i+1])
		}
		if err != nil {
			return pgtypes.Null, err
		}
		return pgtypes.RecordValue(to, fields), nil
	})
}
