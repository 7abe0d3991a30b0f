package pgtypes

import (
	"encoding/hex"
	"strings"
)

func init() {
	codecs[UUIDOID] = &codec{parse: parseUUID, format: formatVerbatim, decode: decodeUUID, encode: encodeUUID, key: uuidKey}
}

// UUIDValue wraps a UUID's bytes.
func UUIDValue(id [16]byte) Value {
	text := make([]byte, 0, 36)
	for i := 0; i < len(id); i += 2 {
		if i >= 4 && i <= 10 {
			text = append(text, '-')
		}
		text = hex.AppendEncode(text, id[i:i+2])
	}
	return TextValue(string(text))
}

// UUID unwraps a UUID's bytes.
func (v Value) UUID() [16]byte {
	id, _ := readUUID(v.text)
	return id
}

// readUUID takes 32 digits, perhaps in braces, with a hyphen allowed between any groups of four.
func readUUID(text string) (id [16]byte, valid bool) {
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = text[1 : len(text)-1]
	}
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			text = strings.TrimPrefix(text, "-")
		}
		if len(text) < 4 {
			return id, false
		}
		if _, err := hex.Decode(id[i:], []byte(text[:4])); err != nil {
			return id, false
		}
		text = text[4:]
	}
	return id, text == ""
}

func parseUUID(_ *Env, t Type, text string) (Value, error) {
	id, valid := readUUID(text)
	if !valid {
		return Null, invalidInput(t, text)
	}
	return UUIDValue(id), nil
}

func decodeUUID(_ *Env, _ Type, data []byte) (Value, error) {
	if err := checkBinarySize(data, 16); err != nil {
		return Null, err
	}
	return UUIDValue([16]byte(data)), nil
}

func encodeUUID(dst []byte, _ Type, v Value) []byte {
	id := v.UUID()
	return append(dst, id[:]...)
}

func uuidKey(dst []byte, _ *Env, t Type, v Value) []byte { return encodeUUID(dst, t, v) }
