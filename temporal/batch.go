package temporal

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// maxSlabRows is how many rows share one allocation.
const maxSlabRows = 512

// Batch turns one table's changes into versions. It chains those of one key to each other, so that a few
// set-based statements can merge all of them into the mirror.
type Batch struct {
	// Txn is the transaction of the versions that are added from now on.
	Txn int64

	key      Key
	counter  *Counter
	versions []Version
	// open finds, by identity, the version that the next change supersedes. Without a key several equal
	// rows may be open, and below leads from each of them to the one before.
	open  map[string]int
	below map[int]int

	identity []byte
	slab     []pgtypes.Value
	bytes    int
}

// NewBatch returns an empty batch for a table with that key, with room for the expected number of versions.
func NewBatch(key Key, counter *Counter, expected int) *Batch {
	return &Batch{
		key: key, counter: counter, versions: make([]Version, 0, expected),
		open: make(map[string]int, expected), below: map[int]int{},
	}
}

// Versions lists the versions in order.
func (b *Batch) Versions() []Version { return b.versions }

// Bytes estimates the memory that the batch holds.
func (b *Batch) Bytes() int { return b.bytes }

// RowBytes estimates the memory that holding a row takes.
func RowBytes(row []pgtypes.Value) int {
	size := int(unsafe.Sizeof(Version{})) + len(row)*int(unsafe.Sizeof(pgtypes.Null))
	for _, v := range row {
		size += len(v.Text())
	}
	return size
}

// Apply adds the versions of a change that was committed at that instant. It copies the change's rows.
func (b *Batch) Apply(c Change, at Instant) {
	switch {
	case c.Op == Delete:
		b.remove(c, Delete, at)
	case len(b.key) == 0:
		if c.Op == Update {
			b.remove(c, Retire, at)
		}
		b.addKeyless(b.newRow(c, at))
	default:
		v := b.newRow(c, at)
		if c.Op == Insert || c.Old == nil || b.key.same(c.Old, v.Row) {
			b.addKeyed(v)
			return
		}
		b.remove(c, Delete, at)
		v.Op = Insert
		b.inherit(&v, &b.versions[len(b.versions)-1])
		b.addKeyed(v)
	}
}

// Observe adds the version, if any, that a polled row makes. Held is the mirror's latest version of its key, or nil.
func (b *Batch) Observe(o Observation, held *Version) {
	b.identity = b.key.Append(b.identity[:0], o.Row)
	if at, found := b.open[string(b.identity)]; found {
		held = &b.versions[at]
	}
	switch {
	case held == nil:
	case held.Op == Delete && o.Op == Delete, o.Inferred && (held.Op == Delete || o.At <= held.From):
		return
	case held.Op == Delete:
		o.Op = Insert
	case o.Op != Delete && slices.EqualFunc(held.Row, o.Row, sameValue):
		return
	case o.Op == Insert && o.MayExist:
		o.Op = Update
	}
	if held != nil {
		o.At = max(o.At, held.From)
	}
	b.addKeyed(b.version(o.Row, o.Op, o.At))
}

func (b *Batch) version(row []pgtypes.Value, op Op, at Instant) Version {
	if cap(b.slab)-len(b.slab) < len(row) {
		b.slab = make([]pgtypes.Value, 0, len(row)*min(len(b.versions)+2, maxSlabRows))
	}
	b.slab = append(b.slab, row...)
	b.bytes += RowBytes(row)
	return Version{Row: slices.Clip(b.slab[len(b.slab)-len(row):]), Op: op, Txn: b.Txn, From: at, To: Forever}
}

// newRow makes the version of c.New, with what it leaves out taken from c.Old where that has it.
func (b *Batch) newRow(c Change, at Instant) Version {
	v := b.version(c.New, c.Op, at)
	if len(c.Unchanged) == 0 {
		return v
	}
	missing := bytes.Repeat([]byte{'-'}, len(v.Row))
	for _, position := range c.Unchanged {
		if c.Old != nil && (!c.KeyOnly || slices.Contains(b.key, position)) {
			v.Row[position] = c.Old[position]
			b.bytes += len(c.Old[position].Text())
		} else {
			v.Row[position], missing[position] = pgtypes.Null, MissingMark
		}
	}
	v.setMissing(missing)
	return v
}

// remove ends the life of c.Old, with a tombstone if op is Delete.
func (b *Batch) remove(c Change, op Op, at Instant) {
	v := b.version(c.Old, op, at)
	if len(b.key) > 0 {
		if c.KeyOnly {
			missing := bytes.Repeat([]byte{MissingMark}, len(v.Row))
			clear(v.Row)
			for _, position := range b.key {
				v.Row[position], missing[position] = c.Old[position], '-'
			}
			v.setMissing(missing)
		}
		b.addKeyed(v)
		return
	}
	v.Claims = !b.closeEqualRow(v.Row, at)
	if op == Delete || v.Claims {
		v.Seq = b.counter.Next()
		b.versions = append(b.versions, v)
	}
}

func (b *Batch) closeEqualRow(row []pgtypes.Value, at Instant) (found bool) {
	b.identity = b.key.Append(b.identity[:0], row)
	top, found := b.open[string(b.identity)]
	if !found {
		return false
	}
	b.versions[top].To = at
	if next, more := b.below[top]; more {
		b.open[string(b.identity)] = next
	} else {
		delete(b.open, string(b.identity))
	}
	return true
}

func (b *Batch) addKeyless(v Version) {
	b.identity = b.key.Append(b.identity[:0], v.Row)
	if top, found := b.open[string(b.identity)]; found {
		b.below[len(b.versions)] = top
	}
	v.Seq = b.counter.Next()
	b.push(v)
}

func (b *Batch) addKeyed(v Version) {
	v.Seq = b.counter.Next()
	b.identity = b.key.Append(b.identity[:0], v.Row)
	at, chained := b.open[string(b.identity)]
	if chained {
		b.versions[at].To = v.From
	}
	v.Claims = !chained
	switch {
	case v.Missing == "" || v.Base != 0:
	case chained:
		b.inherit(&v, &b.versions[at])
	default:
		v.Base = v.Seq
	}
	b.push(v)
}

func (b *Batch) push(v Version) {
	b.open[string(b.identity)] = len(b.versions)
	b.bytes += len(b.identity)
	b.versions = append(b.versions, v)
}

// inherit takes the values that v lacks from the version before it, which may itself have to get them from the mirror.
func (b *Batch) inherit(v, prior *Version) {
	missing := []byte(v.Missing)
	for position, mark := range missing {
		if mark == MissingMark && (prior.Missing == "" || prior.Missing[position] != MissingMark) {
			v.Row[position], missing[position] = prior.Row[position], '-'
			b.bytes += len(v.Row[position].Text()) // The merge makes a copy.
		}
	}
	v.setMissing(missing)
	v.Base = prior.Base
}

func (v *Version) setMissing(missing []byte) {
	if v.Missing = ""; bytes.IndexByte(missing, MissingMark) >= 0 {
		v.Missing = string(missing)
	}
}
