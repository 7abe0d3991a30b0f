// Package ltreefn implements the functions of the extension ltree, but for those of ltxtquery.
package ltreefn

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/ltree"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterComparisons("ltree.ltree_", "ltree")
	register("nlevel(ltree)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.IntValue(int64(len(labelsOf(args[0])))), nil
	})
	register("ltree2text(ltree)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return args[0], nil })
	for _, signature := range []string{"text2ltree(text)", "ltree_addltree(ltree,ltree)", "ltree_addtext(ltree,text)", "ltree_textadd(text,ltree)"} {
		register(signature, concatenate)
	}
	register("subltree(ltree,int4,int4)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return part(labelsOf(args[0]), int32(args[1].Int()), int32(args[2].Int()))
	})
	for _, more := range []string{"", ",int4"} {
		register("subpath(ltree,int4"+more+")", subpath)
		register("index(ltree,ltree"+more+")", index)
	}
	const mostPaths = 8
	for more := 1; more < mostPaths; more++ {
		register("lca(ltree"+strings.Repeat(",ltree", more)+")", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return commonAncestor(args), nil
		})
	}
	register("lca(_ltree)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		paths, err := members(call.Args[0], args[0])
		return commonAncestor(paths), err
	})
}

func register(signature string, f pgfunc.Scalar) { pgfunc.RegisterScalar("ltree."+signature, f) }

func labelsOf(path pgtypes.Value) []string { return ltree.Labels(path.Text()) }

func pathOf(labels []string) pgtypes.Value { return pgtypes.TextValue(strings.Join(labels, ".")) }

// concatenate joins paths, and texts that spell paths.
func concatenate(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var labels []string
	for i, arg := range args {
		if call.Args[i].IsString() {
			if err := ltree.Check(arg.Text(), call.Env.Version()); err != nil {
				return pgtypes.Null, err
			}
		}
		labels = append(labels, labelsOf(arg)...)
	}
	if len(labels) > ltree.MaxLevels {
		return pgtypes.Null, pgerr.New(codes.ProgramLimitExceeded, "number of ltree levels (%d) exceeds the maximum allowed (%d)", len(labels), ltree.MaxLevels)
	}
	return pathOf(labels), nil
}

func part(labels []string, start, end int32) (pgtypes.Value, error) {
	if start < 0 || int(start) >= len(labels) || start > end {
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "invalid positions")
	}
	return pathOf(labels[start:min(int(end), len(labels))]), nil
}

func subpath(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	labels := labelsOf(args[0])
	count, start, end := int32(len(labels)), int32(args[1].Int()), int32(ltree.MaxLevels)
	for range 2 { // Postgres counts back from the end once more, if once is not enough.
		if start < 0 {
			start += count
		}
	}
	if len(args) > 2 {
		length := int32(args[2].Int())
		if end = start + length; length < 0 {
			end = count + length
		}
	}
	return part(labels, start, end)
}

func index(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	whole, wanted, start := labelsOf(args[0]), labelsOf(args[1]), 0
	if len(args) > 2 {
		if start = int(args[2].Int()); start < 0 {
			start = max(0, len(whole)+start)
		}
	}
	for at := start; len(wanted) > 0 && at+len(wanted) <= len(whole); at++ {
		if slices.Equal(whole[at:at+len(wanted)], wanted) {
			return pgtypes.IntValue(int64(at)), nil
		}
	}
	return pgtypes.IntValue(-1), nil
}

// commonAncestor is a proper ancestor of each path, so there is none if one of them is empty.
func commonAncestor(paths []pgtypes.Value) pgtypes.Value {
	if len(paths) == 0 || slices.Contains(paths, pgtypes.TextValue("")) {
		return pgtypes.Null
	}
	common := labelsOf(paths[0])
	for _, path := range paths {
		labels, shared := labelsOf(path), 0
		for shared < min(len(common), len(labels)-1) && common[shared] == labels[shared] {
			shared++
		}
		common = common[:shared]
	}
	return pathOf(common)
}
