package olap

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/internal/sql/derive"
)

// derivedColumn is a pair of hidden columns in each of a table's parts. They are no part of the Table, which belongs to its
// source's writer, since the deriver changes them too. Whoever holds the source's gate may do so.
type derivedColumn struct {
	derive.Column
	ID  int64
	Rep duck.Rep
	// Bytes is what a row's value takes before compression.
	Bytes int
	// Whole is set while every current row has been computed, and WholePast while every superseded one has too.
	Whole, WholePast bool
	// Maker is the program that computed it, or empty if it must not outlast this run.
	Maker string
}

func (d *derivedColumn) stored() []duck.Column {
	return []duck.Column{{Name: d.Name, Rep: d.Rep}, {Name: d.Note(), Rep: duck.RepOf(pgtypes.Int4)}}
}

// thisProgram changes with the binary, since another release may compute a formula in another way.
var thisProgram = sync.OnceValue(func() string {
	path, _ := os.Executable()
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
})

// derivedOf returns a copy of a table's derived columns, as the writer's transaction has them.
func (s *script) derivedOf(t *Table) []derivedColumn {
	w := s.writer
	if s.err == nil {
		s.err = w.begin(s.ctx)
	}
	if columns, changed := w.derived[t.ID]; changed {
		return slices.Clone(columns)
	}
	return slices.Clone(w.mirror.published.Load().derived[t.ID])
}

// dropDerived removes those of a table's derived columns for which unwanted is true.
func (s *script) dropDerived(t *Table, unwanted func(derivedColumn) bool) {
	columns := s.derivedOf(t)
	if !slices.ContainsFunc(columns, unwanted) {
		return
	}
	for _, d := range columns {
		if unwanted(d) {
			for _, column := range d.stored() {
				s.alter(s.writer.mirror.parts(t), "DROP COLUMN %s", column.Name)
			}
		}
	}
	s.writer.derived[t.ID] = slices.DeleteFunc(columns, unwanted)
}

// dropAllDerived comes before a table's rows are rewritten or copied by other means than a merge.
func (s *script) dropAllDerived(t *Table) {
	s.dropDerived(t, func(derivedColumn) bool { return true })
}

// dropDerivedFrom comes before a stored column's values change or go.
func (s *script) dropDerivedFrom(t *Table, input duck.Column) {
	s.dropDerived(t, func(d derivedColumn) bool { return slices.Contains(d.Inputs, input.Name) })
}

// loadDerived keeps the columns that this program has computed, and that cannot have come to mean something else.
func (w *Writer) loadDerived(ctx context.Context) error {
	rows, err := w.conn.All(ctx, "SELECT id, description FROM yoda_derived", pgtypes.Int8, pgtypes.Text)
	if err != nil {
		return err
	}
	for id := range w.mirror.published.Load().derived {
		w.derived[id] = nil
	}
	for _, row := range rows {
		var columns []derivedColumn
		if err := json.Unmarshal([]byte(row[1].Text()), &columns); err != nil {
			return fmt.Errorf("reading the mirror's list of derived columns: %w", err)
		}
		for _, d := range columns {
			w.mirror.lastID.Store(max(w.mirror.lastID.Load(), d.ID))
		}
		t := w.tables[int(row[0].Int())]
		s := w.script(ctx, t)
		w.derived[t.ID] = columns
		if s.dropDerived(t, func(d derivedColumn) bool { return d.Maker == "" || d.Maker != thisProgram() }); s.err != nil {
			return s.err
		}
	}
	return nil
}

func (w *Writer) saveDerived(ctx context.Context, id int) error {
	if err := w.exec(ctx, "DELETE FROM yoda_derived WHERE id = %d", id); err != nil || len(w.derived[id]) == 0 {
		return err
	}
	description, err := json.Marshal(w.derived[id])
	if err != nil {
		return err
	}
	return w.exec(ctx, "INSERT INTO yoda_derived VALUES (%d, %s)", id, duck.Quote(string(description)))
}

// readable lists the derived columns that a scan of a table's current rows, or of its past too, can read.
func (s *Snapshot) readable(t *Table, past bool) (columns []*derive.Column) {
	for _, d := range s.tables.derived[t.ID] {
		// A row that has failed makes its query start again, which a pinned snapshot cannot.
		if d.Whole && (d.WholePast || !past) && (!d.Fails || !s.pinned) {
			columns = append(columns, &d.Column)
		}
	}
	return columns
}

// wishing has a layout tell the deriver what its queries need, if the table is large enough for that to matter.
func (s *Snapshot) wishing(t *Table, past bool, layout duck.Layout) duck.Layout {
	if s.once && len(layout.Derived) > 0 {
		layout.Wish = func(*derive.Formula, bool, time.Duration) {}
	} else if !s.once && t.Rows >= leastDerivedRows {
		layout.Wish = s.mirror.deriver.wisher(t, past)
	}
	return layout
}

// Edition changes with the derived columns that queries of a table can read, and so with their speed.
func (m *Mirror) Edition(oid pgtypes.OID) (edition int64) {
	set := m.published.Load()
	if t := set.byOID[oid]; t != nil {
		for i := range set.derived[t.ID] {
			if d := &set.derived[t.ID][i]; d.Whole {
				edition += d.ID
			}
		}
	}
	return edition
}
