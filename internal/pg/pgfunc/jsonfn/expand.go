package jsonfn

import (
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (f flavor) registerExpanders() {
	for _, out := range outputs {
		pgfunc.RegisterSet(f.spell("$_each"+out.suffix+"($)"), f.each(out))
		pgfunc.RegisterSet(f.spell("$_array_elements"+out.suffix+"($)"), f.arrayElements(out))
	}
	pgfunc.RegisterSet(f.spell("$_object_keys($)"), f.objectKeys)
}

func (f flavor) each(out output) pgfunc.Set {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		doc, err := f.open(args[0])
		switch {
		case err != nil:
			return nil, err
		case doc.Kind() != jsonval.Object && f == jsonb:
			return nil, invalid("cannot call jsonb_each%s on a non-object", out.suffix)
		case doc.Kind() == jsonval.Array:
			return nil, invalid("cannot deconstruct an array as an object")
		case doc.IsScalar():
			return nil, invalid("cannot deconstruct a scalar")
		}
		var rows [][]pgtypes.Value
		for key, value := range doc.Members() {
			rows = append(rows, []pgtypes.Value{pgtypes.TextValue(key), out.convert(value)})
		}
		return pgtypes.RowsOf(rows...), nil
	}
}

func (f flavor) arrayElements(out output) pgfunc.Set {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		doc, err := f.open(args[0])
		switch {
		case err != nil && out.suffix != "": // only the text form decodes strings
			return nil, err
		case doc.Kind() != jsonval.Array && f == jsonb:
			return nil, invalid("cannot extract elements from %s", describe(doc))
		case doc.Kind() == jsonval.Object:
			return nil, invalid("cannot call json_array_elements%s on a non-array", out.suffix)
		case doc.IsScalar():
			return nil, invalid("cannot call json_array_elements%s on a scalar", out.suffix)
		}
		var values []pgtypes.Value
		for element := range doc.Elements() {
			values = append(values, out.convert(element))
		}
		return pgtypes.Array{Elems: values}.Rows(), nil
	}
}

func (f flavor) objectKeys(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	doc, err := f.open(args[0])
	if err != nil {
		return nil, err
	}
	if doc.Kind() != jsonval.Object {
		return nil, invalid("cannot call %s_object_keys on %s", f, describe(doc))
	}
	var keys []pgtypes.Value
	for key := range doc.Members() {
		keys = append(keys, pgtypes.TextValue(key))
	}
	return pgtypes.Array{Elems: keys}.Rows(), nil
}
