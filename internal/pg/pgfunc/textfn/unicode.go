package textfn

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"
	"golang.org/x/text/unicode/norm"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	// Like C.UTF-8, these map each character to exactly one other.
	register(casing(strings.ToUpper, pgtypes.ASCIICasing.Upper), "upper(text)")
	register(casing(strings.ToLower, pgtypes.ASCIICasing.Lower), "lower(text)")
	register(casing(initcap(unicode.MaxRune), initcap(unicode.MaxASCII)), "initcap(text)")
	register(measure(firstCodePoint), "ascii(text)")
	register(chr, "chr(int4)")
	register(unistr, "unistr(text)")
	register(withForm(func(form norm.Form, s string) pgtypes.Value { return pgtypes.TextValue(form.String(s)) }), "normalize(text,text)")
	register(withForm(func(form norm.Form, s string) pgtypes.Value { return pgtypes.BoolValue(form.IsNormalString(s)) }), "is_normalized(text,text)")
}

// casing adapts a change of case, and its form for the collations that know only ASCII letters.
func casing(full, ascii func(string) string) pgfunc.Scalar {
	return func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		if call.ASCII {
			return pgtypes.TextValue(ascii(args[0].Text())), nil
		}
		return pgtypes.TextValue(full(args[0].Text())), nil
	}
}

// initcap takes no character beyond last for a letter.
func initcap(last rune) func(string) string {
	return func(s string) string {
		inWord := false
		return strings.Map(func(r rune) rune {
			switch {
			case r > last:
			case inWord:
				r = unicode.ToLower(r)
			default:
				r = unicode.ToUpper(r)
			}
			inWord = r <= last && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.In(r, unicode.Nl, unicode.Other_Alphabetic))
			return r
		}, s)
	}
}

func firstCodePoint(s string) int {
	if s == "" {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(s)
	return int(r)
}

func chr(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	r := rune(args[0].Int())
	switch {
	case r < 0:
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "character number must be positive")
	case r == 0:
		return pgtypes.Null, pgerr.New(codes.ProgramLimitExceeded, "null character not permitted")
	case r > unicode.MaxRune:
		return pgtypes.Null, pgerr.New(codes.ProgramLimitExceeded, "requested character too large for encoding: %d", r)
	case utf16.IsSurrogate(r):
		return pgtypes.Null, pgerr.New(codes.ProgramLimitExceeded, "requested character not valid for encoding: %d", r)
	}
	return pgtypes.TextValue(string(r)), nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func withForm(f func(norm.Form, string) pgtypes.Value) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		form, known := normalForms[strings.ToUpper(args[1].Text())]
		if !known {
			return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "invalid normalization form: %s", args[1].Text())
		}
		return f(form, args[0].Text()), nil
	}
}

func unistr(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var result strings.Builder
	for s := args[0].Text(); ; {
		plain, _, _ := strings.Cut(s, `\`)
		result.WriteString(plain)
		if s = s[len(plain):]; s == "" {
			return pgtypes.TextValue(result.String()), nil
		}
		r, rest, err := readEscape(s)
		if err == nil && utf16.IsSurrogate(r) {
			r, rest, err = completePair(r, rest)
		}
		if err != nil {
			return pgtypes.Null, err
		}
		result.WriteRune(r)
		s = rest
	}
}

// readEscape reads the escape at the start of s.
func readEscape(s string) (r rune, rest string, err error) {
	if rest, doubled := strings.CutPrefix(s, `\\`); doubled {
		return '\\', rest, nil
	}
	for _, form := range []struct {
		prefix string
		digits int
	}{{`\`, 4}, {`\u`, 4}, {`\+`, 6}, {`\U`, 8}} {
		rest, found := strings.CutPrefix(s, form.prefix)
		if !found || len(rest) < form.digits {
			continue
		}
		switch n, err := strconv.ParseUint(rest[:form.digits], 16, 32); {
		case err != nil:
		case n == 0 || n > unicode.MaxRune:
			return 0, "", pgerr.New(codes.InvalidParameterValue, "invalid Unicode code point: %04X", n)
		default:
			return rune(n), rest[form.digits:], nil
		}
	}
	return 0, "", pgerr.New(codes.Syntax, "invalid Unicode escape").
		WithHint(`Unicode escapes must be \XXXX, \+XXXXXX, \uXXXX, or \UXXXXXXXX.`)
}

// completePair reads the second half of a surrogate pair from the start of s.
func completePair(first rune, s string) (r rune, rest string, err error) {
	const firstLowSurrogate = 0xdc00
	var second rune
	if first < firstLowSurrogate && strings.HasPrefix(s, `\`) {
		if second, rest, err = readEscape(s); err != nil {
			return 0, "", err
		}
	}
	if r = utf16.DecodeRune(first, second); r == unicode.ReplacementChar {
		return 0, "", pgerr.New(codes.Syntax, "invalid Unicode surrogate pair")
	}
	return r, rest, nil
}
