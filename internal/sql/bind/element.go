package bind

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// setElement is the function behind SET a[i] = value. It takes the array, the value and the subscripts.
// SQL cannot name it.
var setElement = &pgsig.Proc{Name: "set_element", Signature: "set_element", Kind: pgsig.Function, Volatility: pgsig.Immutable}

// setMember is the same for jsonb. It takes the value, what stands for it if that is NULL, the new member and the path.
var setMember = &pgsig.Proc{Name: "set_member", Signature: "set_member", Kind: pgsig.Function, Volatility: pgsig.Immutable}

// setPair is the same for hstore. It takes the value, the key and the key's new value.
var setPair = &pgsig.Proc{Name: "set_pair", Signature: "set_pair", Kind: pgsig.Function, Volatility: pgsig.Immutable}

func assignPair(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[1].IsNull() {
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "hstore subscript in assignment must not be null")
	}
	old, oldErr := pgtypes.UnpackHstore(args[0])
	others := slices.DeleteFunc(old, func(pair pgtypes.Pair) bool { return pair.Key == args[1].Text() })
	changed, err := pgtypes.NewHstore(append(others, pgtypes.Pair{Key: args[1].Text(), Value: args[2]}))
	return changed.Pack(), cmp.Or(oldErr, err)
}

func assignMember(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var path []string
	for _, step := range args[3:] {
		if step.IsNull() {
			return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "jsonb subscript in assignment must not be null")
		}
		path = append(path, step.Text())
	}
	doc, err := jsonval.Doc(cmp.Or(args[0].Text(), args[1].Text())).Assign(path, jsonval.Doc(cmp.Or(args[2].Text(), "null")))
	return pgtypes.TextValue(string(doc)), err
}

func init() {
	pgfunc.RegisterScalar(setMember.Signature, assignMember)
	pgfunc.RegisterScalar(setPair.Signature, assignPair)
	pgfunc.RegisterScalar(setElement.Signature, func(call *pgfunc.Call, args []pgtypes.Value) (_ pgtypes.Value, err error) {
		var array pgtypes.Array
		if !args[0].IsNull() {
			if array, err = pgtypes.UnpackArray(call.Result, args[0]); err != nil {
				return pgtypes.Null, err
			}
		}
		var indexes []int
		for _, index := range args[2:] {
			if index.IsNull() {
				return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "array subscript in assignment must not be null")
			}
			indexes = append(indexes, int(index.Int()))
		}
		if array, err = array.With(indexes, args[1]); err != nil {
			return pgtypes.Null, err
		}
		return array.Pack(call.Result), nil
	})
}
