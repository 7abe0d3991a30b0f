// Package mathfn implements Postgres's arithmetic, its mathematical functions, and the casts among numbers.
package mathfn

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// intWidth is an integer type's size in bytes, as in its name.
type intWidth int

var intWidths = []intWidth{2, 4, 8}

// An intOp computes in 64 bits, and reports whether the result fitted in them.
type intOp func(a, b int64) (result int64, fits bool)

func init() {
	for _, left := range intWidths {
		for _, right := range intWidths {
			registerIntArithmetic(left, right)
		}
		registerSameWidth(left)
	}
	for _, w := range []intWidth{4, 8} {
		pgfunc.RegisterScalar(fmt.Sprintf("gcd(int%d,int%[1]d)", w), w.binary(gcd))
		pgfunc.RegisterScalar(fmt.Sprintf("lcm(int%d,int%[1]d)", w), w.binary(lcm))
	}
}

// operatorSignature names a function such as int4pl, or int48pl where the operands' sizes differ.
func operatorSignature(family, operation string, left, right int) string {
	sizes := fmt.Sprint(left)
	if left != right {
		sizes += fmt.Sprint(right)
	}
	return fmt.Sprintf("%s%s%s(%[1]s%[4]d,%[1]s%[5]d)", family, sizes, operation, left, right)
}

func registerIntArithmetic(left, right intWidth) {
	w := max(left, right)
	for operation, f := range map[string]pgfunc.Scalar{
		"pl": w.binary(addInts), "mi": w.binary(subtractInts), "mul": w.binary(multiplyInts), "div": w.division(divideInts),
	} {
		pgfunc.RegisterScalar(operatorSignature("int", operation, int(left), int(right)), f)
	}
}

func registerSameWidth(w intWidth) {
	mod := w.division(func(a, b int64) (int64, bool) { return a % b, true })
	abs := w.unary(func(a int64) (int64, bool) { return max(a, -a), a != math.MinInt64 })
	// The processor ignores the high bits of a shift's count, and C shifts a smallint as an integer.
	countMask := int64(max(w, 4)*8 - 1)
	for pattern, f := range map[string]pgfunc.Scalar{
		"%[1]smod(%[1]s,%[1]s)": mod,
		"mod(%[1]s,%[1]s)":      mod,
		"%[1]sabs(%[1]s)":       abs,
		"abs(%[1]s)":            abs,
		"%[1]sup(%[1]s)":        identity,
		"%[1]sum(%[1]s)":        w.unary(func(a int64) (int64, bool) { return subtractInts(0, a) }),
		"%[1]snot(%[1]s)":       w.unary(func(a int64) (int64, bool) { return ^a, true }),
		"%[1]sand(%[1]s,%[1]s)": w.binary(func(a, b int64) (int64, bool) { return a & b, true }),
		"%[1]sor(%[1]s,%[1]s)":  w.binary(func(a, b int64) (int64, bool) { return a | b, true }),
		"%[1]sxor(%[1]s,%[1]s)": w.binary(func(a, b int64) (int64, bool) { return a ^ b, true }),
		"%[1]sshl(%[1]s,int4)":  w.binary(func(a, b int64) (int64, bool) { return w.wrap(a << (b & countMask)), true }),
		"%[1]sshr(%[1]s,int4)":  w.binary(func(a, b int64) (int64, bool) { return a >> (b & countMask), true }),
	} {
		pgfunc.RegisterScalar(fmt.Sprintf(pattern, fmt.Sprint("int", w)), f)
	}
}

func identity(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return args[0], nil }

// wrap keeps the low bytes of n, as a signed number.
func (w intWidth) wrap(n int64) int64 {
	unused := uint(64 - 8*w)
	return n << unused >> unused
}

func (w intWidth) typeName() string {
	switch w {
	case 2:
		return "smallint"
	case 4:
		return "integer"
	}
	return "bigint"
}

// checked wraps a result, or fails if it is too large for the type.
func (w intWidth) checked(n int64, fits bool) (pgtypes.Value, error) {
	if !fits || w.wrap(n) != n {
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "%s out of range", w.typeName())
	}
	return pgtypes.IntValue(n), nil
}

func (w intWidth) unary(op func(int64) (int64, bool)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) { return w.checked(op(args[0].Int())) }
}

func (w intWidth) binary(op intOp) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return w.checked(op(args[0].Int(), args[1].Int()))
	}
}

func (w intWidth) division(op intOp) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if args[1].Int() == 0 {
			return pgtypes.Null, divisionByZero()
		}
		return w.checked(op(args[0].Int(), args[1].Int()))
	}
}

func divisionByZero() error { return pgerr.New(codes.DivisionByZero, "division by zero") }

func addInts(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }

func subtractInts(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func multiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && (low <= math.MaxInt64 || low == 1<<63 && (a < 0) != (b < 0))
}

func divideInts(a, b int64) (int64, bool) { return a / b, a != math.MinInt64 || b != -1 }

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func gcd(a, b int64) (int64, bool) {
	x, y := magnitude(a), magnitude(b)
	for y != 0 {
		x, y = y, x%y
	}
	return int64(x), x <= math.MaxInt64
}

func lcm(a, b int64) (int64, bool) {
	if a == 0 || b == 0 {
		return 0, true
	}
	divisor, _ := gcd(a, b)
	product, fits := multiplyInts(a/divisor, b)
	return max(product, -product), fits && product != math.MinInt64
}
