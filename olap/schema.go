package olap

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Create adds an empty table, which is Ready. If another had its name and owner, it continues that one's
// history, so that dropping and re-creating a table hides nothing.
func (w *Writer) Create(ctx context.Context, def Definition, at temporal.Instant) (*Table, error) {
	if t := w.Predecessor(def); t != nil {
		return w.revive(ctx, t, def, at)
	}
	t := &Table{ID: int(w.mirror.lastID.Add(1)), Source: w.source, Definition: def, State: Ready, Absent: temporal.Gaps{}.StartingAt(at)}
	for _, column := range def.Relation.Columns {
		t.Stored = append(t.Stored, t.newColumn(column.Type))
	}
	w.tables[t.ID], w.described[t.ID] = t, true
	s := w.script(ctx, t)
	s.run("CREATE TABLE %s (%s%s)", t.live(), declarations(t.Stored), versionColumns)
	if w.mirror.keepsHistory() {
		s.run("%s", createHistory(t))
	}
	s.applyExclusions(t)
	return t, s.err
}

// IsNamesake reports whether def may stand for t although its OID differs.
func (t *Table) IsNamesake(def Definition) bool {
	return t.Relation.Schema == def.Relation.Schema && t.Relation.Name == def.Relation.Name && t.Owner == def.Owner
}

func createHistory(t *Table) string {
	return fmt.Sprintf("CREATE TABLE %s AS FROM %s LIMIT 0; CREATE TABLE %s AS SELECT *, _from AS _to FROM %[2]s LIMIT 0",
		t.graves(), t.live(), t.past())
}

func (t *Table) newColumn(of pgtypes.Type) duck.Column {
	t.LastStored++
	return duck.Column{Name: fmt.Sprintf("c%d", t.LastStored), Rep: duck.RepOf(of)}
}

// Alter follows a change of a table's definition. An added column is NULL in every version so far. A retyped one
// reads as its old values cast to the new type, or NULL where they do not cast.
func (w *Writer) Alter(ctx context.Context, t *Table, def Definition, at temporal.Instant) error {
	old := t.Relation
	return w.reshape(ctx, t, def, at, func(column *catalog.Column) int { return old.IndexOfNum(column.Num) })
}

// Rebind is Alter for a table that took another's place, so that only the columns' names can be matched.
func (w *Writer) Rebind(ctx context.Context, t *Table, def Definition, at temporal.Instant) error {
	old := t.Relation
	return w.reshape(ctx, t, def, at, func(column *catalog.Column) int { return old.ColumnIndex(column.Name) })
}

func (w *Writer) reshape(ctx context.Context, t *Table, def Definition, at temporal.Instant, formerly func(*catalog.Column) int) error {
	old, s := t.clone(), w.script(ctx, t)
	w.described[t.ID] = true
	t.Definition, t.Stored = def, make([]duck.Column, len(def.Relation.Columns))
	t.Exclusions, t.Added = make([]Exclusion, len(t.Stored)), make([]temporal.Instant, len(t.Stored))
	for i, column := range def.Relation.Columns {
		position := formerly(column)
		if position < 0 {
			t.Stored[i], t.Added[i] = t.newColumn(column.Type), at
			s.alter(w.mirror.parts(t), "ADD COLUMN %s %s", t.Stored[i].Name, t.Stored[i].Rep.SQL())
			continue
		}
		t.Stored[i] = s.retype(t, old.Stored[position], old.Relation.Columns[position].Type, column.Type)
		if old.Added != nil {
			t.Added[i] = old.Added[position]
		}
		if old.excludesAt(position) {
			t.Exclusions[i] = old.Exclusions[position]
		}
	}
	retiredAs := t.RetiredAs
	for position, column := range old.Stored {
		if slices.ContainsFunc(t.Stored, func(kept duck.Column) bool { return sameStorage(kept, column) }) {
			continue
		}
		s.dropDerivedFrom(t, column)
		switch {
		case w.mirror.keepsHistory() && t.Versions() > 0:
			t.Retired, t.RetiredAs = append(t.Retired, column), map[string]string{column.Name: old.Relation.Columns[position].Name}
			maps.Copy(t.RetiredAs, retiredAs)
			retiredAs = t.RetiredAs
		default:
			s.alter(w.mirror.parts(t), "DROP COLUMN %s", column.Name)
		}
	}
	if len(t.Key) > 0 && (len(old.Key) == 0 || !slices.EqualFunc(t.identity(), old.identity(), sameStorage)) {
		t.KeyUnchecked = t.Rows > 0
		s.closeStrayGraves(t, at)
	}
	s.applyExclusions(t)
	return s.err
}

// sameStorage holds also for a column that was widened in place.
func sameStorage(a, b duck.Column) bool { return a.Name == b.Name }

func (s *script) alter(parts []string, format string, args ...any) {
	for _, part := range parts {
		s.run("ALTER TABLE %s %s", part, fmt.Sprintf(format, args...))
	}
}

// retype returns the column that holds a stored column's values as the new type.
func (s *script) retype(t *Table, stored duck.Column, from, to pgtypes.Type) duck.Column {
	parts := s.writer.mirror.parts(t)
	if from.Base().Listed() == to.Base().Listed() && (stored.Rep == duck.RepOf(to) || stored.Rep == duck.Text) {
		if from.IsEnum() && len(from.Def.Labels) == len(to.Def.Labels) && !slices.Equal(from.Def.Labels, to.Def.Labels) {
			s.dropDerivedFrom(t, stored)
			s.convert(t, parts, stored, stored, Conversion{Relabelling, from, to})
		}
		return stored
	}
	if pgtypes.KeepsValues(from, to) || widens(stored.Rep, from, to) {
		s.dropDerivedFrom(t, stored)
		if stored.Rep != duck.RepOf(to) {
			stored.Rep = duck.RepOf(to)
			s.alter(parts, "ALTER COLUMN %s TYPE %s", stored.Name, stored.Rep.SQL())
		}
		return stored
	}
	cast := t.newColumn(to)
	s.alter(parts, "ADD COLUMN %s %s", cast.Name, cast.Rep.SQL())
	s.convert(t, parts, stored, cast, Conversion{Casting, from, to})
	return cast
}

// widens reports whether a stored decimal only gains digits.
func widens(stored duck.Rep, from, to pgtypes.Type) bool {
	next := duck.RepOf(to)
	_, scale, _ := to.NumericLimits() // A negative one rounds, although the form's is zero.
	return stored == duck.RepOf(from) && stored.Form == duck.FormDecimal && next.Form == duck.FormDecimal && stored.Scale == scale && stored.Width <= next.Width
}

// closeStrayGraves leaves each key one latest version, after a time in which the key was another or none.
func (s *script) closeStrayGraves(t *Table, at temporal.Instant) {
	t.KeyedSince = s.writer.mirror.counter.Last()
	if t.Tombstones == 0 || len(t.Key) == 0 {
		return
	}
	stray := fmt.Sprintf("EXISTS (FROM %s l WHERE %s) OR EXISTS (FROM %s l WHERE %[2]s AND l._seq > g._seq)",
		t.live(), t.sameIdentity("l", "g"), t.graves())
	t.Superseded += s.run("INSERT INTO %s BY NAME SELECT *, greatest(_from, %s) AS _to FROM %s g WHERE %s", t.past(), instant(at), t.graves(), stray)
	t.Tombstones -= s.run("DELETE FROM %s g WHERE %s", t.graves(), stray)
}

// Drop deletes every row of a table that its source dropped. Its history stays.
func (w *Writer) Drop(ctx context.Context, t *Table, at temporal.Instant) error {
	if !w.mirror.keepsHistory() || t.Versions() == 0 {
		return w.discard(ctx, t)
	}
	w.SetState(t, Dropped, "", t.Gaps.Close(at))
	t.DroppedAt = at
	s := w.script(ctx, t)
	if s.dropAllDerived(t); s.err != nil {
		return s.err
	}
	return w.Truncate(ctx, t, at)
}

func (w *Writer) discard(ctx context.Context, t *Table) error {
	s := w.script(ctx, t)
	for _, part := range w.mirror.parts(t) {
		s.run("DROP TABLE %s", part)
	}
	if len(s.derivedOf(t)) > 0 {
		w.derived[t.ID] = nil
	}
	delete(w.tables, t.ID)
	delete(w.leavers, t.ID)
	w.described[t.ID] = true
	return s.err
}
