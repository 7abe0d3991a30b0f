package jsonfn

import (
	"context"
	"sync/atomic"

	"github.com/yoda-proxy/yoda/internal/pg/jsonpath"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func registerPathFunctions() {
	// The _tz forms differ only for .datetime(), which is refused.
	for _, suffix := range []string{"", "_tz"} {
		rest := suffix + "(jsonb,jsonpath,jsonb,bool)"
		pgfunc.RegisterScalar("jsonb_path_exists"+rest, withPath(pathCall.exists))
		pgfunc.RegisterScalar("jsonb_path_match"+rest, withPath(pathCall.match))
		pgfunc.RegisterScalar("jsonb_path_query_array"+rest, withPath(pathCall.array))
		pgfunc.RegisterScalar("jsonb_path_query_first"+rest, withPath(pathCall.first))
		pgfunc.RegisterSet("jsonb_path_query"+rest, withPath(pathCall.rows))
	}
	pgfunc.RegisterScalar("jsonb_path_exists_opr(jsonb,jsonpath)", withPath(pathCall.exists))
	pgfunc.RegisterScalar("jsonb_path_match_opr(jsonb,jsonpath)", withPath(pathCall.match))
}

// pathCall holds the arguments of a path function. The operators are silent and have no variables.
type pathCall struct {
	ctx       context.Context
	path      *jsonpath.Path
	doc, vars jsonval.Doc
	silent    bool
}

type parsedPath struct {
	text string
	path *jsonpath.Path
}

func withPath[R any](run func(pathCall) (R, error)) func(*pgfunc.Call, []pgtypes.Value) (R, error) {
	// Row after row usually brings the same path.
	var latest atomic.Pointer[parsedPath]
	return func(call *pgfunc.Call, args []pgtypes.Value) (none R, _ error) {
		parsed := latest.Load()
		if text := args[1].Text(); parsed == nil || parsed.text != text {
			path, err := jsonpath.Parse(text)
			if err != nil {
				return none, err
			}
			parsed = &parsedPath{text, path}
			latest.Store(parsed)
		}
		c := pathCall{ctx: call.Ctx, path: parsed.path, doc: docOf(args[0]), silent: true}
		if len(args) > 2 {
			if c.vars, c.silent = docOf(args[2]), args[3].Bool(); c.vars.Kind() != jsonval.Object {
				return none, invalid(`"vars" argument is not an object`).
					WithDetail(`Jsonpath parameters should be encoded as key-value pairs of "vars" object.`)
			}
		}
		return run(c)
	}
}

func (c pathCall) unlessSilent(err error) error {
	if c.silent && jsonpath.Suppressible(err) {
		return nil
	}
	return err
}

func (c pathCall) items() ([]jsonval.Doc, error) {
	items, err := c.path.Query(c.ctx, c.doc, c.vars)
	return items, c.unlessSilent(err)
}

func (c pathCall) exists() (pgtypes.Value, error) {
	found, err := c.path.Exists(c.ctx, c.doc, c.vars)
	if err != nil {
		return pgtypes.Null, c.unlessSilent(err)
	}
	return pgtypes.BoolValue(found), nil
}

func (c pathCall) match() (pgtypes.Value, error) {
	items, err := c.items()
	if err != nil {
		return pgtypes.Null, err
	}
	truth, err := jsonpath.Truth(items)
	if truth.Kind() == jsonval.Null {
		return pgtypes.Null, c.unlessSilent(err)
	}
	return pgtypes.BoolValue(truth == "true"), nil
}

func (c pathCall) array() (pgtypes.Value, error) {
	items, err := c.items()
	return asJSON(jsonval.ArrayOf(items)), err
}

func (c pathCall) first() (pgtypes.Value, error) {
	items, err := c.items()
	if len(items) == 0 {
		return pgtypes.Null, err
	}
	return asJSON(items[0]), err
}

func (c pathCall) rows() (pgtypes.Rows, error) {
	items, err := c.items()
	values := make([]pgtypes.Value, len(items))
	for i, item := range items {
		values[i] = asJSON(item)
	}
	return pgtypes.Array{Elems: values}.Rows(), err
}
