package litecodec

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Load reads a stored value. Beside the canonical form it takes the spellings that other programs use.
func Load(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, error) {
	if loaded, done := loadCanonical(t, v); done {
		return loaded, nil
	}
	loaded, err := loadForeign(t, v)
	if err != nil {
		cause := pgerr.From(err)
		if cause == errNumberAsTime {
			return pgtypes.Null, pgerr.New(cause.Code, "stored value %.100s cannot be read as type %s: %s", printable(v), t, cause.Message)
		}
		return pgtypes.Null, pgerr.New(cause.Code, "stored value %.100s cannot be read as type %s", printable(v), t).
			WithDetail("%s", cause.Message).WithHint("Another program may have written it to the SQLite file.")
	}
	return loaded, nil
}

// LoadTrusted is Load for a value that Store is known to have made: it does not parse JSON, arrays and records again.
func LoadTrusted(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, error) {
	if loaded, done := loadCanonical(t, v); done {
		return loaded, nil
	}
	if v.Kind() == sqlite.KindText && isStructured(t) && isText(v.Text()) {
		return pgtypes.TextValue(v.Text()), nil
	}
	return Load(t, v)
}

func isStructured(t pgtypes.Type) bool {
	return t.Kind() == pgtypes.KindText && !t.IsString() &&
		t.OID != pgtypes.NumericOID && t.OID != pgtypes.UUIDOID && t.OID != pgtypes.ByteaOID
}

// loadCanonical reads the forms that are cheap to recognise.
func loadCanonical(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, bool) {
	switch v.Kind() {
	case sqlite.KindNull:
		return pgtypes.Null, true
	case sqlite.KindInteger:
		return pgtypes.IntValue(v.Int()), holdsInteger(t, v.Int())
	case sqlite.KindReal:
		f := v.Float()
		return pgtypes.FloatValue(f), t.OID == pgtypes.Float8OID || t.OID == pgtypes.Float4OID && float64(float32(f)) == f
	case sqlite.KindBlob:
		return pgtypes.TextValue(v.Text()), t.OID == pgtypes.ByteaOID
	}
	text := v.Text()
	switch t.OID {
	case pgtypes.TextOID, pgtypes.VarcharOID, pgtypes.NameOID:
		// SQLite has no length limits, and text that exceeds ours is better shown than refused.
		return pgtypes.TextValue(text), isText(text)
	case pgtypes.BpcharOID:
		return pgtypes.TextValue(text), isText(text) && utf8.RuneCountInString(text) >= int(t.Mod-4)
	case pgtypes.NumericOID:
		return pgtypes.TextValue(text), isCanonicalNumeric(t, text)
	case pgtypes.UUIDOID:
		return pgtypes.TextValue(text), isCanonicalUUID(text)
	case pgtypes.DateOID, pgtypes.TimeOID, pgtypes.TimestampOID, pgtypes.TimestampTZOID:
		n, valid := parseTemporal(t.OID, text)
		return pgtypes.IntValue(n), valid
	}
	return pgtypes.Null, false
}

func holdsInteger(t pgtypes.Type, n int64) bool {
	switch t.OID {
	case pgtypes.Int8OID:
		return true
	case pgtypes.Int4OID:
		return n == int64(int32(n))
	case pgtypes.Int2OID:
		return n == int64(int16(n))
	case pgtypes.BoolOID:
		return n == 0 || n == 1
	}
	return t.Kind() == pgtypes.KindInt && !isTemporal(t) && n == int64(uint32(n))
}

func isText(s string) bool { return utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 }

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return s != ""
}

func isCanonicalNumeric(t pgtypes.Type, text string) bool {
	digits, negative := strings.CutPrefix(text, "-")
	whole, fraction, hasPoint := strings.Cut(digits, ".")
	if !isDigits(whole) || hasPoint && !isDigits(fraction) || len(whole) > 1 && whole[0] == '0' ||
		negative && strings.Trim(digits, "0.") == "" {
		return false
	}
	precision, scale, limited := t.NumericLimits()
	return !limited || len(fraction) == scale && len(whole) <= precision-scale
}

func isCanonicalUUID(text string) bool {
	for i := range len(text) {
		wantDash, c := i == 8 || i == 13 || i == 18 || i == 23, text[i]
		if wantDash != (c == '-') || !wantDash && c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	return len(text) == 36
}

func loadForeign(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, error) {
	const uuidBytes = 16
	switch {
	case v.Kind() == sqlite.KindInteger || v.Kind() == sqlite.KindReal:
		return loadNumber(t, v)
	case t.OID == pgtypes.ByteaOID:
		return pgtypes.TextValue(v.Text()), nil
	case t.OID == pgtypes.UUIDOID && v.Kind() == sqlite.KindBlob && len(v.Text()) == uuidBytes:
		return loadText(t, hex.EncodeToString([]byte(v.Text())))
	}
	return loadText(t, v.Text())
}

func loadText(t pgtypes.Type, text string) (pgtypes.Value, error) {
	if !isText(text) {
		return pgtypes.Null, pgerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	if loaded, done := loadCanonical(t, sqlite.Text(text)); done {
		return loaded, nil
	}
	switch {
	case t.OID == pgtypes.ByteaOID:
		return pgtypes.TextValue(text), nil
	case isTemporal(t):
		return loadTemporalText(t, text)
	}
	return pgtypes.Parse(pgtypes.Canonical, t, text)
}

func loadNumber(t pgtypes.Type, v sqlite.Value) (pgtypes.Value, error) {
	isReal := v.Kind() == sqlite.KindReal
	switch {
	case isTemporal(t):
		return pgtypes.Null, errNumberAsTime
	case t.OID == pgtypes.BoolOID:
		// SQLite takes every number but zero as true.
		return pgtypes.BoolValue(isReal && v.Float() != 0 || !isReal && v.Int() != 0), nil
	case t.OID == pgtypes.Float8OID:
		return pgtypes.FloatValue(float64(v.Int())), nil
	case !isReal:
		return loadText(t, strconv.FormatInt(v.Int(), 10))
	case math.IsInf(v.Float(), 0):
		return loadText(t, strings.Replace(strconv.FormatFloat(v.Float(), 'f', 0, 64), "Inf", "Infinity", 1))
	case t.IsString():
		return loadText(t, v.String())
	}
	return loadText(t, strconv.FormatFloat(v.Float(), 'f', -1, 64))
}

// printable spells a value for an error message, which must itself be valid text.
func printable(v sqlite.Value) string {
	if v.Kind() == sqlite.KindText && !isText(v.Text()) {
		v = sqlite.Blob(v.Text())
	}
	return v.String()
}
