package jsonfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (f flavor) registerBuilders() {
	pgfunc.RegisterScalar(f.spell("to_$(anyelement)"), f.convert)
	for _, args := range []string{"()", "(any)"} {
		pgfunc.RegisterScalar(f.spell("$_build_array"+args), f.buildArray)
		pgfunc.RegisterScalar(f.spell("$_build_object"+args), f.buildObject)
	}
	pgfunc.RegisterScalar(f.spell("$_object(_text)"), f.objectFromPairs)
	pgfunc.RegisterScalar(f.spell("$_object(_text,_text)"), f.objectFromArrays)
	if f == json {
		for _, signature := range []string{
			"array_to_json(anyarray)", "array_to_json(anyarray,bool)", "row_to_json(record)", "row_to_json(record,bool)",
		} {
			pgfunc.RegisterScalar(signature, f.convert)
		}
	}
}

// convert takes a value and, optionally, whether to put its outermost items on lines of their own.
func (f flavor) convert(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	e, comma := encoder{env: call.Env}, plainComma
	if len(args) > 1 && args[1].Bool() {
		comma = prettyComma
	}
	e.value(call.Args[0], args[0], comma)
	return e.result(f)
}

func (f flavor) buildArray(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	e := encoder{env: call.Env}
	e.write("[")
	for i, arg := range args {
		if i > 0 {
			e.write(", ")
		}
		e.value(call.Args[i], arg, plainComma)
	}
	e.write("]")
	return e.result(f)
}

// member writes a key and its value.
func (e *encoder) member(types []pgtypes.Type, pair []pgtypes.Value) {
	e.key(types[0], pair[0])
	e.write(" : ")
	e.value(types[1], pair[1], plainComma)
}

func (f flavor) buildObject(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if len(args)%2 != 0 {
		return pgtypes.Null, invalid("argument list must have even number of elements").
			WithHint("The arguments of %s_build_object() must consist of alternating keys and values.", f)
	}
	e := encoder{env: call.Env}
	e.write("{")
	for i := 0; i < len(args) && e.err == nil; i += 2 {
		switch {
		case args[i].IsNull() && f == jsonb:
			return pgtypes.Null, invalid("argument %d: key must not be null", i+1)
		case args[i].IsNull() && call.Env.Version() >= 16:
			return pgtypes.Null, errNullKey()
		case args[i].IsNull():
			return pgtypes.Null, invalid("argument %d cannot be null", i+1).WithHint("Object keys should be text.")
		case i > 0:
			e.write(", ")
		}
		e.member(call.Args[i:], args[i:])
	}
	e.write("}")
	return e.result(f)
}

func (f flavor) objectFromPairs(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	pairs, err := pgtypes.UnpackArray(textArray, args[0])
	switch {
	case err != nil:
		return pgtypes.Null, err
	case len(pairs.Dims) > 2:
		return pgtypes.Null, wrongSubscripts()
	case len(pairs.Dims) == 2 && pairs.Dims[1].Length != 2:
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "array must have two columns")
	case len(pairs.Elems)%2 != 0:
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "array must have even number of elements")
	}
	return f.textObject(call.Env, pairs.Elems)
}

func (f flavor) objectFromArrays(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	keys, err := pgtypes.UnpackArray(textArray, args[0])
	if err != nil {
		return pgtypes.Null, err
	}
	values, err := pgtypes.UnpackArray(textArray, args[1])
	switch {
	case err != nil:
		return pgtypes.Null, err
	case len(keys.Dims) > 1 || len(keys.Dims) != len(values.Dims):
		return pgtypes.Null, wrongSubscripts()
	case len(keys.Elems) != len(values.Elems):
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "mismatched array dimensions")
	}
	var pairs []pgtypes.Value
	for i, key := range keys.Elems {
		pairs = append(pairs, key, values.Elems[i])
	}
	return f.textObject(call.Env, pairs)
}

func (f flavor) textObject(env *pgtypes.Env, pairs []pgtypes.Value) (pgtypes.Value, error) {
	e := encoder{env: env}
	e.write("{")
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].IsNull() {
			return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "null value not allowed for object key")
		}
		if i > 0 {
			e.write(", ")
		}
		e.member([]pgtypes.Type{pgtypes.Text, pgtypes.Text}, pairs[i:])
	}
	e.write("}")
	return e.result(f)
}
