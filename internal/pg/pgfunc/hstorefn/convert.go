package hstorefn

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterScalar("hstore.hstore(text,text)", fromPair)
	pgfunc.RegisterScalar("hstore.tconvert(text,text)", fromPair)
	pgfunc.RegisterScalar("hstore.hstore(_text)", fromArray)
	pgfunc.RegisterScalar("hstore.hstore(_text,_text)", fromArrays)
	for name, to := range map[string]pgtypes.Type{"json": pgtypes.JSON, "jsonb": pgtypes.JSONB} {
		pgfunc.RegisterScalar("hstore.hstore_to_"+name+"(hstore)", toJSON(to, false))
		pgfunc.RegisterScalar("hstore.hstore_to_"+name+"_loose(hstore)", toJSON(to, true))
	}
	pgfunc.RegisterCaster(func(from, to pgtypes.Type, _ bool) pgfunc.Scalar {
		switch {
		case from.Standard() == pgtypes.HstoreOID && (to.OID == pgtypes.JSONOID || to.OID == pgtypes.JSONBOID):
			return toJSON(to, false)
		case from.OID == textArray.OID && to.Standard() == pgtypes.HstoreOID:
			return fromArray
		}
		return nil
	})
}

func fromPair(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	return fromList(args)
}

// fromList takes keys and values in turn.
func fromList(list []pgtypes.Value) (pgtypes.Value, error) {
	var pairs []pgtypes.Pair
	for pair := range slices.Chunk(list, 2) {
		if pair[0].IsNull() {
			return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "null value not allowed for hstore key")
		}
		pairs = append(pairs, pgtypes.Pair{Key: pair[0].Text(), Value: pair[1]})
	}
	return pack(pairs)
}

func wrongShape(message string) (pgtypes.Value, error) {
	return pgtypes.Null, pgerr.New(codes.ArraySubscript, "%s", message)
}

func fromArray(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	switch a, err := pgtypes.UnpackArray(textArray, args[0]); {
	case err != nil:
		return pgtypes.Null, err
	case len(a.Dims) > 2:
		return wrongShape("wrong number of array subscripts")
	case len(a.Dims) == 2 && a.Dims[1].Length != 2:
		return wrongShape("array must have two columns")
	case len(a.Elems)%2 != 0:
		return wrongShape("array must have even number of elements")
	default:
		return fromList(a.Elems)
	}
}

func fromArrays(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	keys, keysErr := pgtypes.UnpackArray(textArray, args[0])
	values, valuesErr := pgtypes.UnpackArray(textArray, args[1])
	switch err := cmp.Or(keysErr, valuesErr); {
	case err != nil || args[0].IsNull():
		return pgtypes.Null, err
	case len(keys.Dims) > 1 || len(values.Dims) > 1:
		return wrongShape("wrong number of array subscripts")
	case args[1].IsNull():
		values.Elems = make([]pgtypes.Value, len(keys.Elems))
	case !slices.Equal(keys.Dims, values.Dims):
		return wrongShape("arrays must have same bounds")
	}
	var list []pgtypes.Value
	for i, key := range keys.Elems {
		list = append(list, key, values.Elems[i])
	}
	return fromList(list)
}

// toJSON makes an object of strings. If loose, values that look like numbers or booleans become those.
func toJSON(to pgtypes.Type, loose bool) pgfunc.Scalar {
	booleans := map[string]string{"t": "true", "f": "false"}
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		h, err := pgtypes.UnpackHstore(args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		object := []byte("{")
		for i, pair := range h {
			if i > 0 {
				object = append(object, ", "...)
			}
			object = append(jsonval.AppendString(object, pair.Key), ": "...)
			switch text := pair.Value.Text(); {
			case pair.Value.IsNull():
				object = append(object, "null"...)
			case loose && (booleans[text] != "" || jsonval.IsNumber(text)):
				object = append(object, cmp.Or(booleans[text], text)...)
			default:
				object = jsonval.AppendString(object, text)
			}
		}
		return pgtypes.Parse(pgtypes.Canonical, to, string(object)+"}")
	}
}
