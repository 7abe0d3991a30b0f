package pgtypes

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/textsearch"
)

func init() {
	codecs[BoolOID] = &codec{parse: parseBoolean, format: formatBoolean, decode: decodeBoolean, encode: integerEncoder(1), key: intKey}
	for oid, size := range map[OID]int{Int2OID: 2, Int4OID: 4, Int8OID: 8} {
		codecs[oid] = &codec{
			parse: integerParser(size), format: formatInteger, decode: integerDecoder(size), encode: integerEncoder(size), key: intKey,
		}
	}
	codecs[OidOID] = &codec{parse: parseOID, format: formatInteger, decode: decodeOID, encode: integerEncoder(4), key: intKey}
	codecs[XidOID] = codecs[OidOID]
	reg := &codec{parse: parseReg, format: formatReg, decode: decodeOID, encode: integerEncoder(4), key: intKey}
	for _, oid := range regTypes {
		codecs[oid] = reg
	}
}

var regTypes = []OID{
	RegProcOID, RegProcedureOID, RegOperOID, RegOperatorOID, RegClassOID, RegTypeOID, RegNamespaceOID, RegRoleOID, RegConfigOID,
}

// IsObjectID reports whether t is oid or one of the reg* types.
func (t Type) IsObjectID() bool {
	return t.OID == OidOID || t.Def == nil && codecs[t.OID] == codecs[RegClassOID]
}

// ParseBool reads any of Postgres's spellings of a boolean: on, off, 1, 0, and prefixes of true, false, yes and no.
func ParseBool(text string) (value, valid bool) {
	switch strings.ToLower(text) {
	case "t", "tr", "tru", "true", "y", "ye", "yes", "on", "1":
		return true, true
	case "f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0":
		return false, true
	}
	return false, false
}

func parseBoolean(_ *Env, t Type, text string) (Value, error) {
	value, valid := ParseBool(strings.Trim(text, inputSpaces))
	if !valid {
		return Null, invalidInput(t, text)
	}
	return BoolValue(value), nil
}

func formatBoolean(dst []byte, _ *Env, _ Type, v Value) []byte {
	if v.Bool() {
		return append(dst, 't')
	}
	return append(dst, 'f')
}

func decodeBoolean(_ *Env, _ Type, data []byte) (Value, error) {
	if err := checkBinarySize(data, 1); err != nil {
		return Null, err
	}
	return BoolValue(data[0] != 0), nil
}

func integerParser(size int) func(*Env, Type, string) (Value, error) {
	return func(_ *Env, t Type, text string) (Value, error) {
		n, err := strconv.ParseInt(text, 10, 8*size)
		if err != nil {
			n, err = strconv.ParseInt(strings.Trim(text, inputSpaces), 10, 8*size)
		}
		switch {
		case errors.Is(err, strconv.ErrRange):
			return Null, inputOutOfRange(t, text)
		case err != nil:
			return Null, invalidInput(t, text)
		}
		return IntValue(n), nil
	}
}

func inputOutOfRange(t Type, text string) error {
	return pgerr.New(codes.NumericValueOutOfRange, `value "%s" is out of range for type %s`, text, t)
}

func formatInteger(dst []byte, _ *Env, _ Type, v Value) []byte {
	return strconv.AppendInt(dst, v.word, 10)
}

func integerDecoder(size int) func(*Env, Type, []byte) (Value, error) {
	return func(_ *Env, _ Type, data []byte) (Value, error) {
		n, err := readBigEndian(data, size)
		return IntValue(n), err
	}
}

// readBigEndian reads a signed integer that fills data.
func readBigEndian(data []byte, size int) (int64, error) {
	if err := checkBinarySize(data, size); err != nil {
		return 0, err
	}
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n, nil
}

func integerEncoder(size int) func([]byte, Type, Value) []byte {
	return func(dst []byte, _ Type, v Value) []byte {
		for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
			dst = append(dst, byte(v.word>>shift))
		}
		return dst
	}
}

// parseOID also takes negative numbers, as the unsigned values with the same 32 bits.
func parseOID(env *Env, t Type, text string) (Value, error) {
	v, err := integerParser(8)(env, t, text)
	if err != nil {
		return Null, err
	}
	if v.word < math.MinInt32 || v.word > math.MaxUint32 {
		return Null, inputOutOfRange(t, text)
	}
	return IntValue(int64(uint32(v.word))), nil
}

func decodeOID(_ *Env, _ Type, data []byte) (Value, error) {
	n, err := readBigEndian(data, 4)
	return IntValue(int64(uint32(n))), err
}

// noObject is how a reg* type spells OID zero. A dash would be an operator's name.
func noObject(t Type) string {
	if t.OID == RegOperOID || t.OID == RegOperatorOID {
		return "0"
	}
	return "-"
}

func parseReg(env *Env, t Type, text string) (Value, error) {
	switch {
	case text == noObject(t):
		return IntValue(0), nil
	case text != "" && strings.Trim(text, "0123456789") == "":
		return parseOID(env, Oid, text)
	case t.OID == RegConfigOID:
		config, err := FindSearchConfig(text)
		return IntValue(config.OID), err
	case env.Objects == nil:
		return Null, pgerr.Unsupported("looking up a %s by name here", t)
	}
	oid, err := env.Objects.ObjectOID(t.OID, text)
	return IntValue(int64(oid)), err
}

func formatReg(dst []byte, env *Env, t Type, v Value) []byte {
	if v.word == 0 {
		return append(dst, noObject(t)...)
	}
	if t.OID == RegConfigOID {
		if config, err := textsearch.ConfigByOID(v.word); err == nil {
			return append(dst, config.Name...)
		}
	} else if env.Objects != nil {
		if name := env.Objects.ObjectName(t.OID, OID(v.word)); name != "" {
			return append(dst, name...)
		}
	}
	return strconv.AppendInt(dst, v.word, 10)
}
