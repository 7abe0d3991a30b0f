package local

import (
	"hash/maphash"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Only so many texts, of at most this length, are kept parsed and bound.
const (
	cachedTexts      = 1024
	cachedTextLength = 8 << 10
)

// repeats keeps what was made of the texts that clients repeat. One is admitted when it comes for the second time, so that
// a dump's statements neither fill memory nor push out the application's.
type repeats[T any] struct {
	*lru.Cache[string, T]
	seed maphash.Seed
	seen *lru.Cache[uint64, struct{}]
}

func newRepeats[T any]() *repeats[T] {
	c := &repeats[T]{seed: maphash.MakeSeed()}
	c.Cache, _ = lru.New[string, T](cachedTexts) // It fails only on a size below one.
	c.seen, _ = lru.New[uint64, struct{}](8 * cachedTexts)
	return c
}

// recurs reports whether a text has come before, and is short enough to keep.
func (c *repeats[T]) recurs(text string) bool {
	if len(text) > cachedTextLength {
		return false
	}
	seen, _ := c.seen.ContainsOrAdd(maphash.String(c.seed, text), struct{}{})
	return seen
}
