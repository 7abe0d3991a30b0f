package jsonfn

import (
	"slices"
	"strconv"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// operator is a function of a jsonb value and further arguments.
type operator func(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error)

func registerJSONBOperators() {
	for signature, op := range map[string]operator{
		"jsonb_contains(jsonb,jsonb)":          contains,
		"jsonb_contained(jsonb,jsonb)":         contained,
		"jsonb_exists(jsonb,text)":             exists,
		"jsonb_exists_any(jsonb,_text)":        existsAny,
		"jsonb_exists_all(jsonb,_text)":        existsAll,
		"jsonb_concat(jsonb,jsonb)":            concat,
		"jsonb_pretty(jsonb)":                  pretty,
		"jsonb_delete(jsonb,text)":             deleteKey,
		"jsonb_delete(jsonb,_text)":            deleteKeys,
		"jsonb_delete(jsonb,int4)":             deleteIndex,
		"jsonb_delete_path(jsonb,_text)":       deletePath,
		"jsonb_set(jsonb,_text,jsonb,bool)":    set,
		"jsonb_insert(jsonb,_text,jsonb,bool)": insert,
	} {
		pgfunc.RegisterScalar(signature, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return op(docOf(args[0]), args[1:])
		})
	}
	pgfunc.RegisterScalar("jsonb_set_lax(jsonb,_text,jsonb,bool,text)", setLax)
}

func contains(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.BoolValue(doc.Contains(docOf(args[0]))), nil
}

func contained(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.BoolValue(docOf(args[0]).Contains(doc)), nil
}

func exists(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.BoolValue(doc.Has(args[0].Text())), nil
}

func existsAny(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	keys, err := pgtypes.UnpackArray(textArray, args[0])
	return pgtypes.BoolValue(slices.ContainsFunc(stringsOf(keys), doc.Has)), err
}

func existsAll(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	keys, err := pgtypes.UnpackArray(textArray, args[0])
	return pgtypes.BoolValue(len(slices.DeleteFunc(stringsOf(keys), doc.Has)) == 0), err
}

func concat(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return asJSON(doc.Concat(docOf(args[0]))), nil
}

func pretty(doc jsonval.Doc, _ []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.TextValue(doc.Pretty()), nil
}

// unpackFlat reads a text array of at most one dimension.
func unpackFlat(v pgtypes.Value) (pgtypes.Array, error) {
	a, err := pgtypes.UnpackArray(textArray, v)
	if len(a.Dims) > 1 {
		err = wrongSubscripts()
	}
	return a, err
}

func deleteKey(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return without(doc, []string{args[0].Text()})
}

func deleteKeys(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	keys, err := unpackFlat(args[0])
	if err != nil {
		return pgtypes.Null, err
	}
	return without(doc, stringsOf(keys))
}

func without(doc jsonval.Doc, keys []string) (pgtypes.Value, error) {
	if doc.IsScalar() {
		return pgtypes.Null, invalid("cannot delete from scalar")
	}
	return asJSON(doc.Without(keys)), nil
}

func deleteIndex(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	switch {
	case doc.IsScalar():
		return pgtypes.Null, invalid("cannot delete from scalar")
	case doc.Kind() == jsonval.Object:
		return pgtypes.Null, invalid("cannot delete from object using integer index")
	}
	index := strconv.FormatInt(args[0].Int(), 10)
	doc, err := jsonval.Edit{Action: jsonval.Delete, Path: []*string{&index}}.Apply(doc)
	return asJSON(doc), err
}

func deletePath(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	return edit(doc, jsonval.Delete, args[0], "")
}

func set(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	if createMissing := args[2].Bool(); createMissing {
		return edit(doc, jsonval.Set, args[0], docOf(args[1]))
	}
	return edit(doc, jsonval.Replace, args[0], docOf(args[1]))
}

func insert(doc jsonval.Doc, args []pgtypes.Value) (pgtypes.Value, error) {
	if after := args[2].Bool(); after {
		return edit(doc, jsonval.InsertAfter, args[0], docOf(args[1]))
	}
	return edit(doc, jsonval.InsertBefore, args[0], docOf(args[1]))
}

func edit(doc jsonval.Doc, action jsonval.Action, path pgtypes.Value, value jsonval.Doc) (pgtypes.Value, error) {
	steps, err := unpackFlat(path)
	switch {
	case err != nil:
		return pgtypes.Null, err
	case doc.IsScalar() && action == jsonval.Delete:
		return pgtypes.Null, invalid("cannot delete path in scalar")
	case doc.IsScalar():
		return pgtypes.Null, invalid("cannot set path in scalar")
	}
	change := jsonval.Edit{Action: action, Value: value, Path: make([]*string, len(steps.Elems))}
	for i, step := range steps.Elems {
		if !step.IsNull() {
			change.Path[i] = new(step.Text())
		}
	}
	doc, err = change.Apply(doc)
	return asJSON(doc), err
}

func setLax(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	target, path, value, createMissing, treatment := args[0], args[1], args[2], args[3], args[4]
	if target.IsNull() || path.IsNull() || createMissing.IsNull() {
		return pgtypes.Null, nil
	}
	if !value.IsNull() && !treatment.IsNull() {
		return set(docOf(target), args[1:])
	}
	switch treatment.Text() {
	case "use_json_null":
		return set(docOf(target), []pgtypes.Value{path, asJSON("null"), createMissing})
	case "delete_key":
		return deletePath(docOf(target), args[1:])
	case "return_target":
		return target, nil
	case "raise_exception":
		return pgtypes.Null, pgerr.New(codes.NullValueNotAllowed, "JSON value must not be null").
			WithDetail(`Exception was raised because null_value_treatment is "raise_exception".`).
			WithHint("To avoid, either change the null_value_treatment argument or ensure that an SQL NULL is not passed.")
	}
	return pgtypes.Null, invalid(`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
}
