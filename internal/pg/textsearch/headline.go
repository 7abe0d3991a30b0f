package textsearch

import (
	"context"
	"slices"
	"strings"
)

// shown is a token of a document that is being excerpted.
type shown struct {
	Token
	place int
	// operand is the one that the token satisfies, if any. For each further one, a copy follows that is repeated.
	operand  *Query
	repeated bool
	chosen   bool
}

func (s shown) isWhole() bool {
	return s.Kind == url || s.Kind == numCompound || s.Kind == asciiCompound || s.Kind == wordCompound
}

// words is 1 if the token counts towards an excerpt's length, and hits is 1 if it is one of those sought.
func (s shown) words() int { return btoi(s.Kind != blank && s.Kind != tag && !s.isWhole()) }
func (s shown) hits() int  { return btoi(s.operand != nil && !s.repeated) }

// excerpt is the tokens from first to last.
type excerpt struct{ first, last, words, hits int }

func (e *excerpt) count(s shown, sign int) {
	e.words, e.hits = e.words+sign*s.words(), e.hits+sign*s.hits()
}

type headliner struct {
	HeadlineOptions
	tokens []shown
}

// Headline is ts_headline.
func (c Config) Headline(ctx context.Context, text string, q *Query, options HeadlineOptions) (string, error) {
	h, operands, place := &headliner{HeadlineOptions: options}, q.operands(), 0
	err := c.tokenize(ctx, text, func(t Token) {
		if len(t.Text) > MaxLexeme {
			return
		}
		if h.tokens = append(h.tokens, shown{Token: t}); !t.takesPosition() {
			return
		}
		place++
		lexeme, first := c.lexeme(t), &h.tokens[len(h.tokens)-1]
		for _, operand := range operands {
			if lexeme == "" || !operand.names(lexeme) {
				continue
			} else if first.operand == nil {
				first.place, first.operand = min(place, maxPlace), operand
			} else {
				h.tokens = append(h.tokens, shown{Token: t, place: first.place, operand: operand, repeated: true})
			}
		}
	})
	if err != nil {
		return "", err
	}
	if h.HighlightAll && h.MaxFragments == 0 {
		h.choose(excerpt{last: len(h.tokens) - 1})
		return h.String(), nil
	}
	covers, err := h.covers(ctx, q)
	switch {
	case len(covers) == 0 || h.MaxFragments < 0:
		h.choose(h.opening())
	case h.MaxFragments == 0:
		h.choose(h.best(covers))
	default:
		h.chooseFragments(covers)
	}
	return h.String(), err
}

// covers finds the shortest stretch that satisfies the query, from each token that it mentions.
func (h *headliner) covers(ctx context.Context, q *Query) (covers []excerpt, err error) {
	var mentioned []int
	for i, t := range h.tokens {
		if t.operand != nil {
			mentioned = append(mentioned, i)
		}
	}
	longest := max(10*h.MaxWords, 100) * max(h.MaxFragments, 1)
	for n, first := range mentioned {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		seen := map[*Query][]int{}
		for _, last := range mentioned[n:] {
			if last-first >= longest {
				break
			}
			t := h.tokens[last]
			if seen[t.operand] = append(seen[t.operand], t.place); q.holds(func(operand *Query) ([]int, bool) { return seen[operand], false }) {
				covers = append(covers, excerpt{first: first, last: last})
				break
			}
		}
	}
	return covers, nil
}

// endsBadly reports whether an excerpt should not start or end at a token: one that is short, a number or no word.
func (h *headliner) endsBadly(i int) bool {
	t := h.tokens[i]
	return t.hits() == 0 && (t.words() == 0 || len(t.Text) <= h.ShortWord ||
		slices.Contains([]Kind{scientific, version, decimal, signed, unsigned, protocol, entity}, t.Kind))
}

func (h *headliner) opening() excerpt {
	e := excerpt{last: -1}
	for e.last+1 < len(h.tokens) && e.words < h.MinWords {
		e.last++
		e.count(h.tokens[e.last], 1)
	}
	return e
}

// clipped keeps as much of a stretch as has MaxWords.
func (h *headliner) clipped(whole excerpt) excerpt {
	e := excerpt{first: whole.first, last: whole.first - 1}
	for e.last < whole.last && e.words < h.MaxWords {
		e.last++
		e.count(h.tokens[e.last], 1)
	}
	return e
}

// best prefers an excerpt that has its whole cover, then one with more hits, and then one that ends well.
func (h *headliner) best(covers []excerpt) (best excerpt) {
	var bestScore []int
	for _, cover := range covers {
		e := h.clipped(cover)
		if e.words < h.MaxWords {
			e = h.lengthened(e)
		} else {
			for i := min(e.last+1, cover.last); e.words > h.MinWords && h.endsBadly(i); i-- {
				e.count(h.tokens[i], -1)
				e.last = i - 1
			}
		}
		if score := []int{btoi(e.last >= cover.last), e.hits, btoi(!h.endsBadly(e.last))}; slices.Compare(score, bestScore) > 0 {
			best, bestScore = e, score
		}
	}
	return best
}

func (h *headliner) lengthened(e excerpt) excerpt {
	wantsMore := func(edge int) bool { return e.words < h.MaxWords && (e.words < h.MinWords || h.endsBadly(edge)) }
	for e.last+1 < len(h.tokens) && wantsMore(e.last) {
		e.last++
		e.count(h.tokens[e.last], 1)
	}
	for more := e.words < h.MinWords; more && e.first > 0; more = wantsMore(e.first) {
		e.first--
		e.count(h.tokens[e.first], 1)
	}
	return e
}

// fragments cuts a cover into pieces of at most MaxWords, which start and end with hits.
func (h *headliner) fragments(rest excerpt) (pieces []excerpt) {
	for rest.first <= rest.last {
		for rest.first < rest.last && h.tokens[rest.first].hits() == 0 {
			rest.first++
		}
		e := h.clipped(rest)
		if e.last++; e.last >= rest.last {
			e.last = rest.last
		} else {
			for ; e.last > e.first && h.tokens[e.last].hits() == 0; e.last-- {
				e.words -= h.tokens[e.last].words()
			}
		}
		pieces, rest.first = append(pieces, e), e.last+1
	}
	return pieces
}

// chooseFragments takes those with the most hits in the fewest words, as long as they do not overlap.
func (h *headliner) chooseFragments(covers []excerpt) {
	var candidates []excerpt
	for _, cover := range covers {
		candidates = append(candidates, h.fragments(cover)...)
	}
	for n := 0; n < h.MaxFragments && len(candidates) > 0; n++ {
		e := h.padded(slices.MinFunc(candidates, func(a, b excerpt) int { return slices.Compare([]int{b.hits, a.words}, []int{a.hits, b.words}) }))
		h.choose(e)
		candidates = slices.DeleteFunc(candidates, func(other excerpt) bool { return other.first <= e.last && other.last >= e.first })
	}
}

// padded widens a fragment to MaxWords, by half of what is missing at its start.
func (h *headliner) padded(core excerpt) excerpt {
	e := core
	for limit := e.words + (h.MaxWords-e.words)/2; e.words < limit && e.first > 0 && !h.tokens[e.first-1].chosen; {
		e.first--
		e.count(h.tokens[e.first], 1)
	}
	for ; e.first < core.first && h.endsBadly(e.first); e.first++ {
		e.count(h.tokens[e.first], -1)
	}
	for e.words < h.MaxWords && e.last+1 < len(h.tokens) && !h.tokens[e.last+1].chosen {
		e.last++
		e.count(h.tokens[e.last], 1)
	}
	for e.last > core.last && h.endsBadly(e.last) {
		e.last--
	}
	return e
}

func (h *headliner) choose(e excerpt) {
	for i := e.first; i <= e.last; i++ {
		h.tokens[i].chosen = !h.tokens[i].repeated
	}
}

func (h *headliner) String() string {
	var text strings.Builder
	started, inside := false, false
	for _, t := range h.tokens {
		if t.repeated {
			continue
		}
		if t.chosen && started && !inside {
			text.WriteString(h.FragmentDelimiter)
		}
		switch started, inside = started || t.chosen, t.chosen; {
		case !t.chosen || t.isWhole():
		case t.Kind == tag && !h.HighlightAll:
			text.WriteByte(' ')
		case t.operand != nil:
			text.WriteString(h.StartSel + t.Text + h.StopSel)
		default:
			text.WriteString(t.Text)
		}
	}
	return text.String()
}
