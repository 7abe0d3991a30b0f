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
