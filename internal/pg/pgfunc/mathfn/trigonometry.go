package mathfn

import (
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
)

const radiansPerDegree = math.Pi / 180

func init() {
	unit := func(x float64) bool { return math.Abs(x) <= 1 }
	finite := func(x float64) bool { return !isInf(x) }
	for name, f := range map[string]pgfunc.Scalar{
		"sin":     within(finite, sin),
		"cos":     within(finite, cos),
		"tan":     within(finite, tan),
		"cot":     within(finite, func(x float64) float64 { return 1 / tan(x) }),
		"asin":    within(unit, asin),
		"acos":    within(unit, acos),
		"atan":    floatTotal(atan),
		"sinh":    floatTotal(sinh),
		"cosh":    floatTotal(cosh),
		"tanh":    floatTotal(tanh),
		"asinh":   floatTotal(asinh),
		"acosh":   within(func(x float64) bool { return x >= 1 }, acosh),
		"atanh":   within(unit, atanh),
		"sind":    within(finite, sinDegrees),
		"cosd":    within(finite, cosDegrees),
		"tand":    within(finite, func(x float64) float64 { return unsignedZero(sinDegrees(x) / cosDegrees(x)) }),
		"cotd":    within(finite, func(x float64) float64 { return unsignedZero(cosDegrees(x) / sinDegrees(x)) }),
		"asind":   within(unit, asinDegrees),
		"acosd":   within(unit, acosDegrees),
		"atand":   floatTotal(func(x float64) float64 { return atan(x) / atanOfOne * 45 }),
		"degrees": floatUnary(func(x float64) (float64, error) { return double.divide(x, radiansPerDegree) }),
		"radians": floatUnary(func(x float64) (float64, error) { return double.multiply(x, radiansPerDegree) }),
	} {
		registerAs("(float8)", f, name)
	}
	registerAs("(float8,float8)", floatBinary(func(y, x float64) (float64, error) { return atan2(y, x), nil }), "atan2")
	registerAs("(float8,float8)", floatBinary(func(y, x float64) (float64, error) { return atan2(y, x) / atanOfOne * 45, nil }), "atan2d")
}

// within restricts f to a domain. NaN passes through.
func within(domain func(float64) bool, f func(float64) float64) pgfunc.Scalar {
	return floatUnary(func(x float64) (float64, error) {
		switch {
		case math.IsNaN(x):
			return x, nil
		case !domain(x):
			return 0, pgerr.New(codes.NumericValueOutOfRange, "input is out of range")
		}
		return f(x), nil
	})
}

func unsignedZero(x float64) float64 {
	if x == 0 {
		return 0
	}
	return x
}

// The functions of degrees are scaled by these, which makes them exact at 30, 45 and 60 degrees.
var (
	sinOf30     = sin(toRadians(30))
	versineOf60 = 1 - cos(toRadians(60))
	asinOfHalf  = asin(0.5)
	acosOfHalf  = acos(0.5)
	atanOfOne   = atan(1)
)

func toRadians(degrees float64) float64 { return degrees * radiansPerDegree }

func sinUpTo30(x float64) float64 { return sin(toRadians(x)) / sinOf30 / 2 }

func cosUpTo60(x float64) float64 { return 1 - (1-cos(toRadians(x)))/versineOf60/2 }

// firstQuadrant reflects an angle into 0 to 90 degrees, and gives the signs that its sine and cosine had.
func firstQuadrant(x float64) (angle, sinSign, cosSign float64) {
	angle, sinSign, cosSign = math.Mod(x, 360), 1, 1
	if angle < 0 {
		angle, sinSign = -angle, -sinSign
	}
	if angle > 180 {
		angle, sinSign = 360-angle, -sinSign
	}
	if angle > 90 {
		angle, cosSign = 180-angle, -cosSign
	}
	return angle, sinSign, cosSign
}

func sinDegrees(x float64) float64 {
	angle, sign, _ := firstQuadrant(x)
	if angle <= 30 {
		return sign * sinUpTo30(angle)
	}
	return sign * cosUpTo60(90-angle)
}

func cosDegrees(x float64) float64 {
	angle, _, sign := firstQuadrant(x)
	if angle <= 60 {
		return sign * cosUpTo60(angle)
	}
	return sign * sinUpTo30(90-angle)
}

func asinDegrees(x float64) float64 {
	switch {
	case x < 0:
		return -asinDegrees(-x)
	case x <= 0.5:
		return asin(x) / asinOfHalf * 30
	}
	return 90 - acosDegrees(x)
}

func acosDegrees(x float64) float64 {
	if x > 0.5 {
		return acos(x) / acosOfHalf * 60
	}
	return 90 - asinDegrees(x)
}
