package emit

import (
	"github.com/yoda-proxy/yoda/internal/pg/pgregex"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// regexFunctions are the tests of whether a pattern matches at all. Where it matches is Postgres's own way, and so Go's.
func regexFunctions() map[string]rule {
	return map[string]rule{
		"textregexeq(text,text)":   matching(0, ""),
		"regexp_like(text,text)":   matching(0, ""),
		"textregexne(text,text)":   matching(0, "NOT "),
		"texticregexeq(text,text)": matching(pgregex.IgnoreCase, ""),
		"texticregexne(text,text)": matching(pgregex.IgnoreCase, "NOT "),
	}
}

func matching(flags pgregex.Flags, negation string) rule {
	return func(p *printer, e *plan.Call, args []value) (value, bool) {
		pattern, known := p.known(args[1])
		if !known || pattern.IsNull() {
			return value{}, false
		}
		re, err := pgregex.Compile(pattern.Text(), flags)
		if err != nil {
			return value{}, false
		}
		translated, onlyASCII, possible := re.RE2()
		if !possible {
			return value{}, false
		}
		// The translation has no dollar sign for fill to take.
		template := "(" + negation + "regexp_matches($1, " + p.literal(pgtypes.Text, pgtypes.TextValue(translated)) + "))"
		if onlyASCII {
			return p.guardedSafely(e, args, "strlen($1) <> length($1)", template)
		}
		return always(template)(p, e, args)
	}
}
