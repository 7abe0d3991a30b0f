package olap

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// Note lists a change that a later Merge will bring. Every change of a table's rows must be noted, unless the table is described anew.
func (w *Writer) Note(t *Table, c temporal.Change) {
	if newKeys := w.trustsInserts && !t.DeferredKey; w.draft.Add(t.ID, c, newKeys) && (c.Op != temporal.Insert || !newKeys) {
		w.mirror.summaries.Foresee(t.ID, c)
	}
}

// NoteAll is Note for a change of all of a table's rows.
func (w *Writer) NoteAll(t *Table) { w.draft.Unlist(t.ID) }

// maxNotedDifferences is about what fits in a pending.Draft.
const maxNotedDifferences = 10_000

// Replacing runs a step that installs a copy, and notes the rows that differ if they are few.
func (w *Writer) Replacing(ctx context.Context, t *Table, c *Copy, install func() error) error {
	if t.State != Ready || len(t.Key) == 0 || t.KeyUnchecked || !t.Dated || !slices.Equal(t.Stored, c.shape.Stored) {
		return install()
	}
	differences, err := w.conn.All(ctx, fmt.Sprintf("SELECT %sn._op IS NULL FROM %s l FULL JOIN %s n ON %s WHERE l._op IS NULL OR n._op IS NULL OR NOT (%s) LIMIT %d",
		each(t.Stored, "CASE WHEN n._op IS NULL THEN l.@ ELSE n.@ END"), t.live(), c.name, t.sameIdentity("l", "n"),
		compare(t.Stored, "l", "IS NOT DISTINCT FROM", "n"), maxNotedDifferences), append(t.types(), pgtypes.Bool)...)
	if err != nil {
		return err
	} else if len(differences) == maxNotedDifferences {
		return install()
	}
	for _, difference := range differences {
		if row, gone := difference[:len(t.Stored)], difference[len(t.Stored)]; gone.Bool() {
			w.Note(t, temporal.Change{Op: temporal.Delete, Old: row})
		} else {
			w.Note(t, temporal.Change{Op: temporal.Update, New: row})
		}
	}
	was := w.described[t.ID]
	if err = install(); !was {
		delete(w.described, t.ID)
		w.restated = append(w.restated, t.ID)
	}
	return err
}

// TrustInserts says that the source never inserts a key which a row has.
func (w *Writer) TrustInserts() { w.trustsInserts = true }

// Reveal lets reads see what has been noted, which must be whole transactions up to that offset. It returns false,
// and does nothing, if only a commit can show them.
func (w *Writer) Reveal(offset uint64) bool {
	if len(w.described)+len(w.restated) > 0 {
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
	for _, id := range w.restated {
		w.described[id] = true
	}
	w.restated = nil
	w.draft.Reveal(w.progress.Offset)
	m.summaries.Merging(w.source) // Most of that work need not hold up readers.
	m.seam.Lock()
	defer m.seam.Unlock()
	m.summaries.Merging(w.source)
	if err := w.commit(ctx); err != nil {
		return err
	}
	changes := m.ledger.Latest()
	w.draft.Merged(w.progress.Offset, described)
	m.summaries.Merged(w.source, changes)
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
