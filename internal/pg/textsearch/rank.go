package textsearch

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

// The conversions in this file are where Postgres rounds, and they keep the compiler from fusing operations.

// Weights gives the worth of each Weight.
type Weights [4]float32

// DefaultWeights are used where a call names none.
var DefaultWeights = Weights{0.1, 0.2, 0.4, 1}

// Normalization says what a rank is divided by.
type Normalization int32

const (
	byLogLength Normalization = 1 << iota
	byLength
	byCoverDistance
	byWords
	byLogWords
	byItselfPlusOne
)

func (v Vector) length() (words int) {
	for _, l := range v {
		words += max(1, len(l.Positions))
	}
	return words
}

// Rank is ts_rank.
func (v Vector) Rank(ctx context.Context, q *Query, weights Weights, by Normalization) (rank float32, err error) {
	if len(v) == 0 || q == nil {
		return 0, nil
	}
	operands := q.operands()
	slices.SortStableFunc(operands, func(a, b *Query) int { return strings.Compare(a.Word, b.Word) })
	operands = slices.CompactFunc(operands, func(a, b *Query) bool { return a.Word == b.Word })
	if len(operands) < 2 || q.Op != And && q.Op != Phrase {
		rank = v.frequencyRank(operands, weights)
	} else if rank, err = v.proximityRank(ctx, operands, weights); rank < 0 {
		rank = 1e-20
	}
	if by&byLogLength != 0 {
		rank = float32(float64(rank) / log2(v.length()+1))
	}
	if by&byLength != 0 {
		rank /= float32(v.length())
	}
	if by&byWords != 0 {
		rank /= float32(len(v))
	}
	if by&byLogWords != 0 {
		rank = float32(float64(rank) / log2(len(v)+1))
	}
	if by&byItselfPlusOne != 0 {
		rank /= rank + 1
	}
	return rank, err
}

func log2(n int) float64 { return math.Log(float64(n)) / math.Ln2 }

// ranked gives a stripped lexeme one position, far from all others.
func (l Lexeme) ranked() []Position {
	if l.Positions == nil {
		return []Position{maxPlace}
	}
	return l.Positions
}

// frequencyRank counts the nth occurrence of a word 1/n² as much as its first, and its heaviest in full.
func (v Vector) frequencyRank(operands []*Query, weights Weights) (rank float32) {
	const sumOfInverseSquares = 1.64493406685
	for _, operand := range operands {
		lexemes, _ := v.named(operand)
		for _, l := range lexemes {
			var sum, heaviest, itsShare float32 = 0, -1, 0
			for i, p := range l.ranked() {
				weight := weights[p.Weight()]
				share := weight / float32((i+1)*(i+1))
				if sum += share; weight > heaviest {
					heaviest, itsShare = weight, share
				}
			}
			rank = float32(float64(rank) + float64(heaviest+sum-itsShare)/sumOfInverseSquares)
		}
	}
	return rank / float32(len(operands))
}

// proximityRank combines the nearness of each pair of occurrences of two operands. It is negative if there is no pair.
func (v Vector) proximityRank(ctx context.Context, operands []*Query, weights Weights) (float32, error) {
	rank := float32(-1)
	var earlier Vector
	for _, operand := range operands {
		lexemes, _ := v.named(operand)
		for _, l := range lexemes {
			for _, other := range earlier {
				if ctx.Err() != nil {
					return 0, context.Cause(ctx)
				}
				rank = addPairs(rank, l, other, weights)
			}
		}
		if len(lexemes) > 0 { // Later operands meet only the last word that a prefix stands for.
			earlier = append(earlier, lexemes[len(lexemes)-1])
		}
	}
	return rank, nil
}

func addPairs(rank float32, a, b Lexeme, weights Weights) float32 {
	for _, p := range a.ranked() {
		for _, q := range b.ranked() {
			distance := max(p.Place()-q.Place(), q.Place()-p.Place())
			if distance == 0 && a.Positions != nil && b.Positions != nil {
				continue
			}
			worth := float32(math.Sqrt(float64(weights[p.Weight()] * weights[q.Weight()] * nearness(cmp.Or(distance, maxPlace)))))
			if rank < 0 {
				rank = worth
			} else {
				rank = float32(1 - float64((1-float64(rank))*(1-float64(worth))))
			}
		}
	}
	return rank
}

func nearness(distance int) float32 {
	if distance > 100 {
		return 1e-30
	}
	return float32(1 / (1.005 + float64(0.05*math.Exp(float64(distance)/1.5-2))))
}

// hit is an occurrence of a lexeme, with the operands that it satisfies.
type hit struct {
	Position
	lexeme   int
	operands []*Query
}

func (v Vector) hits(q *Query) (hits []hit) {
	index := map[[2]int]int{}
	for _, operand := range q.operands() {
		lexemes, first := v.named(operand)
		for i, l := range lexemes {
			for _, p := range l.Positions {
				if !operand.allows(p) {
					continue
				}
				key := [2]int{first + i, p.Place()}
				if _, known := index[key]; !known {
					index[key], hits = len(hits), append(hits, hit{Position: p, lexeme: first + i})
				}
				hits[index[key]].operands = append(hits[index[key]].operands, operand)
			}
		}
	}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(a.Place()-b.Place(), cmp.Compare(a.Position, b.Position), a.lexeme-b.lexeme)
	})
	return hits
}

// satisfy takes hits from one index on, by step, until the query holds. It returns the last that it took, or -1.
func satisfy(q *Query, hits []hit, from, step int) int {
	seen := map[*Query][]int{}
	find := func(operand *Query) ([]int, bool) { return seen[operand], false }
	for i := from; i >= 0 && i < len(hits); i += step {
		for _, operand := range hits[i].operands {
			if at, found := slices.BinarySearch(seen[operand], hits[i].Place()); !found {
				seen[operand] = slices.Insert(seen[operand], at, hits[i].Place())
			}
		}
		if q.holds(find) {
			return i
		}
	}
	return -1
}

// CoverRank is ts_rank_cd, which weighs each shortest stretch of the document that satisfies the query.
func (v Vector) CoverRank(ctx context.Context, q *Query, weights Weights, by Normalization) (float32, error) {
	var rank, closeness, lastMiddle, covers float64
	for hits := v.hits(q); ; {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		last := satisfy(q, hits, 0, 1)
		if last < 0 {
			break
		}
		first := satisfy(q, hits, last, -1)
		cover := hits[first : last+1]
		from, to := cover[0].Place(), hits[last].Place()
		var inverses float64
		for _, h := range cover {
			inverses += 1 / float64(weights[h.Weight()])
		}
		noise := to - from - (last - first)
		if noise < 0 {
			noise = (last - first) / 2
		}
		rank += float64(len(cover)) / inverses / float64(1+noise)
		middle := float64(from+to) / 2
		if covers > 0 && middle > lastMiddle {
			closeness += 1 / (middle - lastMiddle)
		}
		lastMiddle, covers, hits = middle, covers+1, hits[first+1:]
	}
	if covers == 0 {
		return 0, nil
	}
	for i, divisor := range []float64{math.Log(float64(v.length() + 1)), float64(v.length()), covers / closeness, float64(len(v)), log2(len(v) + 1)} {
		if one := Normalization(1) << i; by&one != 0 && (one != byCoverDistance || closeness > 0) {
			rank /= divisor
		}
	}
	if by&byItselfPlusOne != 0 {
		rank /= rank + 1
	}
	return float32(rank), nil
}
