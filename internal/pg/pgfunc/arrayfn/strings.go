package arrayfn

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// nullText returns the optional third argument, the text that stands for NULL.
func nullText(args []pgtypes.Value) pgtypes.Value {
	if len(args) > 2 {
		return args[2]
	}
	return pgtypes.Null
}

func join(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() || args[1].IsNull() {
		return pgtypes.Null, nil
	}
	elem, _ := call.Args[0].Elem()
	var text []byte
	separator := ""
	for _, v := range a.Elems {
		t := elem
		if v.IsNull() {
			t, v = pgtypes.Text, nullText(args)
		}
		if !v.IsNull() {
			text = pgtypes.AppendText(append(text, separator...), call.Env, t, v)
			separator = args[1].Text()
		}
	}
	return pgtypes.TextValue(string(text)), nil
}

// split cuts between characters for a NULL delimiter, and nowhere for an empty one.
func split(args []pgtypes.Value) []pgtypes.Value {
	text, delimiter := args[0].Text(), args[1]
	if text == "" {
		return nil
	}
	pieces := []string{text}
	if delimiter != pgtypes.TextValue("") {
		pieces = strings.Split(text, delimiter.Text())
	}
	values := make([]pgtypes.Value, len(pieces))
	for i, piece := range pieces {
		if v := pgtypes.TextValue(piece); v != nullText(args) {
			values[i] = v
		}
	}
	return values
}

func splitToArray(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	return pgtypes.ArrayValue(call.Result, split(args)), nil
}

func splitToTable(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
	return pgtypes.Array{Elems: split(args)}.Rows(), nil
}
