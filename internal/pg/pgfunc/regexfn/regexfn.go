// Package regexfn implements the regular-expression operators and functions, and SIMILAR TO.
package regexfn

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	for _, subject := range []string{"text", "bpchar", "name"} {
		args := "(" + subject + ",text)"
		pgfunc.RegisterScalar(subject+"regexeq"+args, operator(0, true))
		pgfunc.RegisterScalar(subject+"regexne"+args, operator(0, false))
		pgfunc.RegisterScalar(subject+"icregexeq"+args, operator(pgregex.IgnoreCase, true))
		pgfunc.RegisterScalar(subject+"icregexne"+args, operator(pgregex.IgnoreCase, false))
	}
	overloads(pgfunc.RegisterScalar, like, "regexp_like", 2, flags)
	overloads(pgfunc.RegisterScalar, match, "regexp_match", 2, flags)
	overloads(pgfunc.RegisterSet, matches, "regexp_matches", 2, flags)
	overloads(pgfunc.RegisterScalar, splitToArray, "regexp_split_to_array", 2, flags)
	overloads(pgfunc.RegisterSet, splitToTable, "regexp_split_to_table", 2, flags)
	overloads(pgfunc.RegisterScalar, count, "regexp_count", 2, start, flags)
	overloads(pgfunc.RegisterScalar, instr, "regexp_instr", 2, start, nth, endOption, flags, subexpr)
	overloads(pgfunc.RegisterScalar, substr, "regexp_substr", 2, start, nth, flags, subexpr)
	overloads(pgfunc.RegisterScalar, replace, "regexp_replace", 3, start, nthOrAll, flags)
	pgfunc.RegisterScalar("regexp_replace(text,text,text,text)", replaceWithFlags)
	pgfunc.RegisterScalar("substring(text,text)", substring)
	pgfunc.RegisterScalar("substring(text,text,text)", similarSubstring)
	for _, signature := range []string{"similar_to_escape(text)", "similar_to_escape(text,text)", "similar_escape(text,text)"} {
		pgfunc.RegisterScalar(signature, similarToEscape)
	}
}

// parameter is an optional parameter of the regexp_ functions.
type parameter uint8

const (
	flags parameter = iota
	start
	nth
	nthOrAll
	endOption
	subexpr
)

// request is a call's arguments, checked and with defaults filled in.
type request struct {
	call *pgfunc.Call
	re   *pgregex.Regexp
	text string
	// replacement is the third argument of regexp_replace.
	replacement string
	// start counts characters from 1. nth is 0 for every match.
	start, nth, endOption, subexpr int
}

// overloads registers a function of some text arguments once for each number of optional ones.
func overloads[F ~func(*pgfunc.Call, []pgtypes.Value) (R, error), R any](
	register func(string, F), run func(request) (R, error), name string, required int, optional ...parameter,
) {
	f := func(call *pgfunc.Call, args []pgtypes.Value) (result R, err error) {
		r, err := newRequest(call, name, args, optional[:len(args)-required])
		if err != nil {
			return result, err
		}
		return run(r)
	}
	signature := name + "(text" + strings.Repeat(",text", required-1)
	register(signature+")", f)
	for _, p := range optional {
		if p == flags {
			signature += ",text"
		} else {
			signature += ",int4"
		}
		register(signature+")", f)
	}
}

// newRequest reads args, the last of which are the given optional parameters.
func newRequest(call *pgfunc.Call, name string, args []pgtypes.Value, given []parameter) (r request, err error) {
	r = request{call: call, text: args[0].Text(), start: 1, nth: 1}
	required := len(args) - len(given)
	if required > 2 {
		r.replacement = args[2].Text()
	}
	letters, counted := "", false
	for i, p := range given {
		if p == flags {
			letters = args[required+i].Text()
		} else if err := r.set(p, int(args[required+i].Int())); err != nil {
			return r, err
		}
		counted = counted || p == nthOrAll
	}
	options, global, err := parseFlags(letters)
	switch {
	case err != nil:
		return r, err
	case global && name != "regexp_matches" && name != "regexp_replace":
		refusal := invalid(`%s() does not support the "global" option`, name)
		if name == "regexp_match" {
			refusal.Hint = "Use the regexp_matches function instead."
		}
		return r, refusal
	case global && !counted:
		r.nth = 0
	}
	r.re, err = compile(call, args[1].Text(), options)
	return r, err
}

func compile(call *pgfunc.Call, pattern string, options pgregex.Flags) (*pgregex.Regexp, error) {
	if call.ASCII {
		options |= pgregex.ASCII
	}
	return pgregex.Compile(pattern, options)
}

func (r *request) set(p parameter, n int) error {
	var name string
	var valid bool
	switch p {
	case start:
		r.start, name, valid = n, "start", n > 0
	case nth, nthOrAll:
		r.nth, name, valid = n, "n", n > 0 || n == 0 && p == nthOrAll
	case endOption:
		r.endOption, name, valid = n, "endoption", n == 0 || n == 1
	case subexpr:
		r.subexpr, name, valid = n, "subexpr", n >= 0
	}
	if !valid {
		return invalid(`invalid value for parameter "%s": %d`, name, n)
	}
	return nil
}

func parseFlags(letters string) (options pgregex.Flags, global bool, err error) {
	for _, letter := range letters {
		var known bool
		if options, known = options.With(letter); letter == 'g' {
			global = true
		} else if !known {
			return 0, false, invalidOption(string(letter))
		}
	}
	return options, global, nil
}

func invalid(format string, args ...any) *pgerr.Error {
	return pgerr.New(codes.InvalidParameterValue, format, args...)
}

func invalidOption(option string) *pgerr.Error {
	return invalid(`invalid regular expression option: "%s"`, option)
}
