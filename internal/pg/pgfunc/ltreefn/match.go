package ltreefn

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/ltree"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// test relates a path to another, or to an lquery.
type test func(env *pgtypes.Env, path, other string) (bool, error)

func isAncestor(_ *pgtypes.Env, path, other string) (bool, error) {
	return ltree.IsAncestor(path, other), nil
}

func isDescendant(_ *pgtypes.Env, path, other string) (bool, error) {
	return ltree.IsAncestor(other, path), nil
}

func matches(env *pgtypes.Env, path, pattern string) (bool, error) {
	query, err := ltree.ParseQuery(pattern, env.Version())
	if err != nil {
		return false, err
	}
	return query.Matches(path)
}

func init() {
	for signature, t := range map[string]test{
		"ltree_isparent(ltree,ltree)": isAncestor, "_ltree_isparent(_ltree,ltree)": isAncestor,
		"ltree_risparent(ltree,ltree)": isDescendant, "_ltree_risparent(_ltree,ltree)": isDescendant,
		"ltq_regex(ltree,lquery)": matches, "_ltq_regex(_ltree,lquery)": matches,
		"lt_q_regex(ltree,_lquery)": matches, "_lt_q_regex(_ltree,_lquery)": matches,
	} {
		register(signature, t.holdsForAny(0, 1))
	}
	for signature, t := range map[string]test{
		"_ltree_r_isparent(ltree,_ltree)": isAncestor, "_ltree_r_risparent(ltree,_ltree)": isDescendant,
		"ltq_rregex(lquery,ltree)": matches, "_ltq_rregex(lquery,_ltree)": matches,
		"lt_q_rregex(_lquery,ltree)": matches, "_lt_q_rregex(_lquery,_ltree)": matches,
	} {
		register(signature, t.holdsForAny(1, 0))
	}
	for signature, t := range map[string]test{
		"_ltree_extract_isparent(_ltree,ltree)": isAncestor, "_ltree_extract_risparent(_ltree,ltree)": isDescendant,
		"_ltq_extract_regex(_ltree,lquery)": matches,
	} {
		register(signature, func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return t.first(call, args, 0, 1) })
	}
}

// members returns the elements of an array, or else the one value.
func members(t pgtypes.Type, v pgtypes.Value) ([]pgtypes.Value, error) {
	if !t.IsArray() {
		return []pgtypes.Value{v}, nil
	}
	switch a, err := pgtypes.UnpackArray(t, v); {
	case len(a.Dims) > 1:
		return nil, pgerr.New(codes.ArraySubscript, "array must be one-dimensional")
	case slices.Contains(a.Elems, pgtypes.Null):
		return nil, pgerr.New(codes.NullValueNotAllowed, "array must not contain nulls")
	default:
		return a.Elems, err
	}
}

// first returns a path that passes the test, or NULL. It takes the positions of the arguments, which may be arrays.
func (t test) first(call *pgfunc.Call, args []pgtypes.Value, pathsAt, othersAt int) (pgtypes.Value, error) {
	others, err := members(call.Args[othersAt], args[othersAt])
	if err != nil || len(others) == 0 {
		return pgtypes.Null, err
	}
	paths, err := members(call.Args[pathsAt], args[pathsAt])
	for _, other := range others {
		for _, path := range paths {
			if passes, err := t(call.Env, path.Text(), other.Text()); passes || err != nil {
				return path, err
			}
		}
	}
	return pgtypes.Null, err
}

func (t test) holdsForAny(pathsAt, othersAt int) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		found, err := t.first(call, args, pathsAt, othersAt)
		return pgtypes.BoolValue(!found.IsNull()), err
	}
}
