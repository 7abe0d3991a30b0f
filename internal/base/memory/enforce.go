package memory

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim_c_heap(void) { malloc_trim(0); }
static void merge_small_frees(void) { mallopt(M_MXFAST, 0); }
#else
static void merge_small_frees(void) {}
static void trim_c_heap(void) {}
#endif
*/
import "C"

import (
	"context"
	"os"
	"runtime/debug"
	"time"
)

const watchPeriod = 500 * time.Millisecond

// ballast is never touched, so it takes no memory. It keeps the collector from running many times a second on a small heap.
var ballast []byte //nolint:unused // Being reachable is its job.

// Enforce applies the parts of a budget that concern the whole process, until ctx ends. So it is for a program's
// main function, and not for a library. GOMEMLIMIT wins over Go's share.
func (b Budget) Enforce(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(b.Heap())
	}
	C.merge_small_frees() // SQLite frees its whole schema at once, and glibc would then sweep it up piece by piece.
	ballast = make([]byte, min(b.Heap()/16, 32*mb))
	heapCeiling.Store(debug.SetMemoryLimit(-1))
	go (b - Budget(b.Mirror())).watch(ctx)
}

// EnforceOnMirror is Enforce for the process that has only DuckDB.
func (b Budget) EnforceOnMirror(ctx context.Context) { go Budget(b.Mirror()).watch(ctx) }

// watch has the C allocator give back what SQLite, the parser and DuckDB have freed, whenever memory is getting short.
// By itself it keeps, for each thread, the most that the thread ever used.
func (b Budget) watch(ctx context.Context) {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for trimmed := int64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := resident(); now > int64(b)/4*3 && now > trimmed+int64(b)/64 {
			C.trim_c_heap()
			trimmed = resident()
		} else {
			trimmed = min(trimmed, now)
		}
	}
}
