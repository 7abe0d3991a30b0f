package jsonfn

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (f flavor) registerPopulators() {
	populateArgs := "(anyelement,jsonb)"
	if f == json {
		populateArgs = "(anyelement,json,bool)"
	}
	for verb, args := range map[string]string{"to": f.spell("($)"), "populate": populateArgs} {
		name := f.spell("$_" + verb + "_record")
		pgfunc.RegisterScalar(name+args, populator{f, name}.one)
		pgfunc.RegisterSet(name+args, populator{f, name}.oneRow)
		pgfunc.RegisterSet(name+"set"+args, populator{f, name + "set"}.many)
	}
}

// populator is a function that fills records of the call's result type from JSON objects.
type populator struct {
	flavor
	name string
}

// arguments returns the record that supplies missing fields, and the JSON.
func (p populator) arguments(call *pgfunc.Call, args []pgtypes.Value) (base, source pgtypes.Value, err error) {
	switch {
	case call.Result.OID != pgtypes.RecordOID:
		err = pgerr.New(codes.DatatypeMismatch, "first argument of %s must be a row type", p.name)
	case call.Result.Def == nil:
		err = pgerr.New(codes.FeatureNotSupported, "could not determine row type for result of %s", p.name).
			WithHint("Provide a non-null record argument, or call the function in the FROM clause using a column definition list.")
	case len(args) == 1:
		source = args[0]
	default:
		base, source = args[0], args[1]
	}
	return base, source, err
}

func (p populator) one(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	base, source, err := p.arguments(call, args)
	if err != nil || source.IsNull() {
		return base, err
	}
	doc, err := p.open(source)
	if err != nil {
		return pgtypes.Null, err
	}
	return populateRecord(call.Env, call.Result, base, doc)
}

// oneRow is one as it is called in FROM, where even NULL gives a row.
func (p populator) oneRow(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	record, err := p.one(call, args)
	if err != nil {
		return nil, err
	}
	fields, err := pgtypes.UnpackRecord(call.Result, record)
	return pgtypes.RowsOf(fields), err
}

func (p populator) many(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	base, source, err := p.arguments(call, args)
	if err != nil || source.IsNull() {
		return pgtypes.RowsOf(), err
	}
	doc, err := p.open(source)
	switch {
	case err != nil:
		return nil, err
	case doc.Kind() != jsonval.Array && p.flavor == jsonb:
		return nil, invalid("cannot call %s on a non-array", p.name)
	case doc.Kind() != jsonval.Array:
		return nil, invalid("cannot call %s on %s", p.name, describe(doc))
	}
	var rows [][]pgtypes.Value
	for object := range doc.Elements() {
		if object.Kind() != jsonval.Object {
			return nil, invalid("argument of %s must be an array of objects", p.name)
		}
		row, err := populateFields(call.Env, call.Result, base, object)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return pgtypes.RowsOf(rows...), nil
}

func populateRecord(env *pgtypes.Env, t pgtypes.Type, base pgtypes.Value, doc jsonval.Doc) (pgtypes.Value, error) {
	if doc.Kind() != jsonval.Object {
		return pgtypes.Null, invalid("cannot call populate_composite on %s", describe(doc))
	}
	fields, err := populateFields(env, t, base, doc)
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.RecordValue(t, fields), nil
}

func populateFields(env *pgtypes.Env, t pgtypes.Type, base pgtypes.Value, object jsonval.Doc) ([]pgtypes.Value, error) {
	values, err := pgtypes.UnpackRecord(t, base)
	for i := 0; i < len(values) && err == nil; i++ {
		field := t.Def.Fields[i]
		if doc, found := object.Field(field.Name); found {
			values[i], err = populateValue(env, field.Type, values[i], doc)
		}
	}
	return values, err
}

func populateValue(env *pgtypes.Env, t pgtypes.Type, base pgtypes.Value, doc jsonval.Doc) (pgtypes.Value, error) {
	isString := doc.Kind() == jsonval.String
	switch {
	case doc.Kind() == jsonval.Null:
		return pgtypes.Null, nil
	case isString && isJSON(t):
		return pgtypes.TextValue(string(jsonval.AppendString(nil, doc.Unquote()))), nil
	case !isString && t.IsArray():
		return populateArray(env, t, doc)
	case !isString && t.OID == pgtypes.RecordOID && t.Def != nil:
		return populateRecord(env, t, base, doc)
	}
	return pgtypes.Parse(env, t, doc.Unquote())
}

// populateArray takes the number of dimensions from the first element, and peels one off at a time.
func populateArray(env *pgtypes.Env, t pgtypes.Type, doc jsonval.Doc) (pgtypes.Value, error) {
	var a pgtypes.Array
	level := []jsonval.Doc{doc}
	for a.Dims == nil || len(level) > 0 && level[0].Kind() == jsonval.Array {
		if len(a.Dims) == pgtypes.MaxArrayDims {
			return pgtypes.Null, pgtypes.TooManyDims(len(a.Dims) + 1)
		}
		dim := pgtypes.Dim{Length: level[0].Len(), Lower: 1}
		var next []jsonval.Doc
		for i, sub := range level {
			if sub.Kind() != jsonval.Array {
				return pgtypes.Null, pgerr.New(codes.InvalidTextRepresentation, "expected JSON array")
			}
			if next = slices.AppendSeq(next, sub.Elements()); len(next) != (i+1)*dim.Length {
				return pgtypes.Null, pgerr.New(codes.InvalidTextRepresentation, "malformed JSON array").
					WithDetail("Multidimensional arrays must have sub-arrays with matching dimensions.")
			}
		}
		a.Dims, level = append(a.Dims, dim), next
	}
	elem, _ := t.Elem()
	for _, item := range level {
		v, err := populateValue(env, elem, pgtypes.Null, item)
		if err != nil {
			return pgtypes.Null, err
		}
		a.Elems = append(a.Elems, v)
	}
	return a.Pack(t), nil
}
