package traits

import (
	"slices"
	"strings"
	"unicode"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/charset"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

const (
	utf8Encoding = "UTF8"
	// bytesEncoding takes each byte for a character.
	bytesEncoding = "SQL_ASCII"
)

// The mirror holds text as UTF-8. In another encoding, only these functions of text are known to give the same.
var (
	// wholeTextFunctions do not look inside their texts.
	wholeTextFunctions = strings.Fields(`count min max string_agg array_agg lag lead first_value last_value nth_value mode percentile_disc
		textcat anytextcat textanycat concat concat_ws unnest cardinality array_length date_trunc date_part extract timezone`)
	// characterFunctions count in characters.
	characterFunctions = strings.Fields(`length char_length character_length substr substring left right position strpos starts_with replace
		split_part btrim ltrim rtrim lpad rpad reverse repeat translate textlike textnlike bpcharlike bpcharnlike like_escape to_char`)
)

func (t *Traits) encodingLimit() string { return "the upstream's encoding is " + t.encoding }

func (t *Traits) encodingObstacle(stmt *plan.Statement) string {
	if t.encoding == utf8Encoding {
		return ""
	}
	if slices.ContainsFunc(stmt.Procs, t.readsEncoding) || anyExpr(stmt.Query, t.isEncoded) {
		return t.encodingLimit()
	}
	return ""
}

func (t *Traits) readsEncoding(proc *pgsig.Proc) bool {
	hasText := slices.ContainsFunc(append([]pgtypes.OID{proc.Result}, proc.Args...), func(oid pgtypes.OID) bool {
		category, _ := pgtypes.Of(oid).Category()
		return category == pgtypes.CategoryPseudo || holdsText(pgtypes.Of(oid)) || oid == pgtypes.JSONOID
	})
	return hasText && proc.Schema != catalog.YodaSchema && !slices.Contains(wholeTextFunctions, proc.Name) && (t.encoding == bytesEncoding || !slices.Contains(characterFunctions, proc.Name))
}

// isEncoded finds the casts and constants that depend on the encoding.
func (t *Traits) isEncoded(e plan.Expr) bool {
	to := e.Type()
	if elem, isArray := to.Elem(); isArray {
		to = elem
	}
	madeOfBytes := slices.Contains([]pgtypes.OID{pgtypes.ByteaOID, pgtypes.NameOID, pgtypes.CharOID, pgtypes.JSONBOID}, to.OID)
	switch e := e.(type) {
	case *plan.Cast:
		return madeOfBytes || to.IsString() && to.Mod != pgtypes.NoMod && t.encoding == bytesEncoding
	case *plan.Param:
		return madeOfBytes
	case *plan.Const:
		text := e.Value.Text()
		return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) && (madeOfBytes || !t.canEncode(text))
	}
	return false
}

func (t *Traits) canEncode(text string) bool {
	encoding, err := charset.Find(t.encoding)
	if err == nil {
		_, err = encoding.Encode([]byte(text))
	}
	return err == nil && t.encoding != bytesEncoding
}

// sortsAsUTF8 reports whether the encoding's bytes are in the order of their characters' code points.
func (t *Traits) sortsAsUTF8() bool {
	return t.encoding == utf8Encoding || t.encoding == bytesEncoding || t.encoding == "LATIN1"
}
