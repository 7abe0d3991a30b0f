// Package hstorefn implements the functions of the extension hstore.
package hstorefn

import (
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

var textArray, _ = pgtypes.Text.Array()

func init() {
	pgfunc.RegisterComparisons("hstore.hstore_", "hstore")
	withKey("fetchval", func(v pgtypes.Value, _ bool) pgtypes.Value { return v })
	withKey("exist isexists", func(_ pgtypes.Value, found bool) pgtypes.Value { return pgtypes.BoolValue(found) })
	withKey("defined isdefined", func(v pgtypes.Value, _ bool) pgtypes.Value { return pgtypes.BoolValue(!v.IsNull()) })
	register("delete(hstore,text)", func(h pgtypes.Hstore, args []pgtypes.Value) (pgtypes.Value, error) {
		return slices.DeleteFunc(h, keyAmong(args[1:])).Pack(), nil
	})

	withKeys("delete", func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value {
		return slices.DeleteFunc(h, keyAmong(keys.Elems)).Pack()
	})
	withKeys("slice", func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value {
		wanted := keyAmong(keys.Elems)
		return slices.DeleteFunc(h, func(pair pgtypes.Pair) bool { return !wanted(pair) }).Pack()
	})
	withKeys("slice_array", func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value {
		values, _ := keys.Map(func(key pgtypes.Value) (pgtypes.Value, error) {
			v, _ := h.Find(key.Text())
			return v, nil
		})
		return values.Pack(textArray)
	})
	withKeys("exists_any", func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value {
		return pgtypes.BoolValue(slices.ContainsFunc(h, keyAmong(keys.Elems)))
	})
	withKeys("exists_all", func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value {
		return pgtypes.BoolValue(!slices.ContainsFunc(keys.Elems, func(key pgtypes.Value) bool {
			_, found := h.Find(key.Text())
			return !found && !key.IsNull()
		}))
	})

	withOther("delete", func(a, b pgtypes.Hstore) (pgtypes.Value, error) {
		return slices.DeleteFunc(a, pairAmong(b)).Pack(), nil
	})
	withOther("hs_contains", contains)
	withOther("hs_contained", func(a, b pgtypes.Hstore) (pgtypes.Value, error) { return contains(b, a) })
	withOther("hs_concat", func(a, b pgtypes.Hstore) (pgtypes.Value, error) {
		return pack(append(slices.DeleteFunc(a, keyAmong(keysOf(b))), b...))
	})

	for name, list := range map[string]func(pgtypes.Hstore) []pgtypes.Value{"keys": keysOf, "vals": valuesOf} {
		register("a"+name+"(hstore)", func(h pgtypes.Hstore, _ []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.ArrayValue(textArray, list(h)), nil
		})
		registerSet("s"+name, func(h pgtypes.Hstore) pgtypes.Rows { return pgtypes.Array{Elems: list(h)}.Rows() })
	}
	registerSet("each", func(h pgtypes.Hstore) pgtypes.Rows {
		return pgtypes.RowsOf(slices.Collect(slices.Chunk(flatten(h), 2))...)
	})
	register("hstore_to_array(hstore)", func(h pgtypes.Hstore, _ []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.ArrayValue(textArray, flatten(h)), nil
	})
	register("hstore_to_matrix(hstore)", func(h pgtypes.Hstore, _ []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.Array{Dims: []pgtypes.Dim{{Length: len(h), Lower: 1}, {Length: 2, Lower: 1}}, Elems: flatten(h)}.Pack(textArray), nil
	})
}

// register adds a function whose first argument is also given unpacked, as a copy that it may change.
func register(signature string, f func(h pgtypes.Hstore, args []pgtypes.Value) (pgtypes.Value, error)) {
	pgfunc.RegisterScalar("hstore."+signature, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		h, err := pgtypes.UnpackHstore(args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		return f(h, args)
	})
}

func registerSet(name string, f func(pgtypes.Hstore) pgtypes.Rows) {
	pgfunc.RegisterSet("hstore."+name+"(hstore)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Rows, error) {
		h, err := pgtypes.UnpackHstore(args[0])
		return f(h), err
	})
}

// withKey adds, under each of its names, a function of what is found under a key.
func withKey(names string, f func(v pgtypes.Value, found bool) pgtypes.Value) {
	for name := range strings.FieldsSeq(names) {
		register(name+"(hstore,text)", func(h pgtypes.Hstore, args []pgtypes.Value) (pgtypes.Value, error) {
			return f(h.Find(args[1].Text())), nil
		})
	}
}

func withKeys(name string, f func(h pgtypes.Hstore, keys pgtypes.Array) pgtypes.Value) {
	register(name+"(hstore,_text)", func(h pgtypes.Hstore, args []pgtypes.Value) (pgtypes.Value, error) {
		keys, err := pgtypes.UnpackArray(textArray, args[1])
		return f(h, keys), err
	})
}

func withOther(name string, f func(a, b pgtypes.Hstore) (pgtypes.Value, error)) {
	register(name+"(hstore,hstore)", func(a pgtypes.Hstore, args []pgtypes.Value) (pgtypes.Value, error) {
		b, err := pgtypes.UnpackHstore(args[1])
		if err != nil {
			return pgtypes.Null, err
		}
		return f(a, b)
	})
}

func pack(pairs []pgtypes.Pair) (pgtypes.Value, error) {
	h, err := pgtypes.NewHstore(pairs)
	return h.Pack(), err
}

func keyAmong(keys []pgtypes.Value) func(pgtypes.Pair) bool {
	set := make(map[pgtypes.Value]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return func(pair pgtypes.Pair) bool { return set[pgtypes.TextValue(pair.Key)] }
}

func pairAmong(h pgtypes.Hstore) func(pgtypes.Pair) bool {
	return func(pair pgtypes.Pair) bool {
		v, found := h.Find(pair.Key)
		return found && v == pair.Value
	}
}

func contains(whole, part pgtypes.Hstore) (pgtypes.Value, error) {
	return pgtypes.BoolValue(len(slices.DeleteFunc(part, pairAmong(whole))) == 0), nil
}

func keysOf(h pgtypes.Hstore) (keys []pgtypes.Value) {
	for _, pair := range h {
		keys = append(keys, pgtypes.TextValue(pair.Key))
	}
	return keys
}

func valuesOf(h pgtypes.Hstore) (values []pgtypes.Value) {
	for _, pair := range h {
		values = append(values, pair.Value)
	}
	return values
}

func flatten(h pgtypes.Hstore) (both []pgtypes.Value) {
	for _, pair := range h {
		both = append(both, pgtypes.TextValue(pair.Key), pair.Value)
	}
	return both
}
