package charset

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// AppendText appends a non-NULL value's text form in the client's encoding.
func (c *Charset) AppendText(dst []byte, env *pgtypes.Env, t pgtypes.Type, v pgtypes.Value) ([]byte, error) {
	start := len(dst)
	switch t.OID {
	case pgtypes.Int2OID, pgtypes.Int4OID, pgtypes.Int8OID:
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case pgtypes.TextOID, pgtypes.VarcharOID, pgtypes.BpcharOID, pgtypes.NumericOID:
		dst = append(dst, v.Text()...)
	default:
		dst = pgtypes.AppendText(dst, env, t, v)
	}
	return c.encodeTail(dst, start)
}

// AppendBinary appends a non-NULL value's binary form, with any text in it in the client's encoding.
func (c *Charset) AppendBinary(dst []byte, t pgtypes.Type, v pgtypes.Value) ([]byte, error) {
	start := len(dst)
	dst = pgtypes.AppendBinary(dst, t, v)
	if c.table != nil && sentAsText(t) {
		return c.encodeTail(dst, start)
	}
	return dst, c.checkNested(t, v)
}

func (c *Charset) encodeTail(dst []byte, start int) ([]byte, error) {
	if c.table == nil {
		return dst, nil
	}
	encoded, err := c.Encode(dst[start:])
	return dst[:start+len(encoded)], err
}

// ParseText reads a value from its text form in the client's encoding.
func (c *Charset) ParseText(env *pgtypes.Env, t pgtypes.Type, data []byte) (pgtypes.Value, error) {
	text, err := c.Decode(data)
	if err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.Parse(env, t, string(text))
}

// ParseBinary reads a value from its binary form, with any text in it in the client's encoding.
func (c *Charset) ParseBinary(env *pgtypes.Env, t pgtypes.Type, data []byte) (v pgtypes.Value, err error) {
	if sentAsText(t) {
		if data, err = c.Decode(data); err != nil {
			return pgtypes.Null, err
		}
	}
	if v, err = pgtypes.Decode(env, t, data); err != nil {
		return pgtypes.Null, err
	}
	return v, c.checkNested(t, v)
}

// sentAsText reports whether t's binary form is its text, give or take an ASCII version byte.
func sentAsText(t pgtypes.Type) bool {
	return t.IsString() || t.IsEnum() || t.IsContrib() && !t.IsArray() && t.Standard() != pgtypes.HstoreOID ||
		t.OID == pgtypes.JSONOID || t.OID == pgtypes.JSONBOID || t.OID == pgtypes.UnknownOID
}

// checkNested refuses text inside a binary array, record, hstore or text search value, where conversion would change the inner lengths.
func (c *Charset) checkNested(t pgtypes.Type, v pgtypes.Value) error {
	if c.table != nil && (t.IsArray() || t.OID == pgtypes.RecordOID || t.Standard() == pgtypes.HstoreOID || pgtypes.OwnOnly(t)) &&
		strings.ContainsFunc(v.Text(), func(r rune) bool { return r >= utf8.RuneSelf }) {
		return pgerr.Unsupported("binary transfer of type %s in encoding %s", t, c.Name)
	}
	return nil
}
