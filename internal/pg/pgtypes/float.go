package pgtypes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
)

func init() {
	codecs[Float4OID] = &codec{parse: float4Width.parse, format: float4Width.format, decode: decodeFloat4, encode: encodeFloat4, key: floatKey}
	codecs[Float8OID] = &codec{parse: float8Width.parse, format: float8Width.format, decode: decodeFloat8, encode: integerEncoder(8), key: floatKey}
}

// NaN is the float NaN with the bits that Postgres sends, which differ from those of math.NaN.
var NaN = FloatValue(math.Float64frombits(0x7ff8 << 48))

type floatWidth struct {
	bits int
	// digits is how many decimal digits always survive a round trip.
	digits int
	// sparseFrom is where neighbouring floats come to be more than one apart.
	sparseFrom float64
}

var (
	float4Width = floatWidth{bits: 32, digits: 6, sparseFrom: 1 << 24}
	float8Width = floatWidth{bits: 64, digits: 15, sparseFrom: 1 << 53}
)

var leadingFloat = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

func (w floatWidth) parse(_ *Env, t Type, text string) (Value, error) {
	trimmed := strings.Trim(text, inputSpaces)
	number, exponentMark := strings.ToLower(trimmed), "e"
	switch {
	case number == "+nan" || number == "-nan":
		number = "nan"
	case strings.Contains(number, "_"):
		return Null, invalidInput(t, text)
	case strings.Contains(number, "x"):
		// Go requires the exponent of a hexadecimal float, and C does not.
		if exponentMark = "p"; !strings.Contains(number, exponentMark) {
			number += "p0"
		}
	}
	f, err := strconv.ParseFloat(number, w.bits)
	if errors.Is(err, strconv.ErrSyntax) {
		if start := leadingFloat.FindString(trimmed); start != "" && start != trimmed { // Postgres checks its range before what follows it.
			if _, err := w.parse(nil, t, start); err != nil {
				return Null, err
			}
		}
		return Null, invalidInput(t, text)
	}
	if mantissa, _, _ := strings.Cut(number, exponentMark); err != nil || f == 0 && strings.Trim(mantissa, "+-0.x") != "" {
		if w.bits == 64 {
			text = trimmed
		}
		return Null, pgerr.New(codes.NumericValueOutOfRange, `"%s" is out of range for type %s`, text, t)
	}
	if math.IsNaN(f) {
		return NaN, nil
	}
	return FloatValue(f), nil
}

func (w floatWidth) format(dst []byte, env *Env, _ Type, v Value) []byte {
	f := v.Float()
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case env.ExtraFloatDigits <= 0:
		return strconv.AppendFloat(dst, f, 'g', max(w.digits+env.ExtraFloatDigits, 1), 64)
	case size >= w.sparseFrom:
		return w.appendSparse(dst, f)
	case f != 0 && size < w.round(1e-4) || size >= math.Pow10(w.digits):
		return strconv.AppendFloat(dst, f, 'e', -1, w.bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, w.bits)
}

func (w floatWidth) round(f float64) float64 {
	if w.bits == 32 {
		return float64(float32(f))
	}
	return f
}

// appendSparse prints a large float. Its shortest digits may lie exactly halfway to a neighbour, where
// Postgres prints more of them rather than rely on how a reader breaks the tie.
func (w floatWidth) appendSparse(dst []byte, f float64) []byte {
	text := strconv.AppendFloat(nil, f, 'e', -1, w.bits)
	for places := max(bytes.IndexByte(text, 'e')-len("-0."), 0); !w.readsBackWithoutTie(string(text), f); places++ {
		text = strconv.AppendFloat(text[:0], f, 'e', places, w.bits)
	}
	return append(dst, text...)
}

// readsBackWithoutTie reports whether the integer that text spells, and anything very near it, rounds to f.
func (w floatWidth) readsBackWithoutTie(text string, f float64) bool {
	exact, _ := new(big.Rat).SetString(text)
	for _, nudge := range []int64{-1, 1} {
		near := new(big.Rat).Add(exact, big.NewRat(nudge, 4))
		read, _ := near.Float64()
		if w.bits == 32 {
			narrow, _ := near.Float32()
			read = float64(narrow)
		}
		if read != f {
			return false
		}
	}
	return true
}

func decodeFloat4(_ *Env, _ Type, data []byte) (Value, error) {
	n, err := readBigEndian(data, 4)
	return FloatValue(float64(math.Float32frombits(uint32(n)))), err
}

func decodeFloat8(_ *Env, _ Type, data []byte) (Value, error) {
	n, err := readBigEndian(data, 8)
	return FloatValue(math.Float64frombits(uint64(n))), err
}

func encodeFloat4(dst []byte, _ Type, v Value) []byte {
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
}

// floatKey makes the two zeros equal, and puts every NaN after infinity.
func floatKey(dst []byte, _ *Env, _ Type, v Value) []byte {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return appendIntKey(dst, math.MaxInt64)
	case v.word < 0:
		return appendIntKey(dst, -(v.word & math.MaxInt64))
	}
	return appendIntKey(dst, v.word)
}
