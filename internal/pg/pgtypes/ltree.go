package pgtypes

import (
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/ltree"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	standardCodecs[LtreeOID] = &codec{parse: parseLtree, format: formatVerbatim, decode: decodeLabels, encode: encodeVersioned, key: ltreeKey}
	standardCodecs[LqueryOID] = &codec{parse: parseLquery, format: formatVerbatim, decode: decodeLabels, encode: encodeVersioned}
}

func parseLtree(env *Env, _ Type, text string) (Value, error) {
	return TextValue(text), ltree.Check(text, env.Version())
}

func parseLquery(env *Env, _ Type, text string) (Value, error) {
	query, err := ltree.ParseQuery(text, env.Version())
	return TextValue(query.String()), err
}

func decodeLabels(env *Env, t Type, data []byte) (Value, error) {
	if len(data) == 0 || data[0] != 1 {
		return Null, pgerr.Unsupported("this version of the binary form of type %s", t)
	}
	return Parse(env, t, string(data[1:]))
}

// ltreeKey orders label by label, so a dot comes before every character.
func ltreeKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	return appendStringKey(dst, Canonical, strings.ReplaceAll(v.text, ".", "\x01"))
}
