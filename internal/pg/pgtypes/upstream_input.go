package pgtypes

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/datetime"
)

// parseAsUpstream reads text as env's upstream does, or refuses text that it may read in another way.
func parseAsUpstream(c *codec, env *Env, t Type, text string) (Value, error) {
	v, err := c.parse(env, t, text)
	otherVersion := env.Version() != OwnVersion
	switch t.OID {
	case Int2OID, Int4OID, Int8OID, NumericOID:
		if err != nil && env.Across(16) {
			if plain, is := respellNumber(text); is {
				return c.parse(env, t, plain)
			}
		}
		return v, err
	case DateOID, TimeOID, TimeTZOID, TimestampOID, TimestampTZOID:
		words := datetime.Words(text)
		if doubt := env.checkZoneWords(words); doubt != nil {
			return Null, doubt
		}
		if env.Across(15) && strings.HasSuffix(strings.TrimSpace(text), ".") {
			break
		}
		if !otherVersion || len(words) == 0 || err == nil && !slices.ContainsFunc(words, func(word string) bool { return changedInDates(word, text) }) {
			return v, err
		}
	case OidOID:
		if digits := strings.TrimLeft(text, inputSpaces+"+-"); !env.Across(16) || len(digits) < 2 || digits[0] != '0' { // which makes it octal
			return v, err
		}
	case IntervalOID:
		if !otherVersion || err == nil && plainInterval(env, text) {
			return v, err
		}
	case JSONPathOID:
		if !otherVersion || err == nil && !oddPathNumber.MatchString(text) {
			return v, err
		}
	default:
		// The reader of arrays was written anew for Postgres 17, and is stricter about bounds and nesting.
		if !t.IsArray() || !env.Across(17) || err == nil && !oddArray.MatchString(text) {
			return v, err
		}
	}
	return Null, env.Unproven("reading this text as type " + t.String())
}

var (
	// groupedNumber and prefixedNumber are the spellings that Postgres 16 added: 1_000.5, and 0x10.
	groupedNumber  = regexp.MustCompile(`^[-+]?(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)([eE][-+]?\d(_?\d)*)?$`)
	prefixedNumber = regexp.MustCompile(`^[-+]?0[xXoObB]`)

	oddPathNumber = regexp.MustCompile(`\d\.(\D|$)|(^|\D)\.\d|\d[a-zA-Z_]`)
	oddArray      = regexp.MustCompile(`^\s*(\[|\{\s*\{)`)

	intervalUnit = `\s*(micro|milli)?(years?|mon(th)?s?|weeks?|days?|hours?|hrs?|min(ute)?s?|sec(ond)?s?|[ydhms])\s*`
	// ordinaryInterval is numbers with their units and a time, a number alone, or ISO 8601 with units.
	ordinaryInterval = regexp.MustCompile(`(?i)^\s*(@?\s*([-+]?\s*\d{1,12}(\.\d+)?` + intervalUnit + `)*([-+]?\d{1,9}(:\d\d){1,2}(\.\d+)?\s*)?(ago)?` +
		`|[-+]?\d{1,9}|P(-?\d{1,9}[YMWD])*(T(-?\d{1,9}(\.\d+)?[HMS])+)?)\s*$`)
)

func respellNumber(text string) (plain string, is bool) {
	text = strings.Trim(text, inputSpaces)
	if !prefixedNumber.MatchString(text) {
		return strings.ReplaceAll(text, "_", ""), groupedNumber.MatchString(text)
	}
	n, is := new(big.Int).SetString(text, 0) // Go has the same rules for the underscores.
	return n.String(), is
}

// plainInterval leaves fractions out before Postgres 15, which rounds them in its own way.
func plainInterval(env *Env, text string) bool {
	return ordinaryInterval.MatchString(text) && (!env.Across(15) || !strings.Contains(text, "."))
}

// changedInDates reports whether a word of a date's text is one that other versions are stricter about.
func changedInDates(word, text string) bool {
	if word == "epoch" || word == "infinity" {
		return !strings.EqualFold(strings.TrimLeft(strings.TrimSpace(text), "-"), word)
	}
	return datetime.IsFieldLabel(word)
}

func (env *Env) checkZoneWords(words []string) error {
	for _, word := range words {
		if datetime.IsKeyword(word) {
			continue
		}
		rule, err := datetime.FindRule(word)
		if doubt := env.checkRule(word, rule, err == nil); doubt != nil {
			return doubt
		}
	}
	return nil
}
