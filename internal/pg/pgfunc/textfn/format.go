package textfn

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(format, "format(text)", "format(text,any)")
	register(mapping(pgtypes.QuoteIdent), "quote_ident(text)")
	register(quoteNullable, "quote_literal(text)", "quote_literal(anyelement)", "quote_nullable(text)", "quote_nullable(anyelement)")
}

func quoteNullable(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.TextValue("NULL"), nil
	}
	return pgtypes.TextValue(pgtypes.QuoteLiteral(castToText(call, args, 0))), nil
}

const percentHint = `For a single "%%" use "%%%%".`

func format(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	f := formatter{call: call, args: args, rest: args[0].Text()}
	for {
		plain, rest, found := strings.Cut(f.rest, "%")
		f.result.WriteString(plain)
		if !found {
			return pgtypes.TextValue(f.result.String()), nil
		}
		if f.rest = rest; f.accept("%") {
			f.result.WriteByte('%')
			continue
		}
		spec, err := f.readSpecifier()
		if err == nil {
			err = f.write(spec)
		}
		if err != nil {
			return pgtypes.Null, err
		}
	}
}

type formatter struct {
	call   *pgfunc.Call
	args   []pgtypes.Value
	rest   string // of the format
	last   int    // the position of the argument used last
	result strings.Builder
}

// specifier is %[position$][-][width|*[position$]]verb. A position of zero means the next argument.
type specifier struct {
	position      int
	alignLeft     bool
	width         int
	widthIsArg    bool
	widthPosition int
	verb          rune
}

func (f *formatter) accept(token string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, token)
	return found
}

func numberOutOfRange() error {
	return pgerr.New(codes.NumericValueOutOfRange, "number is out of range")
}

// readNumber reads any digits, and a dollar sign after them that makes them a position.
func (f *formatter) readNumber() (n int, present, isPosition bool, err error) {
	digits := f.rest[:len(f.rest)-len(strings.TrimLeft(f.rest, "0123456789"))]
	if digits == "" {
		return 0, false, false, nil
	}
	f.rest = f.rest[len(digits):]
	if n, err = strconv.Atoi(digits); err != nil || n > math.MaxInt32 {
		return 0, true, false, numberOutOfRange()
	}
	if isPosition = f.accept("$"); isPosition && n == 0 {
		err = pgerr.New(codes.InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1")
	}
	return n, true, isPosition, err
}

func (f *formatter) readSpecifier() (spec specifier, err error) {
	start := f.rest
	n, _, isPosition, err := f.readNumber()
	switch {
	case err != nil:
		return spec, err
	case isPosition:
		spec.position = n
	default:
		f.rest = start
	}
	for f.accept("-") {
		spec.alignLeft = true
	}
	spec.widthIsArg = f.accept("*")
	n, present, isPosition, err := f.readNumber()
	switch {
	case !spec.widthIsArg && isPosition:
		return spec, unrecognizedVerb('$')
	case err != nil:
		return spec, err
	case f.rest == "":
		return spec, pgerr.New(codes.InvalidParameterValue, "unterminated format() type specifier").WithHint(percentHint)
	case !spec.widthIsArg:
		spec.width = n
	case present && !isPosition:
		return spec, pgerr.New(codes.InvalidParameterValue, `width argument position must be ended by "$"`)
	default:
		spec.widthPosition = n
	}
	if spec.verb, _ = utf8.DecodeRuneInString(f.rest); !strings.ContainsRune("sIL", spec.verb) {
		return spec, unrecognizedVerb(spec.verb)
	}
	f.rest = f.rest[1:]
	return spec, nil
}

func unrecognizedVerb(verb rune) error {
	return pgerr.New(codes.InvalidParameterValue, `unrecognized format() type specifier "%c"`, verb).WithHint(percentHint)
}

// take returns the text of the argument at a position.
func (f *formatter) take(position int) (text string, null bool, err error) {
	if f.last++; position != 0 {
		f.last = position
	}
	if f.last >= len(f.args) {
		return "", false, pgerr.New(codes.InvalidParameterValue, "too few arguments for format()")
	}
	return output(f.call, f.args, f.last), f.args[f.last].IsNull(), nil
}

func (f *formatter) takeWidth(position int) (int, error) {
	text, null, err := f.take(position)
	if err != nil || null {
		return 0, err
	}
	width, err := pgtypes.Parse(f.call.Env, pgtypes.Int4, text)
	if width.Int() == math.MinInt32 {
		return 0, numberOutOfRange()
	}
	return int(width.Int()), err
}

func (f *formatter) write(spec specifier) (err error) {
	if spec.widthIsArg {
		if spec.width, err = f.takeWidth(spec.widthPosition); err != nil {
			return err
		}
	}
	text, null, err := f.take(spec.position)
	switch {
	case err != nil:
		return err
	case spec.verb == 'I' && null:
		return pgerr.New(codes.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case spec.verb == 'I':
		text = pgtypes.QuoteIdent(text)
	case spec.verb == 'L' && null:
		text = "NULL"
	case spec.verb == 'L':
		text = pgtypes.QuoteLiteral(text)
	}
	spaces := max(max(spec.width, -spec.width)-utf8.RuneCountInString(text), 0)
	if err := pgtypes.CheckLength(int64(f.result.Len()) + int64(len(text)) + int64(spaces)); err != nil {
		return err
	}
	if spec.alignLeft || spec.width < 0 {
		f.result.WriteString(text + strings.Repeat(" ", spaces))
	} else {
		f.result.WriteString(strings.Repeat(" ", spaces) + text)
	}
	return nil
}
