// Package trigramfn implements the functions of the extension pg_trgm.
package trigramfn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/ctype"
	"github.com/yoda-proxy/yoda/internal/pg/pgfunc"
	"github.com/yoda-proxy/yoda/internal/pg/pgsig"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// measure compares two texts, and has a setting for its operator.
type measure struct {
	similarity func(ctx context.Context, a, b string) (float32, error)
	threshold  func(pgtypes.Thresholds) float64
}

func init() {
	whole := measure{similarity, func(t pgtypes.Thresholds) float64 { return t.Whole }}
	whole.register("similarity", asIs)
	whole.register("similarity_op", reaches)
	whole.register("similarity_dist", distance)
	for name, m := range map[string]measure{
		"word_similarity":        {wordSimilarity(false), func(t pgtypes.Thresholds) float64 { return t.Word }},
		"strict_word_similarity": {wordSimilarity(true), func(t pgtypes.Thresholds) float64 { return t.StrictWord }},
	} {
		m.register(name, asIs)
		m.register(name+"_op", reaches)
		m.register(name+"_dist_op", distance)
		swapped := measure{func(ctx context.Context, a, b string) (float32, error) { return m.similarity(ctx, b, a) }, m.threshold}
		swapped.register(name+"_commutator_op", reaches)
		swapped.register(name+"_dist_commutator_op", distance)
	}
	pgfunc.RegisterScalar("pg_trgm.show_trgm(text)", show)
	pgfunc.RegisterScalar("pg_trgm.show_limit()", func(call *pgfunc.Call, _ []pgtypes.Value) (pgtypes.Value, error) {
		return asIs(float32(call.Env.Similarity.Whole), 0), nil
	})
	pgfunc.RegisterSessionScalar("pg_trgm.set_limit(float4)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		setting := []pgtypes.Value{
			pgtypes.TextValue("pg_trgm.similarity_threshold"), pgtypes.TextValue(pgtypes.Format(call.Env, pgtypes.Float4, args[0])), pgtypes.BoolValue(false),
		}
		_, err := pgfunc.ScalarFor(pgsig.BySignature("set_config(text,text,bool)"))(call, setting)
		return args[0], err
	})
}

func (m measure) register(name string, result func(similarity float32, threshold float64) pgtypes.Value) {
	pgfunc.RegisterScalar("pg_trgm."+name+"(text,text)", func(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
		similarity, err := m.similarity(call.Ctx, args[0].Text(), args[1].Text())
		return result(similarity, m.threshold(call.Env.Similarity)), err
	})
}

func asIs(similarity float32, _ float64) pgtypes.Value {
	return pgtypes.FloatValue(float64(similarity))
}

func distance(similarity float32, _ float64) pgtypes.Value { return asIs(1-similarity, 0) }

func reaches(similarity float32, threshold float64) pgtypes.Value {
	return pgtypes.BoolValue(float64(similarity) >= threshold)
}

// trigram is three bytes: those of three ASCII characters, or else of a checksum. Postgres orders them as signed.
type trigram [3]int8

// gram is a trigram in its text.
type gram struct {
	trigram
	startsWord, endsWord bool
}

func gramsOf(text string) (grams []gram) {
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return !ctype.IsAlnum(c) }) {
		padded := []rune("  " + strings.ToLower(word) + " ")
		for i := range len(padded) - 2 {
			bytes := string(padded[i : i+3])
			t := trigram{int8(bytes[0]), int8(bytes[1]), int8(bytes[2])}
			if len(bytes) > len(t) {
				sum := pgtypes.LegacyCRC(bytes)
				t = trigram{int8(sum), int8(sum >> 8), int8(sum >> 16)}
			}
			grams = append(grams, gram{t, i == 0, i == len(padded)-3})
		}
	}
	return grams
}

func setOf(text string) map[trigram]bool {
	set := map[trigram]bool{}
	for _, g := range gramsOf(text) {
		set[g.trigram] = true
	}
	return set
}

func show(call *pgfunc.Call, args []pgtypes.Value) (pgtypes.Value, error) {
	var trigrams []trigram
	for t := range setOf(args[0].Text()) {
		trigrams = append(trigrams, t)
	}
	slices.SortFunc(trigrams, func(a, b trigram) int { return slices.Compare(a[:], b[:]) })
	texts := make([]pgtypes.Value, len(trigrams))
	for i, t := range trigrams {
		text := string([]byte{byte(t[0]), byte(t[1]), byte(t[2])})
		if slices.ContainsFunc(t[:], func(b int8) bool { return b != ' ' && !ctype.IsAlnum(rune(b)) }) {
			text = fmt.Sprintf("%#x", text)
		}
		texts[i] = pgtypes.TextValue(text)
	}
	return pgtypes.ArrayValue(call.Result, texts), nil
}

// overlap counts the distinct trigrams of a text, and those of them that another has too.
type overlap struct{ distinct, shared int }

func (o *overlap) add(shared bool, n int) {
	if o.distinct += n; shared {
		o.shared += n
	}
}

// with returns the similarity to a text of that many trigrams.
func (o overlap) with(trigrams int) float32 {
	return float32(o.shared) / float32(max(1, trigrams+o.distinct-o.shared))
}

func similarity(_ context.Context, a, b string) (float32, error) {
	var o overlap
	sought := setOf(a)
	for t := range setOf(b) {
		o.add(sought[t], 1)
	}
	return o.with(len(sought)), nil
}

// wordSimilarity finds the stretch of b that is most like a. As in Postgres, the stretch's start only moves forward.
func wordSimilarity(wholeWords bool) func(ctx context.Context, a, b string) (float32, error) {
	return func(ctx context.Context, a, b string) (best float32, _ error) {
		sought, grams := setOf(a), gramsOf(b)
		if first := slices.IndexFunc(grams, func(g gram) bool { return sought[g.trigram] }); first > 0 && !wholeWords {
			grams = grams[first:]
		}
		var stretch overlap
		start, latest := 0, map[trigram]int{}
		for end, g := range grams {
			if at, seen := latest[g.trigram]; !seen || at < start {
				stretch.add(sought[g.trigram], 1)
			}
			if latest[g.trigram] = end; wholeWords && !g.endsWord || !wholeWords && !sought[g.trigram] {
				continue
			}
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			for shorter, from := stretch, start; from <= end; from++ {
				if (!wholeWords || grams[from].startsWord) && shorter.with(len(sought)) > stretch.with(len(sought)) {
					stretch, start = shorter, from
				}
				if t := grams[from].trigram; latest[t] == from {
					shorter.add(sought[t], -1)
				}
			}
			best = max(best, stretch.with(len(sought)))
		}
		return best, nil
	}
}
