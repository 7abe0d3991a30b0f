package jsonfn

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/base/memo"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func (f flavor) registerAccessors() {
	for _, out := range outputs {
		pgfunc.RegisterScalar(f.spell("$_object_field"+out.suffix+"($,text)"), f.accessor(out, f.field))
		pgfunc.RegisterScalar(f.spell("$_array_element"+out.suffix+"($,int4)"), f.accessor(out, f.element))
		pgfunc.RegisterScalar(f.spell("$_extract_path"+out.suffix+"($,_text)"), f.extractPath(out))
	}
	pgfunc.RegisterScalar(f.spell("$_typeof($)"), typeOf)
	pgfunc.RegisterScalar(f.spell("$_array_length($)"), arrayLength)
	pgfunc.RegisterScalar(f.spell("$_strip_nulls($)"), f.stripNulls)
}

func (f flavor) accessor(out output, find func(jsonval.Doc, pgtypes.Value) (jsonval.Doc, bool)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		doc, err := f.open(args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		if part, found := find(doc, args[1]); found {
			return out.convert(part), nil
		}
		return pgtypes.Null, nil
	}
}

func (f flavor) field(doc jsonval.Doc, key pgtypes.Value) (jsonval.Doc, bool) {
	if f == jsonb {
		return doc.UniqueField(key.Text())
	}
	return doc.Field(key.Text())
}

func (f flavor) element(doc jsonval.Doc, index pgtypes.Value) (jsonval.Doc, bool) {
	// Postgres stores a jsonb scalar as an array of one, and this operator shows it.
	if f == jsonb && doc.IsScalar() {
		return doc, index.Int() == 0 || index.Int() == -1
	}
	return doc.Index(int(index.Int()))
}

// pathOf reads an array of keys, which is mostly the same for every row. It returns nil if one of them is NULL.
var pathOf = memo.ByText(func(array string) []string {
	steps, err := pgtypes.UnpackArray(textArray, pgtypes.TextValue(array))
	path := append([]string{}, stringsOf(steps)...)
	if err != nil || len(path) < len(steps.Elems) {
		return nil
	}
	return path
})

func (f flavor) extractPath(out output) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		path := pathOf(args[1].Text())
		if path == nil {
			return pgtypes.Null, nil
		}
		doc, err := f.open(args[0])
		if err != nil {
			return pgtypes.Null, err
		}
		// Postgres returns a whole json scalar with the space before it, unless it unquotes it.
		if kind := doc.Kind(); len(path) == 0 && doc.IsScalar() && (out.suffix == "" || kind > jsonval.String) {
			return pgtypes.TextValue(strings.TrimRight(args[0].Text(), " \t\n\r")), nil
		}
		if part, found := doc.Path(path); found {
			return out.convert(part), nil
		}
		return pgtypes.Null, nil
	}
}

func typeOf(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return pgtypes.TextValue(docOf(args[0]).Kind().String()), nil
}

func arrayLength(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	doc := docOf(args[0])
	switch {
	case doc.IsScalar():
		return pgtypes.Null, invalid("cannot get array length of a scalar")
	case doc.Kind() == jsonval.Object:
		return pgtypes.Null, invalid("cannot get array length of a non-array")
	}
	return pgtypes.IntValue(int64(doc.Len())), nil
}

func (f flavor) stripNulls(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	doc, err := f.open(args[0])
	if err != nil {
		return pgtypes.Null, err
	}
	if f == jsonb {
		return asJSON(doc.StripNulls(jsonval.Spaced)), nil
	}
	return asJSON(doc.StripNulls(jsonval.Compact)), nil
}
