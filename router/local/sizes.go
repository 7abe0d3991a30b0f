package local

import (
	"maps"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// A load of at least bulkRows counts towards its table's size for loadMemory, by when the mirror has it.
const (
	bulkRows   = 1_000
	loadMemory = time.Minute
)

// recentLoads keeps a report that follows a bulk load from taking the table for the small one that the mirror still shows.
type recentLoads struct {
	mu     sync.Mutex
	tables map[pgtypes.OID]load
}

type load struct {
	rows int64
	at   time.Time
}

func (l *recentLoads) note(table *catalog.Relation, rows int64) {
	if rows < bulkRows {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tables == nil {
		l.tables = map[pgtypes.OID]load{}
	}
	maps.DeleteFunc(l.tables, func(_ pgtypes.OID, old load) bool { return time.Since(old.at) > loadMemory })
	l.tables[table.OID] = load{l.tables[table.OID].rows + rows, time.Now()}
}

func (l *recentLoads) rows(table *catalog.Relation) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if recent, found := l.tables[table.OID]; found && time.Since(recent.at) <= loadMemory {
		return recent.rows
	}
	return 0
}

// mirroredRows estimates a table's size, and reports whether the mirror can serve it once it has caught up.
func (r *Router) mirroredRows(table *catalog.Relation) (rows int64, mirrored bool) {
	loaded := r.loads.rows(table)
	if t := r.options.Mirror.Table(table.OID); t != nil {
		return max(t.Rows, loaded), t.State == olap.Ready
	}
	return loaded, true
}
