package pgtypes

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

// PointOID is that of point, the one geometric type here.
const PointOID OID = 600

func init() {
	codecs[PointOID] = &codec{
		parse: parsePoint, decode: decodePoint,
		format: func(dst []byte, env *Env, _ Type, v Value) []byte {
			x, y := v.Point()
			return appendPoint(dst, env, x, y)
		},
		encode: func(dst []byte, _ Type, v Value) []byte {
			x, y := v.Point()
			return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, math.Float64bits(x)), math.Float64bits(y))
		},
	}
}

func appendPoint(dst []byte, env *Env, x, y float64) []byte {
	dst = float8Width.format(append(dst, '('), env, Float8, FloatValue(x))
	return append(float8Width.format(append(dst, ','), env, Float8, FloatValue(y)), ')')
}

// PointValue wraps two coordinates.
func PointValue(x, y float64) Value { return TextValue(string(appendPoint(nil, Canonical, x, y))) }

// Point unwraps them.
func (v Value) Point() (x, y float64) {
	x, y, _ = readPoint(v.text) // PointValue has spelled it.
	return x, y
}

func parsePoint(_ *Env, _ Type, text string) (Value, error) {
	x, y, err := readPoint(text)
	return PointValue(x, y), err
}

func readPoint(text string) (x, y float64, err error) {
	pair := strings.Trim(text, inputSpaces)
	if strings.HasPrefix(pair, "(") && strings.HasSuffix(pair, ")") {
		pair = pair[1 : len(pair)-1]
	}
	first, second, _ := strings.Cut(pair, ",")
	var coordinates [2]Value
	for i, number := range []string{first, second} {
		if coordinates[i], err = float8Width.parse(Canonical, Float8, number); pgerr.Is(err, codes.InvalidTextRepresentation) {
			return 0, 0, invalidInput(Of(PointOID), text)
		} else if err != nil {
			return 0, 0, err
		}
	}
	return coordinates[0].Float(), coordinates[1].Float(), nil
}

func decodePoint(_ *Env, _ Type, data []byte) (Value, error) {
	const size = 8
	if err := checkBinarySize(data, 2*size); err != nil {
		return Null, err
	}
	return PointValue(math.Float64frombits(binary.BigEndian.Uint64(data)), math.Float64frombits(binary.BigEndian.Uint64(data[size:]))), nil
}
