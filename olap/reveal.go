package olap

import (
	"context"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// Note lists a change that a later Merge will bring. Every change of a table's rows must be noted, unless the table is described anew.
func (w *Writer) Note(t *Table, c temporal.Change) { w.draft.Add(t.ID, c) }

// NoteAll is Note for a change of all of a table's rows.
func (w *Writer) NoteAll(t *Table) { w.draft.Unlist(t.ID) }

// TrustInserts says that the source never inserts a key which a row has.
func (w *Writer) TrustInserts() { w.draft.NewKeys = true }

// Reveal lets reads see what has been noted, which must be whole transactions up to that offset. It returns false,
// and does nothing, if only a commit can show them.
func (w *Writer) Reveal(offset uint64) bool {
	if len(w.described) > 0 {
		return false
	}
	w.draft.Reveal(offset)
	return true
}

// commitNoted is commit for a source's own writer.
func (w *Writer) commitNoted(ctx context.Context) error {
	m, described := w.mirror, slices.Collect(maps.Keys(w.described))
	for _, id := range described {
		w.draft.Unlist(id)
	}
	w.draft.Reveal(w.progress.Offset)
	m.seam.Lock()
	defer m.seam.Unlock()
	if err := w.commit(ctx); err != nil {
		return err
	}
	w.draft.Merged(w.progress.Offset, described)
	return nil
}

// Pending returns the changes of a table that reads may see and that are not merged yet, or nil.
func (m *Mirror) Pending(oid pgtypes.OID) *pending.Table { return m.Stamp(oid).pending }

// Stamp is one state of a table. Two are equal only if no change to it has shown in between.
type Stamp struct {
	merged  *Table
	pending *pending.Table
}

// Stamp returns a table's present one.
func (m *Mirror) Stamp(oid pgtypes.OID) (s Stamp) {
	set := m.ledger.Latest()
	if s.merged = m.Table(oid); s.merged != nil {
		s.pending = set[s.merged.ID]
	}
	return s
}
