package pgregex

import (
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	cacheEntries = 512
	// cacheBudget bounds the cache by the total of its patterns' states and bytes.
	cacheBudget = 1 << 17
)

type cacheKey struct {
	pattern string
	flags   Flags
}

var (
	cacheCost atomic.Int64
	cache, _  = lru.NewWithEvict(cacheEntries, func(key cacheKey, re *Regexp) { cacheCost.Add(-costOf(key, re)) })
)

func costOf(key cacheKey, re *Regexp) int64 { return int64(len(re.states) + len(key.pattern)) }

// Compile returns a pattern's compiled form, which is remembered so that callers can ask once per row.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	// Unlike Get, Peek lets threads share the lock. A pattern that is evicted while in use is soon back.
	if re, found := cache.Peek(cacheKey{pattern, flags}); found {
		return re, nil
	}
	key := cacheKey{strings.Clone(pattern), flags} // The caller's text may be part of a whole chunk's.
	re, err := compile(key.pattern, flags)
	if err != nil {
		return nil, err
	}
	if raced, _ := cache.ContainsOrAdd(key, re); !raced {
		for cacheCost.Add(costOf(key, re)); cacheCost.Load() > cacheBudget && cache.Len() > 1; {
			cache.RemoveOldest()
		}
	}
	return re, nil
}
