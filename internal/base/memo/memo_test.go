package memo

import (
	"strconv"
	"testing"
)

func TestRemembersUntilFull(t *testing.T) {
	calls := 0
	length := ByText(func(text string) int {
		calls++
		return len(text)
	})
	for range 2 {
		if got := length("abc"); got != 3 || calls != 1 {
			t.Fatalf("got %d after %d calls", got, calls)
		}
	}
	for i := range maxEntries {
		length(strconv.Itoa(i))
	}
	before := calls
	if got := length("abc"); got != 3 || calls != before+1 {
		t.Errorf("got %d, and the first text was still remembered", got)
	}
}
