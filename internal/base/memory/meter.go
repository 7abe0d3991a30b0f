package memory

import (
	"cmp"
	"math"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// meterStep is how many bytes pass a Meter between looks at the heap.
const meterStep = 2 * mb

// heapCeiling is Go's share of an enforced budget, or zero.
var heapCeiling atomic.Int64

// Meter stops work that may keep the rows it is given, and cannot spill them, before it takes the process down.
// It goes by the size of the heap, so work that keeps nothing can pass any number of rows. The zero Meter is ready.
type Meter struct{ bytes int }

// Pass counts a row of that many bytes. It returns false if Go's share is nearly used up.
func (m *Meter) Pass(bytes int) (fits bool) {
	if m.bytes += bytes; m.bytes < meterStep {
		return true
	}
	if m.bytes = 0; !heapIsFull() {
		return true
	}
	runtime.GC() // The figure may still count the rows of a query that has ended.
	return !heapIsFull()
}

// Allows reports whether one value, or the values of one call from an engine, may take that many bytes.
// Several threads may each have as much, beside the copies that computing with it makes.
func Allows(bytes int64) bool { return bytes <= MostAllowed() }

// MostAllowed is the most that Allows does.
func MostAllowed() int64 { return cmp.Or(heapCeiling.Load()/2, math.MaxInt64) }

// heapIsFull leaves the collector, and the making of a result, a third of the share to work in.
func heapIsFull() bool {
	ceiling := heapCeiling.Load()
	if ceiling == 0 {
		return false
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64() > uint64(ceiling/3*2)
}
