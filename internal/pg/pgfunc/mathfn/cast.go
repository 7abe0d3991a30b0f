package mathfn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/decimal"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// A conversion casts one value, leaving the target's modifier to its caller.
type conversion func(env *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error)

func init() {
	pgfunc.RegisterCaster(caster)
	numbers := []string{"int2", "int4", "int8", "float4", "float8", "numeric"}
	for _, to := range numbers {
		registerCastFunctions(to, numbers...)
	}
	registerCastFunctions("bool", "int4")
	registerCastFunctions("int4", "bool", "char")
	registerCastFunctions("int8", "oid")
	registerCastFunctions("oid", "int8")
	registerCastFunctions("char", "int4", "text")
	registerCastFunctions("text", "bool", "char", "name", "bpchar")
	registerCastFunctions("name", "text", "bpchar", "varchar")
	registerCastFunctions("bpchar", "char", "name")
	registerCastFunctions("varchar", "name")
	registerCastFunctions("regclass", "text")
	registerAs("", applyModifier, "numeric(numeric,int4)", "bpchar(bpchar,int4,bool)", "varchar(varchar,int4,bool)")
}

// registerCastFunctions registers casts under the names by which they can be called, such as int4(numeric).
func registerCastFunctions(to string, sources ...string) {
	target, _ := pgtypes.BuiltinNamed(to)
	for _, from := range sources {
		if source, _ := pgtypes.BuiltinNamed(from); source != target {
			pgfunc.RegisterScalar(to+"("+from+")", castWith(conversionOf(pgtypes.Of(source.OID), pgtypes.Of(target.OID)), pgtypes.Of(target.OID), true))
		}
	}
}

func applyModifier(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.Fit(pgtypes.Type{OID: call.Result.OID, Mod: int32(args[1].Int())}, args[0], len(args) > 2 && args[2].Bool())
}

func caster(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	if _, listed := pgsig.FindCast(from.OID, to.OID); listed {
		if convert := conversionOf(from, to); convert != nil {
			return castWith(convert, to, explicit)
		}
	}
	return nil
}

func castWith(convert conversion, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		v, err := convert(call.Env, args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		return pgtypes.Fit(to, v, explicit)
	}
}

// conversionOf handles this package's share of the pairs in pg_cast, and returns nil for the rest.
func conversionOf(from, to pgtypes.Type) conversion {
	switch {
	case to.IsInteger():
		return toInteger(from, intWidth(to.Size()))
	case to.IsFloat():
		return toFloat(from, to)
	case to.OID == pgtypes.NumericOID:
		return toNumeric(from)
	case to.IsObjectID():
		return toObjectID(from, to)
	case to.OID == pgtypes.BoolOID && from.IsInteger():
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.BoolValue(v.Bool()) })
	case to.OID == pgtypes.CharOID:
		return toChar(from)
	case to.IsString():
		return toString(from, to)
	}
	return nil
}

func total(f func(pgtypes.Value) pgtypes.Value) conversion {
	return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) { return f(v), nil }
}

func toInteger(from pgtypes.Type, w intWidth) conversion {
	switch {
	case from.IsInteger() || from.OID == pgtypes.BoolOID:
		return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) { return w.checked(v.Int(), true) }
	case from.IsObjectID():
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.IntValue(w.wrap(v.Int())) })
	case from.OID == pgtypes.CharOID:
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.IntValue(int64(int8(v.Char()))) })
	case from.IsFloat():
		return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			f := math.RoundToEven(v.Float())
			return w.checked(int64(f), f >= -(1<<63) && f < 1<<63)
		}
	case from.OID == pgtypes.NumericOID:
		return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			d := v.Numeric()
			if !d.IsFinite() {
				return pgtypes.Null, pgerr.New(codes.FeatureNotSupported, "cannot convert %s to %s", nonFiniteName(d), w.typeName())
			}
			return w.checked(d.Int64())
		}
	}
	return nil
}

func toFloat(from, to pgtypes.Type) conversion {
	w := floatWidth(to.Size())
	switch {
	case from.IsInteger() && w == single:
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.FloatValue(float64(float32(v.Int()))) })
	case from.IsInteger():
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.FloatValue(float64(v.Int())) })
	case from.IsFloat():
		return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			f, err := w.checked(v.Float(), isInf(v.Float()), v.Float() == 0)
			return pgtypes.FloatValue(f), err
		}
	case from.OID == pgtypes.NumericOID:
		return func(env *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.Parse(env, to, v.Text())
		}
	}
	return nil
}

func toNumeric(from pgtypes.Type) conversion {
	switch {
	case from.IsInteger():
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.NumericValue(decimal.FromInt(v.Int())) })
	case from.IsFloat():
		bitSize := 8 * int(from.Size())
		return total(func(v pgtypes.Value) pgtypes.Value {
			return pgtypes.NumericValue(decimal.FromFloat(v.Float(), bitSize))
		})
	}
	return nil
}

func toObjectID(from, to pgtypes.Type) conversion {
	switch {
	case from.OID == pgtypes.Int8OID:
		return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			if uint64(v.Int()) > math.MaxUint32 {
				return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "OID out of range")
			}
			return v, nil
		}
	case from.IsInteger() || from.IsObjectID():
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.IntValue(int64(uint32(v.Int()))) })
	case from.IsString():
		return func(env *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.Parse(env, to, v.Text())
		}
	}
	return nil
}
