package arrayfn

import (
	"slices"
	"sort"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// comparableElem returns the element type of the first argument, if it has an equality.
func comparableElem(call *pgfunc.Call) (pgtypes.Type, error) {
	elem, _ := call.Args[0].Elem()
	switch {
	case elem.IsOpaque():
		return elem, pgerr.Unsupported("comparing values of type %s", elem)
	case !pgtypes.Ordered(elem):
		return elem, pgerr.New(codes.UndefinedFunction, "could not identify an equality operator for type %s", elem)
	}
	return elem, nil
}

// matcher returns the test for elements that are not distinct from wanted.
func matcher(call *pgfunc.Call, wanted pgtypes.Value) (func(pgtypes.Value) bool, error) {
	elem, err := comparableElem(call)
	return func(v pgtypes.Value) bool {
		return v == wanted || !v.IsNull() && !wanted.IsNull() && pgtypes.Compare(pgtypes.Canonical, elem, v, wanted) == 0
	}, err
}

// countAmong counts the needles that equal some element of haystack. NULL equals nothing.
func countAmong(call *pgfunc.Call, needles, haystack []pgtypes.Value) (int, error) {
	elem, err := comparableElem(call)
	if err != nil {
		return 0, err
	}
	present := make(map[string]bool, len(haystack))
	var key []byte
	for _, v := range haystack {
		if !v.IsNull() {
			key = pgtypes.AppendKey(key[:0], pgtypes.Canonical, elem, v)
			present[string(key)] = true
		}
	}
	count := 0
	for _, v := range needles {
		if !v.IsNull() {
			if key = pgtypes.AppendKey(key[:0], pgtypes.Canonical, elem, v); present[string(key)] {
				count++
			}
		}
	}
	return count, nil
}

// setOperator makes an operator from a test of both arrays' elements.
func setOperator(test func(call *pgfunc.Call, left, right []pgtypes.Value) (bool, error)) arrayFunc {
	return func(call *pgfunc.Call, left pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
		right, err := pgtypes.UnpackArray(call.Args[1], args[1])
		if err != nil {
			return pgtypes.Null, err
		}
		holds, err := test(call, left.Elems, right.Elems)
		return pgtypes.BoolValue(holds), err
	}
}

func isSubset(call *pgfunc.Call, part, whole []pgtypes.Value) (bool, error) {
	count, err := countAmong(call, part, whole)
	return count == len(part), err
}

var (
	contained = setOperator(isSubset)
	contains  = setOperator(func(call *pgfunc.Call, left, right []pgtypes.Value) (bool, error) {
		return isSubset(call, right, left)
	})
	overlaps = setOperator(func(call *pgfunc.Call, left, right []pgtypes.Value) (bool, error) {
		count, err := countAmong(call, left, right)
		return count > 0, err
	})
)

// indexesOf lists the subscripts at which wanted stands.
func indexesOf(call *pgfunc.Call, a pgtypes.Array, wanted pgtypes.Value) ([]pgtypes.Value, error) {
	if len(a.Dims) > 1 {
		return nil, pgerr.Unsupported("searching for elements in multidimensional arrays")
	}
	if len(a.Elems) == 0 || wanted.IsNull() && !slices.Contains(a.Elems, wanted) {
		return nil, nil
	}
	matches, err := matcher(call, wanted)
	if err != nil {
		return nil, err
	}
	var indexes []pgtypes.Value
	for i, v := range a.Elems {
		if matches(v) {
			indexes = append(indexes, intValue(a.Dims[0].Lower+i))
		}
	}
	return indexes, nil
}

func position(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	indexes, err := indexesOf(call, a, args[1])
	if err != nil || len(indexes) == 0 && (len(a.Elems) == 0 || args[1].IsNull()) {
		return pgtypes.Null, err
	}
	if len(args) > 2 && args[2].IsNull() {
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "initial position must not be null")
	}
	for _, index := range indexes {
		if len(args) == 2 || index.Int() >= args[2].Int() {
			return index, nil
		}
	}
	return pgtypes.Null, nil
}

func positions(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	indexes, err := indexesOf(call, a, args[1])
	if err != nil || args[0].IsNull() {
		return pgtypes.Null, err
	}
	return pgtypes.ArrayValue(call.Result, indexes), nil
}

func remove(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	if len(a.Elems) == 0 {
		return args[0], nil
	}
	if len(a.Dims) > 1 {
		return pgtypes.Null, pgerr.Unsupported("removing elements from multidimensional arrays")
	}
	matches, err := matcher(call, args[1])
	if err != nil {
		return pgtypes.Null, err
	}
	a.Elems = slices.DeleteFunc(a.Elems, matches)
	a.Dims[0].Length = len(a.Elems)
	return a.Pack(call.Result), nil
}

func replace(call *pgfunc.Call, a pgtypes.Array, args []pgtypes.Value) (pgtypes.Value, error) {
	if len(a.Elems) == 0 {
		return args[0], nil
	}
	matches, err := matcher(call, args[1])
	if err != nil {
		return pgtypes.Null, err
	}
	for i, v := range a.Elems {
		if matches(v) {
			a.Elems[i] = args[2]
		}
	}
	return a.Pack(call.Result), nil
}

// widthBucket counts the thresholds, taken to be sorted, that the operand reaches.
func widthBucket(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	thresholds, err := pgtypes.UnpackArray(call.Args[1], args[1])
	switch {
	case err != nil:
		return pgtypes.Null, err
	case len(thresholds.Dims) > 1:
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "thresholds must be one-dimensional array")
	case slices.Contains(thresholds.Elems, pgtypes.Null):
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "thresholds array must not contain NULLs")
	case !pgtypes.Ordered(call.Args[0]):
		return pgtypes.Null, pgerr.New(codes.UndefinedFunction, "could not identify a comparison function for type %s", call.Args[0])
	}
	return intValue(sort.Search(len(thresholds.Elems), func(i int) bool {
		return pgtypes.Compare(call.Env, call.Args[0], args[0], thresholds.Elems[i]) < 0
	})), nil
}
