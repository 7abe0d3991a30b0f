package policy

import (
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/plan"
)

// These are rough, and only decide which engine is tried first, and whether the other is worth a try.
const (
	// mirrorStart is what a read of an empty table costs on the mirror.
	mirrorStart = time.Millisecond
	// mirrorPerRow is what a row costs it in a typical report, and perCallback what each call into Go adds.
	mirrorPerRow = 5 * time.Nanosecond
	perCallback  = 600 * time.Nanosecond
	// storePerRow is what a scan costs SQLite.
	storePerRow = 80 * time.Nanosecond
)

// Estimate is what the source expects of a read before running it.
type Estimate struct {
	Time time.Duration
	// Scans is set if its plan reads whole tables. Then the time is near the truth, whatever the values.
	Scans bool
	// Blind is set if the time depends on the values in a way that the source cannot foresee. It must be a source
	// whose reads can be stopped, since the way to find out is to try.
	Blind bool
}

// work is the size of a read's job.
type work struct {
	// rows are those of all its tables, and scanned those of the tables that no index seems to narrow down.
	rows, scanned int64
	callbacks     int64
	// slight is set if the source will probably take less time than asking it for an estimate would.
	slight bool
}

// ScanTime estimates the read for a row store that has no estimate of its own.
func (d Decision) ScanTime() time.Duration { return time.Duration(d.work.scanned) * storePerRow }

// least is the mirror's time at best. It can skip most of a table by its zone maps.
func (w work) least() time.Duration { return mirrorStart + time.Duration(w.rows)*mirrorPerRow/10 }

// computing is the mirror's likely time, without mirrorStart.
func (w work) computing() time.Duration {
	return time.Duration(w.rows)*mirrorPerRow + time.Duration(w.callbacks)*perCallback
}

// countCallbacks finds what is computed from stored documents and arrays, and by regular expressions.
func countCallbacks(stmt *plan.Statement) map[pgtypes.OID]int {
	counts := map[pgtypes.OID]int{}
	plan.WalkQuery(stmt.Query, func(e plan.Expr) bool {
		call, isCall := e.(*plan.Call)
		matches := isCall && strings.HasPrefix(call.Proc.Name, "regexp_")
		for _, operand := range plan.Operands(e) {
			if column, is := operand.(*plan.Column); is && (matches || isComposite(column.T)) {
				counts[column.Table]++
			}
		}
		return true
	})
	return counts
}

func isComposite(t pgtypes.Type) bool {
	return t.OID == pgtypes.JSONBOID || t.OID == pgtypes.JSONOID || t.IsArray()
}
