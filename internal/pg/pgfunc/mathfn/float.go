package mathfn

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// floatWidth is a float type's size in bytes, as in its name.
type floatWidth int

const (
	single floatWidth = 4
	double floatWidth = 8
)

func init() {
	for _, left := range []floatWidth{single, double} {
		for _, right := range []floatWidth{single, double} {
			w := max(left, right)
			for operation, op := range map[string]func(a, b float64) (float64, error){
				"pl": w.add, "mi": w.subtract, "mul": w.multiply, "div": w.divide,
			} {
				pgfunc.RegisterScalar(operatorSignature("float", operation, int(left), int(right)), floatBinary(op))
			}
		}
		name := fmt.Sprint("float", left)
		registerAs("("+name+")", floatTotal(math.Abs), "abs", name+"abs")
		registerAs("("+name+")", floatTotal(func(x float64) float64 { return -x }), name+"um")
		registerAs("("+name+")", identity, name+"up")
	}
	registerAs("(float8)", floatTotal(math.RoundToEven), "round", "dround")
	registerAs("(float8)", floatTotal(math.Trunc), "trunc", "dtrunc")
	registerAs("(float8)", floatTotal(math.Ceil), "ceil", "ceiling")
	registerAs("(float8)", floatTotal(math.Floor), "floor")
	registerAs("(float8)", floatTotal(floatSign), "sign")
	registerAs("(float8)", floatTotal(cbrt), "cbrt", "dcbrt")
	registerAs("(float8)", floatUnary(floatSqrt), "sqrt", "dsqrt")
	registerAs("(float8)", floatUnary(floatExp), "exp", "dexp")
	registerAs("(float8)", logarithm(ln), "ln", "dlog1")
	registerAs("(float8)", logarithm(log10), "log", "log10", "dlog10")
	registerAs("(float8,float8)", floatBinary(floatPower), "power", "pow", "dpow")
	registerAs("()", floatSource(rand.Float64), "random")
	registerAs("()", floatSource(func() float64 { return math.Pi }), "pi")
}

// registerAs registers one function under each of its names.
func registerAs(parameters string, f pgfunc.Scalar, names ...string) {
	for _, name := range names {
		pgfunc.RegisterScalar(name+parameters, f)
	}
}

func floatSource(f func() float64) pgfunc.Scalar {
	return func(*pgfunc.Call, []pgtypes.Value) (pgtypes.Value, error) { return pgtypes.FloatValue(f()), nil }
}

// floatTotal adapts a function that cannot fail.
func floatTotal(f func(float64) float64) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.FloatValue(f(args[0].Float())), nil
	}
}

func floatUnary(f func(float64) (float64, error)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		result, err := f(args[0].Float())
		return pgtypes.FloatValue(result), err
	}
}

func floatBinary(f func(a, b float64) (float64, error)) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		result, err := f(args[0].Float(), args[1].Float())
		return pgtypes.FloatValue(result), err
	}
}

func isInf(x float64) bool { return math.IsInf(x, 0) }

// checked rounds a result to the type, and fails if it is infinite or zero when its operands do not explain that.
// A double has over twice a single's digits, so rounding twice gives what single-precision arithmetic would.
func (w floatWidth) checked(result float64, mayBeInfinite, mayBeZero bool) (float64, error) {
	if w == single {
		result = float64(float32(result))
	}
	switch {
	case isInf(result) && !mayBeInfinite:
		return 0, pgerr.New(codes.NumericValueOutOfRange, "value out of range: overflow")
	case result == 0 && !mayBeZero:
		return 0, pgerr.New(codes.NumericValueOutOfRange, "value out of range: underflow")
	}
	return result, nil
}

func (w floatWidth) add(a, b float64) (float64, error) {
	return w.checked(a+b, isInf(a) || isInf(b), true)
}

func (w floatWidth) subtract(a, b float64) (float64, error) {
	return w.checked(a-b, isInf(a) || isInf(b), true)
}

func (w floatWidth) multiply(a, b float64) (float64, error) {
	return w.checked(a*b, isInf(a) || isInf(b), a == 0 || b == 0)
}

func (w floatWidth) divide(a, b float64) (float64, error) {
	if b == 0 && !math.IsNaN(a) {
		return 0, divisionByZero()
	}
	return w.checked(a/b, isInf(a), a == 0 || isInf(b))
}

func floatSign(x float64) float64 {
	switch {
	case x > 0:
		return 1
	case x < 0:
		return -1
	}
	return 0
}

func floatSqrt(x float64) (float64, error) {
	if x < 0 {
		return 0, pgerr.New(codes.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
	}
	return math.Sqrt(x), nil
}

func floatExp(x float64) (float64, error) { return double.checked(exp(x), isInf(x), isInf(x)) }

func logarithm(f func(float64) float64) pgfunc.Scalar {
	return floatUnary(func(x float64) (float64, error) {
		switch {
		case x == 0:
			return 0, pgerr.New(codes.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
		case x < 0:
			return 0, pgerr.New(codes.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
		}
		return f(x), nil
	})
}

func floatPower(x, y float64) (float64, error) {
	switch {
	case x == 0 && y < 0:
		return 0, pgerr.New(codes.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
	case x < 0 && math.Floor(y) < y:
		return 0, pgerr.New(codes.InvalidArgumentForPowerFunction,
			"a negative number raised to a non-integer power yields a complex result")
	}
	unbounded := isInf(x) || isInf(y)
	return double.checked(pow(x, y), unbounded, unbounded || x == 0)
}
