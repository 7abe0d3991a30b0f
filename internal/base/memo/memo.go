// Package memo remembers what a function made of a short text, such as a pattern that recurs on every row.
package memo

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Texts that come from data may all differ, so both their number and their length are bounded.
const (
	maxEntries = 512
	maxLength  = 256
)

// ByText returns a function that gives compute's results, mostly without calling it. It is safe for concurrent use.
func ByText[T any](compute func(text string) T) func(text string) T {
	results, _ := lru.New[string, T](maxEntries) // The size is positive.
	return func(text string) T {
		if len(text) > maxLength {
			return compute(text)
		}
		// Unlike Get, Peek lets threads share the lock. A text that is evicted while in use is soon back.
		if known, found := results.Peek(text); found {
			return known
		}
		// The caller's text may point into a buffer that is reused.
		owned := strings.Clone(text)
		result := compute(owned)
		results.Add(owned, result)
		return result
	}
}
