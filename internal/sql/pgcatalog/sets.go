package pgcatalog

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterSet("pg_get_keywords()", keywords)
	pgfunc.RegisterSet("pg_options_to_table(_text)", optionsToTable)
	pgfunc.RegisterSet("information_schema._pg_expandarray(anyarray)", expandArray)
	for name, column := range map[string]string{
		"char_max_length": "character_maximum_length", "char_octet_length": "character_octet_length", "numeric_precision": "numeric_precision",
		"numeric_precision_radix": "numeric_precision_radix", "numeric_scale": "numeric_scale", "datetime_precision": "datetime_precision",
	} {
		pgfunc.RegisterScalar("information_schema._pg_"+name+"(oid,int4)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return typeLimits(pgtypes.Type{OID: pgtypes.OID(args[0].Int()), Mod: int32(args[1].Int())})[column], nil
		})
	}
}

func keywords(*pgfunc.Call, []pgtypes.Value) (pgtypes.Rows, error) {
	var rows [][]pgtypes.Value
	for row := range embedded("keywords") {
		rows = append(rows, []pgtypes.Value{text(row[0]), text(row[1]), flag(row.Bool(2)), text(row[3]), text(row[4])})
	}
	return pgtypes.RowsOf(rows...), nil
}

// eachElement makes a row of each element of a function's one argument.
func eachElement(call *pgfunc.Call, args []pgtypes.Value, row func(at int, elem pgtypes.Value) []pgtypes.Value) (pgtypes.Rows, error) {
	array, err := pgtypes.UnpackArray(call.Args[0], args[0])
	rows := make([][]pgtypes.Value, len(array.Elems))
	for i, elem := range array.Elems {
		rows[i] = row(i, elem)
	}
	return pgtypes.RowsOf(rows...), err
}

func optionsToTable(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	return eachElement(call, args, func(_ int, option pgtypes.Value) []pgtypes.Value {
		name, value, hasValue := strings.Cut(option.Text(), "=")
		return []pgtypes.Value{text(name), when(hasValue, text(value))}
	})
}

func expandArray(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	return eachElement(call, args, func(at int, elem pgtypes.Value) []pgtypes.Value { return []pgtypes.Value{elem, number(at + 1)} })
}
