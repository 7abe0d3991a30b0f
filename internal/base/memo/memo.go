// Package memo remembers what a function made of a short text, such as a pattern that recurs on every row.
package memo

import (
	"strings"
	"sync"
	"sync/atomic"
)

// Texts that come from data may all differ, so both their number and their length are bounded.
const (
	maxEntries = 512
	maxLength  = 256
)

// ByText returns a function that gives compute's results, mostly without calling it. It is safe for concurrent use.
func ByText[T any](compute func(text string) T) func(text string) T {
	var results sync.Map
	var added atomic.Int64
	return func(text string) T {
		if len(text) > maxLength {
			return compute(text)
		}
		if known, found := results.Load(text); found {
			return known.(T)
		}
		if added.Add(1)%maxEntries == 0 {
			results.Clear()
		}
		// The caller's text may point into a buffer that is reused.
		owned := strings.Clone(text)
		result := compute(owned)
		results.Store(owned, result)
		return result
	}
}
