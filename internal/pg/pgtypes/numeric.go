package pgtypes

import "github.com/yoda-proxy/yoda/internal/pg/decimal"

func init() {
	codecs[NumericOID] = &codec{
		parse: parseNumeric, format: formatVerbatim, decode: decodeNumeric, encode: encodeNumeric, fit: fitNumeric, key: numericKey,
	}
}

// NumericValue wraps a decimal that passes its Check.
func NumericValue(d decimal.Decimal) Value { return TextValue(d.String()) }

// CheckedNumeric wraps the result of arithmetic, which may have outgrown the type.
func CheckedNumeric(d decimal.Decimal) (Value, error) {
	if err := d.Check(); err != nil {
		return Null, err
	}
	return NumericValue(d), nil
}

// Numeric unwraps a numeric.
func (v Value) Numeric() decimal.Decimal { return decimal.MustParse(v.text) }

func parseNumeric(_ *Env, _ Type, text string) (Value, error) {
	d, err := decimal.Parse(text)
	if err != nil {
		return Null, err
	}
	return respelled(text, d), nil
}

// respelled is NumericValue, saving the allocation where text already spells d.
func respelled(text string, d decimal.Decimal) Value {
	var buffer [48]byte
	if spelled := d.Append(buffer[:0]); string(spelled) != text {
		return TextValue(string(spelled))
	}
	return TextValue(text)
}

func decodeNumeric(_ *Env, _ Type, data []byte) (Value, error) {
	if err := checkBinarySize(data, decimal.BinarySize(data)); err != nil {
		return Null, err
	}
	d, err := decimal.Decode(data)
	return NumericValue(d), err
}

func encodeNumeric(dst []byte, _ Type, v Value) []byte { return v.Numeric().AppendBinary(dst) }

func fitNumeric(t Type, v Value, _ bool) (Value, error) {
	precision, scale, limited := t.NumericLimits()
	if !limited {
		return v, nil
	}
	d, err := v.Numeric().Fit(precision, scale)
	return respelled(v.text, d), err
}

func numericKey(dst []byte, _ *Env, _ Type, v Value) []byte { return v.Numeric().AppendKey(dst) }
