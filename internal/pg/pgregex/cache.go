package pgregex

import "sync"

// cacheBudget bounds the cache by the total of its patterns' states and bytes.
const cacheBudget = 1 << 17

type cacheKey struct {
	pattern string
	flags   Flags
}

var cache = struct {
	sync.RWMutex
	compiled map[cacheKey]*Regexp
	cost     int
}{compiled: map[cacheKey]*Regexp{}}

// Compile returns a pattern's compiled form, which is remembered so that callers can ask once per row.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	key := cacheKey{pattern, flags}
	cache.RLock()
	re := cache.compiled[key]
	cache.RUnlock()
	if re != nil {
		return re, nil
	}
	re, err := compile(pattern, flags)
	if err != nil {
		return nil, err
	}
	const overhead = 64
	cost := overhead + len(re.states) + len(pattern)
	cache.Lock()
	defer cache.Unlock()
	// Starting afresh spares hits the bookkeeping of an eviction order, and patterns in use are soon back.
	if cache.cost += cost; cache.cost > cacheBudget {
		clear(cache.compiled)
		cache.cost = cost
	}
	cache.compiled[key] = re
	return re, nil
}
