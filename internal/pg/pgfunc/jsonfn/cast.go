package jsonfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	switch {
	case isJSON(from) && isJSON(to):
		return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.Parse(call.Env, to, args[0].Text())
		}
	case from.OID != pgtypes.JSONBOID:
		return nil
	case to.OID == pgtypes.BoolOID:
		return castScalar(jsonval.Boolean, to, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.BoolValue(args[0].Text() == "true"), nil
		})
	case to.IsInteger() || to.IsFloat() || to.OID == pgtypes.NumericOID:
		// A jsonb number is already a numeric's text.
		if fromNumeric := pgfunc.CastFor(pgtypes.Numeric, to, explicit); fromNumeric != nil {
			return castScalar(jsonval.Number, to, fromNumeric)
		}
	}
	return nil
}

func castScalar(wanted jsonval.Kind, to pgtypes.Type, convert pgfunc.Scalar) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		switch kind := docOf(args[0]).Kind(); {
		case kind == wanted:
			return convert(call, args)
		case kind == jsonval.Null && call.Env.Version() >= 18:
			return pgtypes.Null, nil
		case kind == jsonval.Number:
			return pgtypes.Null, invalid("cannot cast jsonb numeric to type %s", to)
		default:
			return pgtypes.Null, invalid("cannot cast jsonb %s to type %s", kind, to)
		}
	}
}
