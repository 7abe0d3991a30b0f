package derive

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Column is a formula's results as they are stored: a value, and beside it a note. The note is NULL for a row that
// has not been computed, Failed for one on which the formula fails, and else the scale that a decimal shows.
type Column struct {
	Key    string
	Inputs []string
	Name   string
	// Precision is zero unless the values are decimals. Those show Shown digits after the point.
	Precision, Scale, Shown int `json:",omitempty"`
	// Ragged is set once a decimal shows another scale, or a rank is not exact. Fails is set once a row has failed.
	Ragged, Fails bool `json:",omitempty"`
	// Ranks is set for a ranked formula.
	Ranks Ranks `json:"-"`
}

// Failed is the note of a row on which the formula fails.
const Failed = -1

// Note names the column of notes.
func (c *Column) Note() string { return c.Name + "n" }

// Ranks are sort keys in their order: a sample of a column's. They are far longer than their texts, so a row stores
// only where among them its own key lies.
type Ranks []string

// Of never orders two keys against their order. It is odd for a key that is one of the ranks, and so for that key alone.
// For one between two of them it is even, and ends in the first bytes in which such keys can differ.
func (r Ranks) Of(key string) int64 {
	const tailBytes = 6
	at, exact := slices.BinarySearch(r, key)
	if exact {
		return int64(2*at+1)<<(8*tailBytes) | 1
	}
	shared := 0
	for at > 0 && at < len(r) && shared < len(r[at-1]) && r[at-1][shared] == r[at][shared] {
		shared++
	}
	var tail [8]byte
	copy(tail[len(tail)-tailBytes:], key[shared:])
	return int64(2*at)<<(8*tailBytes) | int64(binary.BigEndian.Uint64(tail[:]))&^1
}

const (
	// SampleRows is how many results a column's form is chosen by. Twice that must fit the first 15 bits of a rank.
	SampleRows = 4096
	// maxRankKey and maxText are in bytes.
	maxRankKey, maxText = 1 << 10, 16 << 10
	// These are the engine's: the digits of a decimal of 64 bits and of 128, and the most after the point that it computes with.
	narrowDigits, wideDigits, maxScale = 18, 38, 24
	// spareDigits leave room for values larger than any in the sample.
	spareDigits = 3
)

// digits counts a numeric's: before the point, after it, and after it without the zeros at the end.
func digits(v pgtypes.Value) (whole, shown, needed int, finite bool) {
	before, after, _ := strings.Cut(strings.TrimPrefix(v.Text(), "-"), ".")
	return len(before), len(after), len(strings.TrimRight(after, "0")), before[0] <= '9'
}

// Plan chooses a column's form by a sample of results, none of them NULL. It fails if the column would be of no use.
func (f *Formula) Plan(sample []pgtypes.Value) (_ Column, useful bool) {
	c := Column{Key: f.Key, Inputs: f.Inputs}
	switch {
	case f.Ranked:
		c.Ranks = Ranks{}
		for _, key := range sample {
			c.Ranks = append(c.Ranks, strings.Clone(key.Text()[:min(len(key.Text()), maxRankKey)]))
		}
		slices.Sort(c.Ranks)
		c.Ranks = slices.Clone(slices.Compact(c.Ranks))
	case f.Result.OID == pgtypes.NumericOID:
		c.planDecimal(sample)
	}
	return c, !f.copies || c.Precision > 0
}

func (c *Column) planDecimal(sample []pgtypes.Value) {
	var mostWhole, mostShown, mostNeeded int
	for _, v := range sample {
		whole, shown, needed, finite := digits(v)
		if !finite {
			return
		}
		mostWhole, mostShown, mostNeeded = max(mostWhole, whole), max(mostShown, shown), max(mostNeeded, needed)
	}
	const modestScale = 8
	whole, scale := mostWhole+spareDigits, mostNeeded
	if mostShown <= modestScale {
		scale = mostShown
	}
	if whole+scale > narrowDigits { // It is wide anyway, and quotients differ in scale.
		whole, scale = wideDigits-maxScale, maxScale
	}
	if mostWhole <= whole && mostNeeded <= scale {
		c.Precision, c.Scale, c.Shown = whole+scale, scale, mostShown
	}
}

// Store returns what a row holds for a formula's result, and raises the column's flags. It fails with ErrMisfit.
func (c *Column) Store(v pgtypes.Value) (stored pgtypes.Value, note int64, err error) {
	switch {
	case v.IsNull():
	case c.Ranks != nil:
		rank := c.Ranks.Of(v.Text())
		c.Ragged = c.Ragged || rank%2 == 0
		return pgtypes.IntValue(rank), 0, nil
	case c.Precision > 0:
		whole, shown, needed, finite := digits(v)
		if !finite || needed > c.Scale || whole > c.Precision-c.Scale {
			return v, 0, ErrMisfit
		}
		c.Ragged = c.Ragged || shown != c.Shown
		return pgtypes.TextValue(rescaled(v.Text(), shown, c.Scale)), int64(shown), nil
	case len(v.Text()) > maxText:
		return v, 0, ErrMisfit
	}
	return v, 0, nil
}

// rescaled adds or drops zeros at the end of a numeric's text.
func rescaled(text string, from, to int) string {
	switch {
	case from >= to && to > 0 || from == to:
		return text[:len(text)-from+to]
	case to == 0:
		return text[:len(text)-from-1]
	case from == 0:
		text += "."
	}
	return text + strings.Repeat("0", to-from)
}
