package textfn

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	register(concatenate, "textcat(text,text)", "byteacat(bytea,bytea)")
	register(concatenateAny, "anytextcat(anynonarray,text)", "textanycat(text,anynonarray)")
	register(concat, "concat(any)")
	register(concatWithSeparator, "concat_ws(text,any)")
	register(pad(leading), "lpad(text,int4)", "lpad(text,int4,text)")
	register(pad(trailing), "rpad(text,int4)", "rpad(text,int4,text)")
	register(repeat, "repeat(text,int4)")
	register(replace, "replace(text,text,text)")
	register(translate, "translate(text,text,text)")
	register(mapping(reverse), "reverse(text)")
}

func concatenate(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return join([]string{args[0].Text(), args[1].Text()}, "")
}

func concatenateAny(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return join([]string{castToText(call, args, 0), castToText(call, args, 1)}, "")
}

// output is the text that a client would get for an argument, or nothing for NULL.
func output(call *pgfunc.Call, args []pgtypes.Value, i int) string {
	if args[i].IsNull() || call.Args[i].IsString() {
		return args[i].Text()
	}
	return pgtypes.Format(call.Env, call.Args[i], args[i])
}

// castToText is output, but for the types whose cast to text differs from it.
func castToText(call *pgfunc.Call, args []pgtypes.Value, i int) string {
	switch call.Args[i].OID {
	case pgtypes.BoolOID:
		return strconv.FormatBool(args[i].Bool())
	case pgtypes.BpcharOID:
		return unpadded(args[i].Text())
	case pgtypes.InetOID:
		if network, err := pgtypes.UnpackNetwork(args[i]); err == nil {
			return pgtypes.NetworkText(network)
		}
	}
	return output(call, args, i)
}

func concat(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	return join(outputsFrom(call, args, 0), "")
}

func concatWithSeparator(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	if args[0].IsNull() {
		return pgtypes.Null, nil
	}
	return join(outputsFrom(call, args, 1), args[0].Text())
}

// outputsFrom prints the arguments from first on, leaving NULLs out.
func outputsFrom(call *pgfunc.Call, args []pgtypes.Value, first int) []string {
	parts := make([]string, 0, len(args))
	for i := first; i < len(args); i++ {
		if !args[i].IsNull() {
			parts = append(parts, output(call, args, i))
		}
	}
	return parts
}

func pad(where side) pgfunc.Scalar {
	return func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		s, width, fill := args[0].Text(), args[1].Int(), " "
		if len(args) > 2 {
			fill = args[2].Text()
		}
		missing := width - int64(utf8.RuneCountInString(s))
		if missing <= 0 || fill == "" {
			return pgtypes.TextValue(s[:inCharacters.offset(s, width)]), nil
		}
		if err := pgtypes.CheckLength(width * utf8.UTFMax); err != nil {
			return pgtypes.Null, err
		}
		fillWidth := int64(utf8.RuneCountInString(fill))
		padding := strings.Repeat(fill, int(missing/fillWidth)) + fill[:inCharacters.offset(fill, missing%fillWidth)]
		if where == leading {
			return pgtypes.TextValue(padding + s), nil
		}
		return pgtypes.TextValue(s + padding), nil
	}
}

func repeat(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, count := args[0].Text(), max(args[1].Int(), 0)
	if err := pgtypes.CheckLength(int64(len(s)) * count); err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.TextValue(strings.Repeat(s, int(count))), nil
}

func replace(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, from, to := args[0].Text(), args[1].Text(), args[2].Text()
	if from == "" {
		return args[0], nil
	}
	if growth := int64(len(to) - len(from)); growth > 0 {
		if err := pgtypes.CheckLength(int64(len(s)) + growth*int64(strings.Count(s, from))); err != nil {
			return pgtypes.Null, err
		}
	}
	return pgtypes.TextValue(strings.ReplaceAll(s, from, to)), nil
}

func translate(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	s, from, to := args[0].Text(), []rune(args[1].Text()), []rune(args[2].Text())
	if err := pgtypes.CheckLength(int64(len(s)) * utf8.UTFMax); err != nil {
		return pgtypes.Null, err
	}
	return pgtypes.TextValue(strings.Map(func(r rune) rune {
		switch i := slices.Index(from, r); {
		case i < 0:
			return r
		case i < len(to):
			return to[i]
		}
		return -1
	}, s)), nil
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}
