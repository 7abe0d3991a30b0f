package mathfn

import (
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func toChar(from pgtypes.Type) conversion {
	if from.IsString() {
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.CharValue(v.Char()) })
	}
	return func(_ *pgtypes.Env, v pgtypes.Value) (pgtypes.Value, error) {
		if int64(int8(v.Int())) != v.Int() {
			return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, `"char" out of range`)
		}
		return pgtypes.CharValue(byte(v.Int())), nil
	}
}

func toString(from, to pgtypes.Type) conversion {
	switch {
	case from.OID == pgtypes.BoolOID:
		return total(func(v pgtypes.Value) pgtypes.Value { return pgtypes.TextValue(strconv.FormatBool(v.Bool())) })
	case !from.IsString() && from.OID != pgtypes.CharOID && from.OID != pgtypes.NodeTreeOID:
		return nil
	}
	return total(func(v pgtypes.Value) pgtypes.Value {
		text := v.Text()
		if to.OID == pgtypes.NameOID {
			text = pgtypes.TruncateName(text)
		}
		if from.OID == pgtypes.BpcharOID {
			text = strings.TrimRight(text, " ")
		}
		return pgtypes.TextValue(text)
	})
}
