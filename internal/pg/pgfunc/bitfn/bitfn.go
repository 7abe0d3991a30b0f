// Package bitfn implements Postgres's functions of bit strings.
package bitfn

import (
	"math"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func register(signature string, f func(args []pgtypes.Value) (pgtypes.Value, error)) {
	pgfunc.RegisterOwnScalar(signature, func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return f(args) })
}

func init() {
	pgfunc.RegisterComparisons("bit", "bit")
	pgfunc.RegisterComparisons("varbit", "varbit")
	for name, op := range map[string]func(a, b byte) byte{
		"and": func(a, b byte) byte { return a & b }, "or": func(a, b byte) byte { return a | b }, "xor": func(a, b byte) byte { return a ^ b },
	} {
		combine := combiner{strings.ToUpper(name), op}
		register("bit"+name+"(bit,bit)", func(args []pgtypes.Value) (pgtypes.Value, error) { return combine.apply(args[0], args[1]) })
		pgfunc.RegisterAggregate(pgfunc.MarkOwn("bit_"+name+"(bit)"), func(*pgfunc.Call) pgfunc.Accumulator { return &accumulator{combiner: combine} })
	}
	for name, measure := range map[string]func(bits string) int{
		"length": func(bits string) int { return len(bits) }, "bit_length": func(bits string) int { return len(bits) },
		"octet_length": func(bits string) int { return (len(bits) + 7) / 8 }, "bit_count": func(bits string) int { return strings.Count(bits, "1") },
	} {
		register(name+"(bit)", func(args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.IntValue(int64(measure(args[0].Text()))), nil
		})
	}
	register("bitnot(bit)", func(args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(strings.Map(func(c rune) rune { return c ^ 1 }, args[0].Text())), nil
	})
	register("bitcat(varbit,varbit)", func(args []pgtypes.Value) (pgtypes.Value, error) { return concat(args[0].Text(), args[1].Text()) })
	register("bitshiftleft(bit,int4)", func(args []pgtypes.Value) (pgtypes.Value, error) {
		return shiftLeft(args[0].Text(), args[1].Int()), nil
	})
	register("bitshiftright(bit,int4)", func(args []pgtypes.Value) (pgtypes.Value, error) {
		return shiftLeft(args[0].Text(), -args[1].Int()), nil
	})
	register("position(bit,bit)", func(args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.IntValue(int64(min(len(args[0].Text()), strings.Index(args[0].Text(), args[1].Text())+1))), nil
	})
	register("substring(bit,int4)", substring)
	register("substring(bit,int4,int4)", substring)
	register("overlay(bit,bit,int4)", overlay)
	register("overlay(bit,bit,int4,int4)", overlay)
	register("get_bit(bit,int4)", oneBit)
	register("set_bit(bit,int4,int4)", oneBit)
	for _, to := range []pgtypes.Type{pgtypes.Int4, pgtypes.Int8} {
		info, _ := pgtypes.Builtin(to.OID)
		pgfunc.RegisterOwnScalar(info.Name+"(bit)", toInteger(to))
	}
	pgfunc.RegisterCaster(castFor)
}

type combiner struct {
	name string
	op   func(a, b byte) byte
}

func (c combiner) apply(a, b pgtypes.Value) (pgtypes.Value, error) {
	bits, other := []byte(a.Text()), b.Text()
	if len(bits) != len(other) {
		return pgtypes.Null, pgerr.New(codes.StringDataLengthMismatch, "cannot %s bit strings of different sizes", c.name)
	}
	for i := range bits {
		bits[i] = '0' | c.op(bits[i], other[i])
	}
	return pgtypes.TextValue(string(bits)), nil
}

type accumulator struct {
	combiner
	bits pgtypes.Value
}

func (a *accumulator) Add(args []pgtypes.Value) (err error) {
	if a.bits.IsNull() {
		a.bits = args[0]
	} else if !args[0].IsNull() {
		a.bits, err = a.apply(a.bits, args[0])
	}
	return err
}

func (a *accumulator) Result() (pgtypes.Value, error) { return a.bits, nil }

func concat(a, b string) (pgtypes.Value, error) {
	if err := pgtypes.CheckLength(int64(len(a) + len(b))); err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.TextValue(a + b), nil
}

func shiftLeft(bits string, by int64) pgtypes.Value {
	lost := int(min(max(by, -by), int64(len(bits))))
	if by < 0 {
		return pgtypes.TextValue(strings.Repeat("0", lost) + bits[:len(bits)-lost])
	}
	return pgtypes.TextValue(bits[lost:] + strings.Repeat("0", lost))
}

// between returns the bits from one place, counted from one, up to another.
func between(bits string, from, to int64) string {
	within := func(place int64) int64 { return min(max(place-1, 0), int64(len(bits))) }
	return bits[within(from):max(within(from), within(to))]
}

func negativeLength() error {
	return pgerr.New(codes.Substring, "negative substring length not allowed")
}

func substring(args []pgtypes.Value) (pgtypes.Value, error) {
	from, to := args[1].Int(), int64(math.MaxInt32)
	if len(args) > 2 {
		if to = from + args[2].Int(); to < from {
			return pgtypes.Null, negativeLength()
		}
	}
	return pgtypes.TextValue(between(args[0].Text(), from, to)), nil
}

func overlay(args []pgtypes.Value) (pgtypes.Value, error) {
	bits, from, length := args[0].Text(), args[2].Int(), int64(len(args[1].Text()))
	if len(args) > 3 {
		length = args[3].Int()
	}
	switch {
	case from <= 0:
		return pgtypes.Null, negativeLength()
	case from+length > math.MaxInt32:
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "integer out of range")
	}
	return concat(between(bits, 1, from)+args[1].Text(), between(bits, from+length, math.MaxInt32))
}

// oneBit is get_bit, and with a third argument set_bit.
func oneBit(args []pgtypes.Value) (pgtypes.Value, error) {
	bits, at := args[0].Text(), int(args[1].Int())
	switch {
	case at < 0 || at >= len(bits):
		return pgtypes.Null, pgerr.New(codes.ArraySubscript, "bit index %d out of valid range (0..%d)", at, len(bits)-1)
	case len(args) == 2:
		return pgtypes.IntValue(int64(bits[at] & 1)), nil
	case args[2].Int() != 0 && args[2].Int() != 1:
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "new bit must be 0 or 1")
	}
	return pgtypes.TextValue(bits[:at] + strconv.FormatInt(args[2].Int(), 2) + bits[at+1:]), nil
}

func castFor(from, to pgtypes.Type, explicit bool) pgfunc.Scalar {
	switch {
	case from.IsBits() && to.IsBits():
		return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			return pgtypes.Fit(to, args[0], explicit)
		}
	case from.IsBits() && to.IsInteger():
		return toInteger(to)
	case from.IsInteger() && to.IsBits():
		return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
			bits := make([]byte, max(to.Mod, 1))
			for i := range bits {
				bits[i] = '0' | byte(args[0].Int()>>(len(bits)-1-i)&1)
			}
			return pgtypes.TextValue(string(bits)), nil
		}
	}
	return nil
}

func toInteger(to pgtypes.Type) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		width := 8 * int(to.Size())
		if len(args[0].Text()) > width {
			return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "%s out of range", to)
		}
		n, err := strconv.ParseUint("0"+args[0].Text(), 2, 64)
		return pgtypes.IntValue(int64(n) << (64 - width) >> (64 - width)), err
	}
}
