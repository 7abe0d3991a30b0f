package pgfunc

import "github.com/yoda-proxy/yoda/internal/pg/pgtypes"

// RegisterComparisons adds the functions behind an ordered type's comparisons, whose names are a prefix and then eq, ne,
// lt, le, gt or ge. The operators themselves are bound without them.
func RegisterComparisons(prefix, typeName string) {
	holds := map[string]func(order int) bool{
		"eq": func(order int) bool { return order == 0 }, "ne": func(order int) bool { return order != 0 },
		"lt": func(order int) bool { return order < 0 }, "le": func(order int) bool { return order <= 0 },
		"gt": func(order int) bool { return order > 0 }, "ge": func(order int) bool { return order >= 0 },
	}
	for name, holds := range holds {
		RegisterScalar(prefix+name+"("+typeName+","+typeName+")", func(call *Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.BoolValue(holds(pgtypes.Compare(call.Env, call.Args[0], args[0], args[1]))), nil
		})
	}
}
