package partial

import (
	"crypto/sha256"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

type counter int64

func (c *counter) Add(_ *Measure, _ pgtypes.Value, rows int64) error {
	*c += counter(rows)
	return nil
}

func (c *counter) Seed(m *Measure, partials []pgtypes.Value) error {
	return c.Add(m, pgtypes.Null, partials[0].Int())
}

func (c *counter) Merge(m *Measure, other State, sign int64) error {
	return c.Add(m, pgtypes.Null, sign*int64(*other.(*counter)))
}

func (c *counter) Result(*Measure) (pgtypes.Value, error) { return pgtypes.IntValue(int64(*c)), nil }

func (*counter) Bytes() int { return 8 }

// truths serves bool_and and bool_or.
type truths struct{ all, held int64 }

func (t *truths) Add(_ *Measure, v pgtypes.Value, rows int64) error {
	t.all, t.held = t.all+rows, t.held+rows*v.Int()
	return nil
}

func (t *truths) Seed(m *Measure, partials []pgtypes.Value) error {
	return t.Merge(m, &truths{partials[0].Int(), partials[1].Int()}, 1)
}

func (t *truths) Merge(_ *Measure, other State, sign int64) error {
	o := other.(*truths)
	t.all, t.held = t.all+sign*o.all, t.held+sign*o.held
	return nil
}

func (t *truths) Result(m *Measure) (pgtypes.Value, error) {
	switch {
	case t.all == 0:
		return pgtypes.Null, nil
	case m.proc.Name == "bool_or":
		return pgtypes.BoolValue(t.held > 0), nil
	}
	return pgtypes.BoolValue(t.held == t.all), nil
}

func (*truths) Bytes() int { return 16 }

// Tally counts rows by some value. It has no entry of zero.
type Tally[K comparable] map[K]int64

// Add takes a negative number too.
func (t Tally[K]) Add(key K, rows int64) {
	if rows += t[key]; rows == 0 {
		delete(t, key)
	} else {
		t[key] = rows
	}
}

func (t Tally[K]) merge(other Tally[K], sign int64) error {
	for key, rows := range other {
		t.Add(key, sign*rows)
	}
	return nil
}

// emptyMap is the bytes of a map with its first slots.
const emptyMap = 200

type distinctInts Tally[int64]

func (d distinctInts) Add(_ *Measure, v pgtypes.Value, rows int64) error {
	Tally[int64](d).Add(v.Int(), rows)
	return nil
}

func (distinctInts) Seed(*Measure, []pgtypes.Value) error { return ErrCoarse }

func (d distinctInts) Merge(_ *Measure, other State, sign int64) error {
	return Tally[int64](d).merge(Tally[int64](other.(distinctInts)), sign)
}

func (d distinctInts) Result(*Measure) (pgtypes.Value, error) {
	return pgtypes.IntValue(int64(len(d))), nil
}

func (d distinctInts) Bytes() int { return emptyMap + 32*len(d) }

// distinctTexts counts by digests, so that an entry's size does not depend on its value's.
type distinctTexts Tally[digest]

type digest = [sha256.Size]byte

func (d distinctTexts) Add(m *Measure, v pgtypes.Value, rows int64) error {
	var buffer [64]byte
	Tally[digest](d).Add(sha256.Sum256(AppendIdentity(buffer[:0], m.Arg.Type(), v)), rows)
	return nil
}

func (distinctTexts) Seed(*Measure, []pgtypes.Value) error { return ErrCoarse }

func (d distinctTexts) Merge(_ *Measure, other State, sign int64) error {
	return Tally[digest](d).merge(Tally[digest](other.(distinctTexts)), sign)
}

func (d distinctTexts) Result(*Measure) (pgtypes.Value, error) {
	return pgtypes.IntValue(int64(len(d))), nil
}

func (d distinctTexts) Bytes() int { return emptyMap + 80*len(d) }
