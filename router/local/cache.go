package local

import (
	"hash/maphash"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Only so many scripts, of at most this length, are kept parsed and bound.
const (
	cachedScripts      = 1024
	cachedScriptLength = 8 << 10
)

// scriptCache keeps the scripts that clients repeat. One is admitted when it comes for the second time, so that
// a dump's statements neither fill memory nor push out the application's.
type scriptCache struct {
	kept *lru.Cache[string, []*statement]
	seed maphash.Seed
	seen [8 * cachedScripts]atomic.Uint64
}

func newScriptCache() *scriptCache {
	kept, _ := lru.New[string, []*statement](cachedScripts) // It fails only on a size below one.
	return &scriptCache{kept: kept, seed: maphash.MakeSeed()}
}

func (c *scriptCache) find(sql string) (statements []*statement, found bool) { return c.kept.Get(sql) }

func (c *scriptCache) offer(sql string, statements []*statement) {
	if len(sql) > cachedScriptLength {
		return
	}
	// Two slots each keep a pair of scripts from displacing one another for ever.
	hash := maphash.String(c.seed, sql)
	first, second := &c.seen[hash%uint64(len(c.seen))], &c.seen[hash>>32%uint64(len(c.seen))]
	if inFirst, inSecond := first.Swap(hash) == hash, second.Swap(hash) == hash; inFirst || inSecond {
		c.kept.Add(sql, statements)
	}
}
