package memory

import (
	"runtime"
	"strings"
	"testing"
)

func TestMeterStopsOnlyWorkThatKeepsItsRows(t *testing.T) {
	const ceiling = 24 * mb
	heapCeiling.Store(ceiling)
	defer heapCeiling.Store(0)
	fits := func(keep bool) bool {
		var meter Meter
		var kept []string
		defer runtime.KeepAlive(&kept)
		for range 8 * ceiling / mb {
			row := strings.Repeat("x", mb)
			if !meter.Pass(len(row)) {
				return false
			}
			if keep {
				kept = append(kept, row)
			}
		}
		return true
	}
	if fits(true) {
		t.Error("work that keeps eight times the ceiling was not stopped")
	}
	if !fits(false) {
		t.Error("work that keeps nothing was stopped")
	}
}

func TestSharesFitTheBudget(t *testing.T) {
	for _, b := range []Budget{256 * mb, 1024 * mb, 64 << 30, For(0)} {
		if sum := b.Mirror() + b.Heap() + b.Store(); sum >= int64(b) {
			t.Errorf("the shares of %d MB add up to %d MB", b/mb, sum/mb)
		}
	}
}
