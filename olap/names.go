package olap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// History follows a table through a rename, and it also follows the name: a table that takes the name of another,
// as migrations do that fill a new table and swap it in, continues the history of that name.

// FormerName is a name that a table had at least until some instant.
type FormerName struct {
	Schema, Name, Owner string
	Until               temporal.Instant
}

func (n FormerName) isOf(def Definition) bool {
	return n.Schema == def.Relation.Schema && n.Name == def.Relation.Name && n.Owner == def.Owner
}

// SameName reports whether two definitions have one qualified name.
func (d Definition) SameName(other Definition) bool {
	return d.Relation.Schema == other.Relation.Schema && d.Relation.Name == other.Relation.Name
}

// Leave records that a table is giving up its name, which it had at least until that instant. A second call changes nothing.
func (w *Writer) Leave(t *Table, until temporal.Instant) {
	if _, left := t.formerly(t.Definition); left || t.Dated || !w.mirror.keepsHistory() {
		return
	}
	name := FormerName{Schema: t.Relation.Schema, Name: t.Relation.Name, Owner: t.Owner, Until: until}
	t.FormerNames, w.described[t.ID], w.leavers[t.ID] = append(slices.Clip(t.FormerNames), name), true, true
}

func (t *Table) formerly(def Definition) (until temporal.Instant, named bool) {
	at := slices.IndexFunc(t.FormerNames, func(n FormerName) bool { return n.isOf(def) })
	if at < 0 {
		return 0, false
	}
	return t.FormerNames[at].Until, true
}

func (w *Writer) forgetName(t *Table, def Definition) {
	t.FormerNames = slices.DeleteFunc(slices.Clone(t.FormerNames), func(n FormerName) bool { return n.isOf(def) })
	w.described[t.ID] = true
}

// Predecessor returns the table that last gave up a definition's name and owner, or nil.
func (w *Writer) Predecessor(def Definition) (latest *Table) {
	since := temporal.Beginning
	for id := range w.leavers {
		t := w.tables[id]
		until, named := t.formerly(def)
		if !named {
			until, named = t.DroppedAt, t.State == Dropped && t.IsNamesake(def)
		}
		if named && (until > since || until == since && (latest == nil || t.ID > latest.ID)) {
			latest, since = t, until
		}
	}
	return latest
}

// revive returns an empty table with the history that another has under a definition's name.
func (w *Writer) revive(ctx context.Context, t *Table, def Definition, at temporal.Instant) (_ *Table, err error) {
	if until, named := t.formerly(def); named {
		if w.forgetName(t, def); t.State == Dropped && t.IsNamesake(def) {
			t.Gaps = t.Gaps.Add(temporal.Gap{After: until, Until: t.DroppedAt})
		} else if t, err = w.fork(ctx, t, until, at); err != nil {
			return nil, err
		}
	}
	if err := w.unpack(ctx, t); err != nil {
		return nil, err
	}
	t.State, t.Reason, t.Absent = Ready, "", t.Absent.Add(temporal.Gap{After: cmp.Or(t.DroppedAt, at) - 1, Until: at})
	return t, w.Rebind(ctx, t, def, at)
}

// fork copies a table's history up to an instant into a new table, whose rows are deleted at a later one.
func (w *Writer) fork(ctx context.Context, t *Table, until, at temporal.Instant) (*Table, error) {
	if files := t.coldEndedFrom(until + 1); len(files) > 0 { // Both tables can have the others.
		s := w.script(ctx, t)
		if s.thaw(t, files); s.err != nil {
			return nil, s.err
		}
	}
	f := t.clone()
	f.ID, f.FormerNames, f.DroppedAt, f.Sharing = int(w.mirror.lastID.Add(1)), nil, at, false
	f.adoptKin(t)
	f.Gaps = t.Gaps.Open(until).Close(at)
	w.tables[f.ID], w.described[f.ID] = f, true
	s, end := w.script(ctx, f), instant(until)
	s.dropAllDerived(t)
	s.run("CREATE TABLE %s AS FROM %s LIMIT 0; %s", f.live(), t.live(), createHistory(f))
	latest := func(into, from, op string) int64 {
		return s.run(`INSERT INTO %s BY NAME FROM %s WHERE _from <= %s
			UNION ALL BY NAME SELECT * EXCLUDE (_to) FROM %s WHERE _from <= %[3]s AND _to > %[3]s AND _op %[5]s 'D'`, into, from, end, t.superseded(), op)
	}
	f.Rows, f.Tombstones = latest(f.live(), t.live(), "<>"), latest(f.graves(), t.graves(), "=")
	if t.Sharing {
		s.startSharing(f)
		s.run("INSERT INTO %s BY NAME FROM %s", f.shared(), t.shared())
	}
	f.Superseded = s.run("INSERT INTO %s BY NAME FROM %s WHERE _to <= %s", f.past(), t.past(), end)
	s.run("INSERT INTO yoda_cold SELECT * REPLACE (%d AS id) FROM yoda_cold WHERE id = %d", f.ID, t.ID)
	if s.pruneShared(f); s.err != nil {
		return nil, s.err
	}
	return f, w.Truncate(ctx, f, at)
}

// Rename is Alter for a table whose name changes. If the name has a history, that goes on as the returned table, with
// t's rows if whole is set and else with none. What t had under its old name then counts as dropped.
func (w *Writer) Rename(ctx context.Context, t *Table, def Definition, at temporal.Instant) (heir *Table, whole bool, err error) {
	old := t.Definition
	w.Leave(t, at-1)
	if before := w.Predecessor(def); before == nil || before == t || t.Dated {
		w.forgetName(t, def)
		return t, true, w.Alter(ctx, t, def, at)
	}
	// This also erases the columns that are excluded under the new name.
	if err := w.Alter(ctx, t, def, at); err != nil {
		return nil, false, err
	}
	if heir, err = w.Create(ctx, def, at); err != nil {
		return nil, false, err
	}
	heir.adoptKin(t)
	if whole = t.State == Ready && slices.Equal(heir.Exclusions, t.Exclusions); whole {
		if err := w.handOver(ctx, t, heir, at); err != nil {
			return nil, false, err
		}
	}
	// The heir has the source's OID now.
	t.Relation, t.Owner = t.Relation.Clone(), old.Owner
	t.Relation.Schema, t.Relation.Name = old.Relation.Schema, old.Relation.Name
	t.Relation.OID = catalog.FirstFollowedOID + pgtypes.OID(t.ID)*oidsPerTable
	return heir, whole, w.Drop(ctx, t, at)
}

func (t *Table) adoptKin(other *Table) {
	t.Kin = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Kin, other.Kin, []int{other.ID}))))
}

// droppedKin lists the dropped tables that may hold copies of a table's versions under the same key.
func (w *Writer) droppedKin(t *Table) (kin []*Table) {
	for _, id := range t.Kin {
		other := w.tables[id]
		if other != nil && other != t && other.State == Dropped && slices.EqualFunc(t.Key, other.Key, func(a, b int16) bool {
			return t.Relation.Column(a).Name == other.Relation.Column(b).Name
		}) {
			kin = append(kin, other)
		}
	}
	return kin
}

// handOver gives one table's rows to an empty one with the same columns.
func (w *Writer) handOver(ctx context.Context, from, to *Table, at temporal.Instant) error {
	c := w.Copy(to)
	var list strings.Builder
	for position, column := range from.Stored {
		c.shape.Stored[position].Rep = column.Rep
		fmt.Fprintf(&list, "%s AS %s, ", column.Name, to.Stored[position].Name)
	}
	s := &script{ctx: ctx, writer: w, err: c.create(ctx)}
	c.shape.Rows = s.run("INSERT INTO %s BY NAME SELECT %s'I' AS _op, %d + row_number() OVER () AS _seq, %s AS _from, 0 AS _txn FROM %s",
		c.name, list.String(), w.mirror.counter.Reserve(from.Rows), instant(at), from.live())
	if s.err != nil {
		return s.err
	}
	return w.Install(ctx, to, c, at)
}
