package pgtypes

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/jsonpath"
	"github.com/yoda-proxy/yoda/internal/pg/jsonval"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// jsonVersion is the byte that precedes the text in the binary forms of jsonb and jsonpath.
const jsonVersion = 1

func init() {
	codecs[JSONOID] = &codec{
		parse: parseJSON, format: formatVerbatim, decode: decodeJSON,
		encode: func(dst []byte, _ Type, v Value) []byte { return append(dst, v.text...) },
	}
	codecs[JSONBOID] = &codec{parse: parseJSONB, format: formatVerbatim, decode: decodeVersioned, encode: encodeVersioned, key: jsonbKey}
	codecs[JSONPathOID] = &codec{parse: parseJSONPath, format: formatVerbatim, decode: decodeVersioned, encode: encodeVersioned}
}

func parseJSONPath(_ *Env, _ Type, text string) (Value, error) {
	path, err := jsonpath.Parse(text)
	if err != nil {
		return Null, err
	}
	return TextValue(path.String()), nil
}

func parseJSON(_ *Env, _ Type, text string) (Value, error) {
	if err := jsonval.Validate(text); err != nil {
		return Null, err
	}
	return TextValue(text), nil
}

func parseJSONB(_ *Env, _ Type, text string) (Value, error) {
	doc, err := jsonval.Normalize(text)
	if err != nil {
		return Null, err
	}
	return TextValue(string(doc)), nil
}

// decodeJSON reads a type's text, once its encoding has been checked.
func decodeJSON(env *Env, t Type, data []byte) (Value, error) {
	text, err := Decode(env, Text, data)
	if err != nil {
		return Null, err
	}
	return Parse(env, t, text.text)
}

func encodeVersioned(dst []byte, _ Type, v Value) []byte {
	return append(append(dst, jsonVersion), v.text...)
}

func decodeVersioned(env *Env, t Type, data []byte) (Value, error) {
	switch {
	case len(data) == 0:
		return Null, pgerr.New(codes.ProtocolViolation, "insufficient data left in message")
	case data[0] != jsonVersion:
		return Null, pgerr.New(codes.Internal, "unsupported %s version number %d", t, data[0])
	}
	return decodeJSON(env, t, data[1:])
}

func jsonbKey(dst []byte, env *Env, _ Type, v Value) []byte {
	// Postgres sorts an empty array below everything else, but only at the top.
	if v.text == "[]" {
		return append(dst, 0)
	}
	return appendDocKey(dst, env, jsonval.Doc(v.text))
}

func appendDocKey(dst []byte, env *Env, doc jsonval.Doc) []byte {
	dst = append(dst, byte(doc.Kind())+1)
	switch doc.Kind() {
	case jsonval.String:
		return appendStringKey(dst, env, doc.Unquote())
	case jsonval.Number:
		return AppendKey(dst, env, Numeric, TextValue(string(doc)))
	case jsonval.Null, jsonval.Boolean:
		return append(dst, doc...)
	}
	dst = appendWord(dst, doc.Len())
	for element := range doc.Elements() {
		dst = appendDocKey(dst, env, element)
	}
	for key, value := range doc.Members() {
		dst = appendDocKey(appendStringKey(dst, env, key), env, value)
	}
	return dst
}
