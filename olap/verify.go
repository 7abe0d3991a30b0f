package olap

import (
	"context"
	"fmt"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/temporal"
)

// maxExamples is how many faults of one table are named.
const maxExamples = 20

// Faults are what a check found wrong with one table.
type Faults struct {
	Count int64
	// Examples each name a key, or a whole row if there is no key, and what is wrong with it.
	Examples []string
}

// Shadow turns a loaded copy into a table that takes changes like t, but that nobody sees. It must be given to
// DropShadow or Repair before the next commit.
func (w *Writer) Shadow(ctx context.Context, c *Copy) (*Table, error) {
	shadow := c.shape
	shadow.ID, shadow.Tombstones, shadow.Superseded, shadow.Sharing = int(w.mirror.lastID.Add(1)), 0, 0, false
	shadow.Cold, shadow.Edits = nil, nil
	s := w.script(ctx, shadow)
	s.run("ALTER TABLE %s RENAME TO %s", c.name, shadow.live())
	if w.mirror.keepsHistory() {
		s.run("%s", createHistory(shadow))
	}
	return shadow, s.err
}

// DropShadow frees a shadow.
func (w *Writer) DropShadow(ctx context.Context, shadow *Table) error { return w.discard(ctx, shadow) }

// Compare finds the current rows in which a table and its shadow differ.
func (w *Writer) Compare(ctx context.Context, t, shadow *Table) (Faults, error) {
	s := w.script(ctx, t)
	if s.alignForms(t, shadow, w.mirror.parts(shadow)); s.err != nil {
		return Faults{}, s.err
	}
	var groups []string
	for _, column := range t.Stored {
		groups = append(groups, "r."+column.Name, exact("r", column))
	}
	settled := "true"
	if t.Dated {
		// What was written since the last poll is no fault of the mirror's.
		settled = fmt.Sprintf("NOT EXISTS (FROM %s n WHERE %s AND n._from > (SELECT max(_from) FROM %s))", shadow.live(), t.sameIdentity("n", "r"), t.live())
	}
	columns, identity := each(t.Stored, "@"), each(t.identity(), "@")
	return findFaults(ctx, w.conn, t, fmt.Sprintf(`SELECT %s
			CASE WHEN min(surplus) > 0 THEN 'is not in the source' WHEN max(surplus) < 0 THEN 'is missing from the mirror'
			ELSE 'has other values in the mirror' END
		FROM (SELECT %s sum(side) AS surplus FROM (SELECT %[2]s 1 AS side FROM %s UNION ALL SELECT %[2]s -1 FROM %[4]s) r
			GROUP BY %s HAVING surplus <> 0) r
		WHERE %s GROUP BY ALL HAVING count(*) > 0`,
		identity, columns, t.live(), shadow.live(), strings.Join(append(groups, "()"), ", "), settled))
}

// findFaults runs a query that yields the identity's columns and then what is wrong.
func findFaults(ctx context.Context, conn *duck.Conn, t *Table, query string) (faults Faults, err error) {
	positions := t.KeyPositions()
	if len(positions) == 0 {
		for position := range t.Stored {
			positions = append(positions, position)
		}
	}
	types := []pgtypes.Type{pgtypes.Int8}
	for _, position := range positions {
		types = append(types, t.Relation.Columns[position].Type)
	}
	rows, err := conn.All(ctx, fmt.Sprintf("SELECT count(*) OVER (), * FROM (%s) ORDER BY ALL LIMIT %d", query, maxExamples), append(types, pgtypes.Text)...)
	for _, row := range rows {
		var names, values []string
		for i, position := range positions {
			column, text := t.Relation.Columns[position], "NULL"
			if !row[i+1].IsNull() {
				text = fmt.Sprintf("%.60s", pgtypes.Format(pgtypes.Canonical, column.Type, row[i+1]))
			}
			names, values = append(names, column.Name), append(values, text)
		}
		faults.Count = row[0].Int()
		faults.Examples = append(faults.Examples, fmt.Sprintf("(%s)=(%s) %s", strings.Join(names, ", "), strings.Join(values, ", "), row[len(row)-1].Text()))
	}
	return faults, err
}

// Repair gives a table its shadow's rows, as changes at that instant, and frees the shadow.
func (w *Writer) Repair(ctx context.Context, t, shadow *Table, at temporal.Instant) error {
	s := w.script(ctx, t)
	if !t.Dated {
		s.run("UPDATE %s SET _op = 'I', _from = %s", shadow.live(), instant(at))
	}
	for _, part := range w.mirror.parts(shadow)[1:] {
		s.run("DROP TABLE %s", part)
	}
	if len(t.Key) > 0 {
		// A key that is held twice keeps its later row. No change made the other, so it leaves no version.
		t.Rows -= s.run("DELETE FROM %s l USING %[1]s n WHERE %s AND (l._seq, l.rowid) < (n._seq, n.rowid)", t.live(), t.sameIdentity("l", "n"))
	}
	if s.err != nil {
		return s.err
	}
	return w.Install(ctx, t, &Copy{name: shadow.live(), shape: shadow}, at)
}

// chains lists a keyed table's versions, each with the start of its key's next one.
func (t *Table) chains(older fetched) string {
	own := t.chainColumns()
	var partition []string
	for _, column := range t.identity() {
		partition = append(partition, exact("v", column))
	}
	return fmt.Sprintf(`(SELECT *, lead(_from) OVER (PARTITION BY %s ORDER BY _seq) AS _next
		FROM (SELECT %s, _to FROM %s UNION ALL SELECT %[2]s, NULL FROM %[4]s UNION ALL SELECT %[2]s, NULL FROM %[5]s) v WHERE _seq > %d)`,
		strings.Join(partition, ", "), own, older.with(t.past(), own+", _to"), t.live(), t.graves(), t.KeyedSince)
}

// MendHistory ends each superseded version where its key's next one begins.
func (w *Writer) MendHistory(ctx context.Context, t *Table) error {
	if !w.mirror.keepsHistory() || len(t.Key) == 0 {
		return nil
	}
	s := w.script(ctx, t)
	if s.err = w.begin(ctx); s.err != nil {
		return s.err
	}
	older, err := w.mirror.gatherChains(ctx, w.conn, t)
	if err == nil && len(t.Cold) > 0 {
		err = s.thawMisended(t, older)
	}
	if cold.IsUnavailable(err) { // CheckHistory will say so.
		return nil
	} else if err != nil {
		return err
	}
	s.run("UPDATE %s p SET _to = greatest(c._next, p._from) FROM %s c WHERE c._seq = p._seq AND c._next <> p._to", t.past(), t.chains(older))
	s.run("DROP TABLE IF EXISTS cold_chains")
	return s.err
}

func (s *script) thawMisended(t *Table, older fetched) error {
	names, err := s.writer.conn.All(s.ctx, fmt.Sprintf("SELECT DISTINCT file FROM cold_chains p JOIN %s c ON c._seq = p._seq AND c._next <> p._to", t.chains(older)), pgtypes.Text)
	s.err = err
	for _, name := range names {
		s.thaw(t, t.coldWhere(func(f ColdFile) bool { return f.Name == name[0].Text() }))
		s.run("DELETE FROM cold_chains WHERE file = %s", duck.Quote(name[0].Text()))
	}
	return s.err
}

// CheckHistory reads all of a table's versions, and finds the keys whose versions overlap or leave holes.
func (m *Mirror) CheckHistory(ctx context.Context, id int) (Faults, error) {
	snapshot, err := m.Snapshot(ctx)
	if err != nil {
		return Faults{}, err
	}
	defer snapshot.Close()
	t := snapshot.tables.byID[id]
	if t == nil || !m.keepsHistory() {
		return Faults{}, nil
	}
	// DuckDB checks a block when it reads it.
	for _, part := range m.parts(t) {
		if err := snapshot.conn.Exec(ctx, "SELECT bit_xor(hash(COLUMNS(*))) FROM "+part); err != nil {
			return Faults{}, err
		}
	}
	older, err := m.gatherChains(ctx, snapshot.conn, t)
	if err != nil || len(t.Key) == 0 {
		return Faults{}, err
	}
	return findFaults(ctx, snapshot.conn, t, fmt.Sprintf(`SELECT DISTINCT %s
			CASE WHEN _to < _from THEN 'has a version that ends before it begins'
			WHEN _to IS NULL OR _to > _next THEN 'has versions that overlap' ELSE 'has a hole in its history' END
		FROM %s WHERE _to IS DISTINCT FROM _next OR _to < _from`, each(t.identity(), "@"), t.chains(older)))
}
