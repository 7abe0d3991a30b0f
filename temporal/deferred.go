package temporal

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Arrivals reorders one transaction's changes to a table whose key is deferrable. There a row can take a key
// before its holder has left, as in SET id = id + 1, so a row that arrives at a key waits here until the
// transaction ends. The changes must have whole old rows.
type Arrivals struct {
	key   Key
	stays []*Stay
	// present finds the stays that have not ended by their latest rows.
	present map[string][]*Stay
}

// Stay is a row's time at one key: an Insert, any Updates, and a Delete if it left again.
type Stay struct{ Changes []Change }

// Row returns a row that has the stay's key.
func (s *Stay) Row() []pgtypes.Value { return s.Changes[0].New }

// NewArrivals returns an empty set for a table with that key.
func NewArrivals(key Key) *Arrivals { return &Arrivals{key: key, present: map[string][]*Stay{}} }

// Sift takes a change, and returns the part of it that can be applied at once, if there is one.
func (a *Arrivals) Sift(c Change) (now Change, due bool) {
	c.Old, c.New = slices.Clone(c.Old), slices.Clone(c.New)
	for _, position := range c.Unchanged {
		c.New[position] = c.Old[position]
	}
	c.Unchanged = nil
	if c.Op == Insert {
		a.arrive(c.New)
		return Change{}, false
	}
	if c.Op == Update && !a.key.same(c.Old, c.New) {
		defer a.arrive(c.New)
		c = Change{Op: Delete, Old: c.Old}
	}
	old := string(Key(nil).Append(nil, c.Old))
	candidates := a.present[old]
	if len(candidates) == 0 {
		return c, true
	}
	a.present[old] = candidates[1:]
	a.extend(candidates[0], c)
	return Change{}, false
}

func (a *Arrivals) arrive(row []pgtypes.Value) {
	stay := &Stay{}
	a.stays = append(a.stays, stay)
	a.extend(stay, Change{Op: Insert, New: row})
}

func (a *Arrivals) extend(stay *Stay, c Change) {
	stay.Changes = append(stay.Changes, c)
	if c.Op != Delete {
		row := string(Key(nil).Append(nil, c.New))
		a.present[row] = append(a.present[row], stay)
	}
}

// Settle returns the stays: those that ended, and those that last. Apply the ended ones first, but only where
// the key is free, since a row that merely passed through another's key must not supersede it.
func (a *Arrivals) Settle() (ended, lasting []*Stay) {
	for _, stay := range a.stays {
		if stay.Changes[len(stay.Changes)-1].Op == Delete {
			ended = append(ended, stay)
		} else {
			lasting = append(lasting, stay)
		}
	}
	return ended, lasting
}
