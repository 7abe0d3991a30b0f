package spellingfn

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func init() {
	pgfunc.RegisterScalar("fuzzystrmatch.levenshtein(text,text)", levenshtein)
	pgfunc.RegisterScalar("fuzzystrmatch.levenshtein(text,text,int4,int4,int4)", levenshtein)
	pgfunc.RegisterScalar("fuzzystrmatch.soundex(text)", func(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		return pgtypes.TextValue(soundex(args[0].Text())), nil
	})
}

// levenshtein may be given the costs of an insertion, a deletion and a substitution.
func levenshtein(_ *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	const longest = 255
	from, to := []rune(args[0].Text()), []rune(args[1].Text())
	var insert, remove, replace int32 = 1, 1, 1
	if len(args) > 2 {
		insert, remove, replace = int32(args[2].Int()), int32(args[3].Int()), int32(args[4].Int())
	}
	if len(from) > 0 && len(to) > 0 && max(len(from), len(to)) > longest {
		return pgtypes.Null, pgerr.New(codes.InvalidParameterValue, "levenshtein argument exceeds maximum length of %d characters", longest)
	}
	costs := make([]int32, len(from)+1)
	for i := range costs {
		costs[i] = int32(i) * remove
	}
	for _, wanted := range to {
		diagonal := costs[0]
		costs[0] += insert
		for i, had := range from {
			if had != wanted {
				diagonal += replace
			}
			diagonal, costs[i+1] = costs[i+1], min(diagonal, costs[i+1]+insert, costs[i]+remove)
		}
	}
	return pgtypes.IntValue(int64(costs[len(from)])), nil
}

// soundex counts only ASCII letters, but any other byte parts two of one sound.
func soundex(text string) string {
	const length, sounds = 4, "01230120022455012623010202"
	var code []byte
	var previous byte
	for i := 0; i < len(text) && len(code) < length; i++ {
		letter, sound := text[i]&^('a'-'A'), byte('0')
		if letter >= 'A' && letter <= 'Z' {
			if sound = sounds[letter-'A']; code == nil {
				code = append(code, letter)
			} else if sound != previous && sound != '0' {
				code = append(code, sound)
			}
		}
		previous = sound
	}
	if code == nil {
		return ""
	}
	return (string(code) + "000")[:length]
}
