// Package jsonfn implements the operators, functions, aggregates and casts of json and jsonb.
package jsonfn

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// flavor is one of the two types, by name. Most functions exist for both.
type flavor string

const (
	json  flavor = "json"
	jsonb flavor = "jsonb"
)

func init() {
	for _, f := range []flavor{json, jsonb} {
		f.registerAccessors()
		f.registerExpanders()
		f.registerBuilders()
		f.registerAggregates()
		f.registerPopulators()
	}
	registerJSONBOperators()
	registerPathFunctions()
	pgfunc.RegisterCaster(castFor)
}

// spell puts the type's name in place of each $.
func (f flavor) spell(template string) string { return strings.ReplaceAll(template, "$", string(f)) }

// open returns a value whose strings can be decoded. Like Postgres, it checks the whole of a json value.
func (f flavor) open(v pgtypes.Value) (jsonval.Doc, error) {
	if f == jsonb {
		return jsonval.Doc(v.Text()), nil
	}
	doc := docOf(v)
	return doc, jsonval.CheckEscapes(doc)
}

// finish makes a value of the type from valid JSON.
func (f flavor) finish(text []byte) (pgtypes.Value, error) {
	if f == json {
		return pgtypes.TextValue(string(text)), nil
	}
	return pgtypes.Parse(pgtypes.Canonical, pgtypes.JSONB, string(text))
}

func docOf(v pgtypes.Value) jsonval.Doc { return jsonval.Of(v.Text()) }

// asJSON returns part of a value, as that value's type.
func asJSON(doc jsonval.Doc) pgtypes.Value { return pgtypes.TextValue(string(doc)) }

// asText returns part of a value as text: strings lose their quotes, and null is NULL.
func asText(doc jsonval.Doc) pgtypes.Value {
	if doc.Kind() == jsonval.Null {
		return pgtypes.Null
	}
	return pgtypes.TextValue(doc.Unquote())
}

// output is one of the two forms in which functions return parts, with the suffix of their names.
type output struct {
	suffix  string
	convert func(jsonval.Doc) pgtypes.Value
}

var outputs = []output{{"", asJSON}, {"_text", asText}}

var textArray, _ = pgtypes.Text.Array()

// stringsOf returns the elements of a text array that are not NULL.
func stringsOf(a pgtypes.Array) []string {
	texts := make([]string, 0, len(a.Elems))
	for _, elem := range a.Elems {
		if !elem.IsNull() {
			texts = append(texts, elem.Text())
		}
	}
	return texts
}

func invalid(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidParameterValue, format, args...)
}

func wrongSubscripts() error {
	return pgerr.New(codes.ArraySubscript, "wrong number of array subscripts")
}

// describe names a value's shape in messages.
func describe(doc jsonval.Doc) string {
	if doc.IsScalar() {
		return "a scalar"
	}
	return "an " + doc.Kind().String()
}
