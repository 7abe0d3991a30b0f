package olap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// coldFileRows bounds a cold file, which is fetched whole. No merge goes beyond coldFileBytes.
	coldFileRows, coldFileBytes = 1 << 19, 128 << 20
	// The last files are merged once there are this many. A tiny one is always worth that.
	coldMergeCount, tinyColdBytes = 8, 256 << 10
	coldGroupRows                 = 1 << 15
)

// Freezing is the work of making one cold file, of some versions in past and of those in some other files.
type Freezing struct {
	table int
	local Range
	files []string

	// These are set once it has been written.
	from     *Table
	file     ColdFile
	hadLocal Tally
}

// nothing is a range without versions.
var nothing = Range{Part: Past, After: FirstPlace, Last: FirstPlace}

// PlanRefreezing lists the work after which no cold file has values that were changed or erased.
func (t *Table) PlanRefreezing() (plan []*Freezing) {
	for _, f := range t.coldWhere(func(f ColdFile) bool { return f.Edits < len(t.Edits) }) {
		plan = append(plan, &Freezing{table: t.ID, local: nothing, files: []string{f.Name}})
	}
	return plan
}

// PlanFreezing lists the work after which a table's superseded versions up to a place are cold, in few files.
func (m *Mirror) PlanFreezing(ctx context.Context, t *Table, last Place) ([]*Freezing, error) {
	plan := t.PlanRefreezing()
	if len(plan) > 0 {
		return plan, nil
	}
	if merged := mergeableCold(t.Cold); merged != nil {
		plan = append(plan, &Freezing{table: t.ID, local: nothing, files: namesOf(merged)})
	}
	if t.Superseded == 0 {
		return plan, nil
	}
	s, err := m.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if t = s.tables.byID[t.ID]; t == nil {
		return nil, nil
	}
	cut, err := s.Versions(ctx, t).cut(Range{Past, FirstPlace, last}, t.past(), coldFileRows)
	for _, slice := range cut {
		plan = append(plan, &Freezing{table: t.ID, local: slice.Range})
	}
	return plan, err
}

// mergeableCold returns the last files if they should become one. A file joins only those of its own order of size.
func mergeableCold(files []ColdFile) []ColdFile {
	var count int
	var rows, bytes int64
	for _, f := range slices.Backward(files) {
		if rows+f.Rows > coldFileRows || bytes+f.Size > coldFileBytes || count > 0 && f.Size > max(tinyColdBytes, 4*bytes) {
			break
		}
		count, rows, bytes = count+1, rows+f.Rows, bytes+f.Size
	}
	if count < coldMergeCount {
		return nil
	}
	return files[len(files)-count:]
}

// ErrOvertaken says that a table has changed under a Freezing, which must be planned again.
var ErrOvertaken = errors.New("the table has changed while its old versions were being written")

func (f *Freezing) replaced(t *Table) (files []ColdFile, all bool) {
	files = t.coldWhere(func(file ColdFile) bool { return slices.Contains(f.files, file.Name) })
	return files, len(files) == len(f.files)
}

// Freeze writes the file, and proves that what the store has of it reads as those versions. Writer.Adopt must follow.
// It must not run at the same time as another Freeze, Sweep or Rewrite.
func (m *Mirror) Freeze(ctx context.Context, f *Freezing) error {
	name := cold.NewName()
	if err := m.execAlone(ctx, looseSQL(name, time.Now())); err != nil {
		return err
	}
	s, err := m.ExactSnapshot(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if f.from = s.tables.byID[f.table]; f.from == nil {
		return ErrOvertaken
	}
	t, v := f.from, s.Versions(ctx, f.from)
	replaced, all := f.replaced(t)
	if f.hadLocal, err = v.tally(f.local, t.past()); err != nil {
		return err
	}
	if !all || f.hadLocal.Rows == 0 && len(replaced) == 0 {
		return ErrOvertaken
	}
	older, err := s.fetchFor(ctx, t, replaced)
	if err != nil {
		return err
	}
	list := each(t.allStored(), "@") + supersededColumns
	versions := older.with(fmt.Sprintf("(SELECT %s FROM %s WHERE %s)", list, t.superseded(), f.local.condition()), list)
	f.file = ColdFile{LastStored: t.LastStored, Edits: len(t.Edits)}
	f.file.File, err = m.options.Cold.Put(ctx, name, func(path string) error { return v.writeCold(&f.file, versions, path) })
	return err
}

func looseSQL(name string, since time.Time) string {
	return fmt.Sprintf("INSERT INTO yoda_loose VALUES (%s, %s, false)", duck.Quote(name), instant(temporal.At(since)))
}

func (m *Mirror) execAlone(ctx context.Context, sql string) error {
	conn, err := m.db.Load().Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, sql)
}

// writeCold writes some versions to a path, describes them, and compares the file with them.
func (v Versions) writeCold(f *ColdFile, versions, path string) error {
	var list, terms strings.Builder
	for _, column := range v.table.allStored() {
		written, compared := column.Name, column.Name
		switch column.Rep.Form {
		case duck.FormInterval: // Parquet's has only milliseconds, and no sign.
			written, compared = column.Name+"::VARCHAR", column.Name+"::VARCHAR"
		case duck.FormFloat32, duck.FormFloat64: // DuckDB calls 0 and -0 equal.
			compared += "::VARCHAR"
		}
		fmt.Fprintf(&list, "%s AS %s, ", written, column.Name)
		terms.WriteString(compared + ", ")
	}
	if _, err := v.all(fmt.Sprintf("COPY (SELECT %s%s FROM %s) TO %s (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE %d, USE_TMP_FILE false)",
		list.String(), supersededColumns, versions, duck.Quote(path), coldGroupRows), pgtypes.Int8); err != nil {
		return err
	}
	var found [2][]pgtypes.Value
	for i, from := range []string{versions, "(" + v.table.readCold(*f, []string{path}, nil) + ")"} {
		rows, err := v.all(fmt.Sprintf("SELECT %s, min(_to), min((_to, _seq))[2], max(_to), max((_to, _seq))[2], min(_from), sum(hash(%s%s))::VARCHAR FROM %s",
			tallySQL, terms.String(), supersededColumns, from),
			pgtypes.Int8, pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Int8, pgtypes.TimestampTZ, pgtypes.Text)
		if err != nil {
			return err
		}
		found[i] = rows[0]
	}
	if !slices.Equal(found[0], found[1]) {
		return errors.New("a Parquet file cannot hold the versions exactly")
	}
	at := func(i int) temporal.Instant { return temporal.Instant(found[0][i].Int()) }
	f.Tally, f.Began = Tally{found[0][0].Int(), found[0][1].Int()}, at(6)
	f.First, f.Last = Place{at(2), found[0][3].Int()}, Place{at(4), found[0][5].Int()}
	return nil
}

// Adopt lists a frozen file in place of what it was made of. With ErrOvertaken it has changed nothing, and the writer can go on.
func (w *Writer) Adopt(ctx context.Context, t *Table, f *Freezing) error {
	was := f.from
	replaced, all := f.replaced(t)
	if !all || t.State == Copying || !slices.Equal(t.allStored(), was.allStored()) || !slices.Equal(t.Added, was.Added) ||
		t.Revisions != was.Revisions || t.Erasures != was.Erasures || len(t.Edits) != len(was.Edits) {
		return ErrOvertaken
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	name, local := duck.Quote(f.file.Name), f.local.condition()
	now, err := w.conn.All(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s", tallySQL, t.past(), local), pgtypes.Int8, pgtypes.Int8)
	if err != nil {
		return err
	}
	if (Tally{now[0][0].Int(), now[0][1].Int()}) != f.hadLocal {
		return ErrOvertaken
	}
	s := w.script(ctx, t)
	if s.run("DELETE FROM yoda_loose WHERE file = %s AND NOT doomed", name) == 0 && s.err == nil {
		return ErrOvertaken
	}
	s.run(`INSERT INTO yoda_cold SELECT %d, %s, _txn, min(_from) FROM (SELECT _txn, _from FROM %s WHERE %s UNION ALL SELECT _txn, _from FROM yoda_cold WHERE %s)
		GROUP BY _txn ORDER BY _txn`, t.ID, name, t.past(), local, t.indexOf(replaced))
	t.Superseded -= s.run("DELETE FROM %s WHERE %s", t.past(), local)
	s.pruneShared(t)
	t.Cold = slices.SortedFunc(slices.Values(append(slices.Clip(t.Cold), f.file)), func(a, b ColdFile) int { return a.Last.compare(b.Last) })
	s.unlist(t, replaced)
	return s.err
}

// indexOf is the condition that a row of yoda_cold is about some of the table's files.
func (t *Table) indexOf(files []ColdFile) string {
	if len(files) == 0 {
		return "false"
	}
	return fmt.Sprintf("id = %d AND file IN (%s)", t.ID, quoteAll(namesOf(files)))
}

// unlist gives up some of a table's files, and the edits that none lacks any more.
func (s *script) unlist(t *Table, files []ColdFile) {
	s.run("DELETE FROM yoda_cold WHERE %s", t.indexOf(files))
	for _, f := range files {
		s.run("%s", looseSQL(f.Name, time.Now()))
	}
	t.Cold = t.coldWhere(func(f ColdFile) bool { return !slices.Contains(files, f) })
	if len(t.PlanRefreezing()) == 0 {
		for i := range t.Cold {
			t.Cold[i].Edits = 0
		}
		t.Edits = nil
	}
	s.writer.restated = append(s.writer.restated, t.ID)
}

// Sweep removes the files that no table has listed since a time.
func (m *Mirror) Sweep(ctx context.Context, since time.Time) error {
	s, err := m.ExactSnapshot(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	rows, err := s.conn.All(ctx, "SELECT DISTINCT file FROM yoda_loose WHERE doomed OR since <= "+instant(temporal.At(since)), pgtypes.Text)
	if err != nil || len(rows) == 0 {
		return err
	}
	var due []string
	for _, row := range rows {
		due = append(due, row[0].Text())
	}
	listed := s.tables.listed() // A table may share files with the one that it was forked from.
	doomed := slices.DeleteFunc(slices.Clone(due), func(name string) bool { return listed[name] })
	// Deleting the rows conflicts with an Adopt that is still under way, so no file is both adopted and removed.
	sql := fmt.Sprintf("DELETE FROM yoda_loose WHERE file IN (%s)", quoteAll(due))
	if len(doomed) > 0 {
		sql += fmt.Sprintf("; INSERT INTO yoda_loose SELECT unnest([%s]), NULL, true", quoteAll(doomed))
	}
	if err := s.conn.Exec(ctx, sql); err != nil {
		return err
	}
	if err := s.conn.Exec(ctx, "COMMIT"); err != nil {
		return err
	}
	// A mirror that loses its log falls back to its last checkpoint, which should not list them. Other writers can prevent one.
	_ = s.conn.Exec(ctx, "CHECKPOINT")
	if err := m.options.Cold.Remove(ctx, doomed); err != nil {
		return err
	}
	return s.conn.Exec(ctx, "DELETE FROM yoda_loose WHERE doomed")
}
