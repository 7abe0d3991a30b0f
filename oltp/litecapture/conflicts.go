package litecapture

import (
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// maxSuspects bounds what a long INSERT OR IGNORE leaves behind. Only the last write's suspects matter, one for each index.
const maxSuspects = 64

// suspect is a row that stood in the way of a write. If what was tried then appears in the table, and the log has said
// nothing more of the row, it has been deleted by OR REPLACE: the two cannot both be there.
type suspect struct {
	held []sqlite.Value
	// tried is nil if the conflict was over the rowid.
	tried []sqlite.Value
}

func (r *Reader) suspect(table pgtypes.OID, held, tried []sqlite.Value) {
	suspects := append(r.conflicts[table], suspect{held: slices.Clone(held), tried: slices.Clone(tried)})
	r.conflicts[table] = suspects[max(len(suspects)-maxSuspects, 0):]
}

// acquit forgets a row whose fate is now known.
func (r *Reader) acquit(table pgtypes.OID, image []sqlite.Value) {
	if len(r.conflicts[table]) > 0 {
		r.conflicts[table] = slices.DeleteFunc(r.conflicts[table], func(s suspect) bool { return slices.Equal(s.held, image) })
	}
}

// queueDisplaced deletes the rows that a written image has displaced.
func (r *Reader) queueDisplaced(table *catalog.Relation, written []sqlite.Value) {
	for {
		suspects := r.conflicts[table.OID]
		at := slices.IndexFunc(suspects, func(s suspect) bool { return s.displacedBy(table, written) })
		if at < 0 {
			return
		}
		held := suspects[at].held
		r.queued = append(r.queued, Event{Kind: Delete, Table: table, Old: held[:len(table.Columns)]})
		r.acquit(table.OID, held)
	}
}

func (s suspect) displacedBy(table *catalog.Relation, written []sqlite.Value) bool {
	columns := len(table.Columns)
	rowID := written[columns]
	if s.tried == nil {
		return s.held[columns] == rowID
	}
	for i, column := range table.Columns {
		// A trigger that runs before the write sees -1 for a rowid that is yet to be chosen, and NULL where REPLACE will use a default.
		tried := s.tried[i]
		if !sameValue(tried, written[i]) && (tried != sqlite.Int(-1) || written[i] != rowID) && (!tried.IsNull() || !column.NotNull) {
			return false
		}
	}
	return true
}

// sameValue allows for a REAL column's whole numbers, which SQLite holds as integers at some stages of a write.
func sameValue(a, b sqlite.Value) bool {
	if a.Kind() == sqlite.KindInteger && b.Kind() == sqlite.KindReal {
		return float64(a.Int()) == b.Float()
	}
	return a == b
}
