package textfn

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for name, u := range unitOfType {
		for pattern, f := range map[string]pgfunc.Scalar{
			"length(%s)":                  measure(u.count),
			"octet_length(%s)":            measure(inBytes.count),
			"bit_length(%s)":              measure(func(s string) int { return 8 * len(s) }),
			"substr(%s,int4)":             u.substring,
			"substr(%s,int4,int4)":        u.substring,
			"substring(%s,int4)":          u.substring,
			"substring(%s,int4,int4)":     u.substring,
			"overlay(%s,%[1]s,int4)":      u.overlay,
			"overlay(%s,%[1]s,int4,int4)": u.overlay,
			"position(%s,%[1]s)":          u.position,
			"btrim(%s,%[1]s)":             u.trim(leading | trailing),
			"ltrim(%s,%[1]s)":             u.trim(leading),
			"rtrim(%s,%[1]s)":             u.trim(trailing),
		} {
			register(f, fmt.Sprintf(pattern, name))
		}
	}
	register(measure(inCharacters.count), "char_length(text)", "character_length(text)", "textlen(text)")
	register(measure(func(s string) int { return inCharacters.count(unpadded(s)) }),
		"length(bpchar)", "char_length(bpchar)", "character_length(bpchar)")
	register(measure(inBytes.count), "octet_length(bpchar)")
	register(inCharacters.position, "strpos(text,text)")
	register(inCharacters.trim(leading|trailing), "btrim(text)")
	register(inCharacters.trim(leading), "ltrim(text)")
	register(inCharacters.trim(trailing), "rtrim(text)")
	register(left, "left(text,int4)")
	register(right, "right(text,int4)")
	register(splitPart, "split_part(text,text,int4)")
}

func negativeLength() error {
	return pgerr.New(codes.Substring, "negative substring length not allowed")
}

func (u unit) substring(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, skipped := args[0].Text(), args[1].Int()-1
	s = s[u.offset(s, skipped):]
	if len(args) > 2 {
		if args[2].Int() < 0 {
			return pgtypes.Null, negativeLength()
		}
		// Positions before the first use up length.
		s = s[:u.offset(s, args[2].Int()+min(skipped, 0))]
	}
	return pgtypes.TextValue(s), nil
}

func (u unit) overlay(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, insert, start := args[0].Text(), args[1].Text(), args[2].Int()
	replaced := int64(u.count(insert))
	if len(args) > 3 {
		replaced = args[3].Int()
	}
	switch {
	case start <= 0:
		return pgtypes.Null, negativeLength()
	case start+replaced > math.MaxInt32:
		return pgtypes.Null, pgerr.New(codes.NumericValueOutOfRange, "integer out of range")
	}
	return join([]string{s[:u.offset(s, start-1)], insert, s[u.offset(s, start-1+replaced):]}, "")
}

func (u unit) position(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	before, _, found := strings.Cut(args[0].Text(), args[1].Text())
	if !found {
		return pgtypes.IntValue(0), nil
	}
	return pgtypes.IntValue(int64(u.count(before) + 1)), nil
}

type side uint8

const (
	leading side = 1 << iota
	trailing
)

func (u unit) trim(sides side) pgfunc.Scalar {
	trimLeft, trimRight := strings.TrimLeft, strings.TrimRight
	if u == inBytes {
		trimLeft, trimRight = trimLeadingBytes, trimTrailingBytes
	}
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		s, set := args[0].Text(), " "
		if len(args) > 1 {
			set = args[1].Text()
		}
		if sides&leading != 0 {
			s = trimLeft(s, set)
		}
		if sides&trailing != 0 {
			s = trimRight(s, set)
		}
		return pgtypes.TextValue(s), nil
	}
}

func trimLeadingBytes(s, set string) string {
	for s != "" && strings.IndexByte(set, s[0]) >= 0 {
		s = s[1:]
	}
	return s
}

func trimTrailingBytes(s, set string) string {
	for s != "" && strings.IndexByte(set, s[len(s)-1]) >= 0 {
		s = s[:len(s)-1]
	}
	return s
}

func left(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, n := args[0].Text(), args[1].Int()
	if n < 0 {
		n += int64(utf8.RuneCountInString(s))
	}
	return pgtypes.TextValue(s[:inCharacters.offset(s, n)]), nil
}

func right(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, skipped := args[0].Text(), -args[1].Int()
	if skipped <= 0 {
		skipped += int64(utf8.RuneCountInString(s))
	}
	return pgtypes.TextValue(s[inCharacters.offset(s, skipped):]), nil
}

func splitPart(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, delimiter, n := args[0].Text(), args[1].Text(), args[2].Int()
	switch {
	case n == 0:
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "field position must not be zero")
	case delimiter == "" && (n == 1 || n == -1):
		return args[0], nil
	case delimiter == "":
		return pgtypes.TextValue(""), nil
	case n < 0:
		n += int64(strings.Count(s, delimiter)) + 2
	}
	for field := range strings.SplitSeq(s, delimiter) {
		if n--; n == 0 {
			return pgtypes.TextValue(field), nil
		}
	}
	return pgtypes.TextValue(""), nil
}
