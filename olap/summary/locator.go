package summary

import (
	"context"
	"math"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	// leastLocated is the size of a table below which a scan of all its keys is as quick as one of a block.
	leastLocated = 250_000
	// A block is as large as the engine's, and a filter of these bits errs about once in 5,000 times.
	blockKeys, bitsPerKey, hashesPerKey = 122_880, 20, 6
	blockBytes                          = blockKeys * bitsPerKey / 8
)

// locator tells where in a large table a key's row may be. The rows lie in the order of their versions' numbers, so the engine
// skips all that is outside a span of those, however scattered the keys are.
type locator struct {
	// blocks have the rows that there were, and then those that have been merged since. The last is open.
	blocks []*block
	// ready is unset while only the latter are known. outgrown is the number of blocks at which most keys are out of date.
	ready    bool
	outgrown int
}

type block struct {
	Span
	keys  *bloom.BloomFilter
	count int
}

func newBlock(span Span) *block {
	return &block{Span: span, keys: bloom.New(blockKeys*bitsPerKey, hashesPerKey)}
}

func (b *block) add(identity []byte) {
	b.keys.Add(identity)
	b.count++
}

func (l *locator) bytes() int64 {
	if l == nil {
		return 0
	}
	return int64(len(l.blocks)) * blockBytes
}

func (l *locator) open() *block { return l.blocks[len(l.blocks)-1] }

// seal begins another block if the open one is full. No version has a higher number than last yet.
func (l *locator) seal(last int64) {
	if l.open().count >= blockKeys {
		l.open().Last = last
		l.blocks = append(l.blocks, newBlock(Span{last + 1, math.MaxInt64}))
	}
}

// places lists where rows with some keys may be. Spans may overlap, and a row may then be found twice.
func (l *locator) places(keys [][]pgtypes.Value) (sought []Sought) {
	for _, key := range keys {
		bits := bloom.Locations([]byte(identityOf(key)), hashesPerKey)
		for _, b := range l.blocks {
			if b.keys.TestLocations(bits) {
				sought = append(sought, Sought{Key: key, Span: b.Span})
			}
		}
	}
	return sought
}

// locate gives the finder a locator if it has missed one, and if that takes no more than room.
func (f *finder) locate(ctx context.Context, room int64) error {
	if !f.wantsLocator.Swap(false) || f.rows.Load()/blockKeys*blockBytes > room {
		return nil
	}
	l := &locator{blocks: []*block{newBlock(Span{Last: math.MaxInt64})}}
	f.setLocator(l)
	blocks, last, err := f.readBlocks(ctx)
	if err != nil {
		f.setLocator(nil)
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	l.blocks[0].First = last + 1
	l.blocks, l.ready, l.outgrown = append(blocks, l.blocks...), true, 2*len(blocks)+8
	f.locatorBytes.Store(l.bytes())
	return nil
}

func (f *finder) setLocator(l *locator) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.locator = l
	f.locatorBytes.Store(l.bytes())
}

// readBlocks also returns the highest number of a version.
func (f *finder) readBlocks(ctx context.Context) (blocks []*block, last int64, err error) {
	rows, err := f.store.Keys(ctx, f.table.ID)
	if err != nil {
		return nil, 0, err
	}
	var identity []byte
	err = each(rows, func(row []pgtypes.Value) error {
		key, version := row[:len(row)-1], row[len(row)-1].Int()
		if len(blocks) == 0 || blocks[len(blocks)-1].count == blockKeys {
			blocks = append(blocks, newBlock(Span{version, version}))
		}
		b := blocks[len(blocks)-1]
		identity = wholeRow.Append(identity[:0], key)
		b.add(identity)
		b.First, b.Last, last = min(b.First, version), max(b.Last, version), max(last, version)
		return nil
	})
	return blocks, last, err
}
