package memory

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"unsafe"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// meterStep is how many bytes pass a Meter between looks at the heap.
const meterStep = 2 * mb

// heapCeiling is Go's share of an enforced budget, or zero.
var heapCeiling atomic.Int64

var errExhausted = pgerr.New(codes.OutOfMemory, "out of memory").
	WithDetail("The query needs to hold more rows at once than memory_limit has room for.").
	WithHint("Aggregate fewer rows, or raise memory_limit.")

// Meter stops work that may keep the rows it is given, and cannot spill them, before it takes the process down.
// It goes by the size of the heap, so work that keeps nothing can pass any number of rows. The zero Meter is ready.
type Meter struct{ bytes int }

// Pass counts a row. It fails with 53200 if Go's share is nearly used up.
func (m *Meter) Pass(row []pgtypes.Value) error {
	for _, v := range row {
		m.bytes += int(unsafe.Sizeof(v)) + len(v.Text())
	}
	if m.bytes < meterStep {
		return nil
	}
	if m.bytes = 0; !heapIsFull() {
		return nil
	}
	// The figure may still count the rows of a query that has ended.
	if runtime.GC(); heapIsFull() {
		return errExhausted
	}
	return nil
}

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
