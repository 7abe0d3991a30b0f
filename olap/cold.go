package olap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/temporal"
)

// Old superseded versions can be cold: in files of the lake, and no longer in past. Each version is in exactly one place, since
// one commit both takes it out of past and lists its file. Whatever must change cold versions thaws their files first, except for
// a change of a whole column, which is noted as an Edit. So capture does not wait for the lake.
//
// The table yoda_cold says which transactions each file has versions of, and when the first of those began. The table yoda_loose has the
// files that may be in the store although no table lists them. Only these are ever removed, so no other mirror's can be.
const createCold = `CREATE TABLE IF NOT EXISTS yoda_cold (id BIGINT, file VARCHAR, _txn BIGINT, _from TIMESTAMP);
	CREATE TABLE IF NOT EXISTS yoda_loose (file VARCHAR, since TIMESTAMP, doomed BOOLEAN)`

// ColdFile holds some of a table's superseded versions as past had them.
type ColdFile struct {
	cold.File
	Tally
	// First and Last are the places of those that ended first and last. Began is the earliest beginning.
	First, Last Place
	Began       temporal.Instant
	// LastStored and Edits say how far the table had come when the file was written.
	LastStored, Edits int
}

// Edit is a change of a stored column that cold files from before it lack. Without a Conversion, the column has been erased.
type Edit struct {
	Source, Target duck.Column
	Conversion     *Conversion `json:",omitempty"`
}

func (t *Table) edit(e Edit) {
	if len(t.Cold) > 0 {
		t.Edits = append(slices.Clip(t.Edits), e)
	}
}

// ColdVersions counts those that are only in the lake.
func (t *Table) ColdVersions() (versions int64) {
	for i := range t.Cold {
		versions += t.Cold[i].Rows
	}
	return versions
}

func (t *Table) coldWhere(wanted func(ColdFile) bool) []ColdFile {
	return slices.DeleteFunc(slices.Clone(t.Cold), func(f ColdFile) bool { return !wanted(f) })
}

// coldIn lists the files that may have versions of a period, or all if that is nil.
func (t *Table) coldIn(period *temporal.Period) []ColdFile {
	return t.coldWhere(func(f ColdFile) bool {
		return period == nil || !period.Empty() && f.Began <= period.Last && f.Last.To > period.First
	})
}

func (t *Table) coldEndedFrom(since temporal.Instant) []ColdFile {
	return t.coldWhere(func(f ColdFile) bool { return f.Last.To >= since })
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.To, other.To), cmp.Compare(p.Seq, other.Seq))
}

func (r Range) overlaps(f ColdFile) bool {
	return r.Part == Past && f.Last.compare(r.After) > 0 && f.First.compare(r.Last) <= 0
}

func (r Range) covers(f ColdFile) bool {
	return r.Part == Past && f.First.compare(r.After) > 0 && f.Last.compare(r.Last) <= 0
}

func namesOf(files []ColdFile) (names []string) {
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names
}

// quoteAll spells a list that must not be empty.
func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = duck.Quote(text)
	}
	return strings.Join(quoted, ", ")
}

// allStored has every column of past that holds the table's values.
func (t *Table) allStored() []duck.Column { return slices.Concat(t.Stored, t.Retired) }

const supersededColumns = "_op, _seq, _from, _txn, _to"

// lacks reports whether a column came after a file, and has got no values there since.
func (t *Table) lacks(f ColdFile, column duck.Column) bool {
	return f.predates(column) && !slices.ContainsFunc(t.Edits[f.Edits:], func(e Edit) bool { return sameStorage(e.Target, column) })
}

func (f ColdFile) predates(column duck.Column) bool {
	number, _ := strconv.Atoi(column.Name[1:])
	return number > f.LastStored
}

// fetched is some cold files, as SQL can read them until they are released.
type fetched struct {
	// relation has allStored and supersededColumns. It is empty if there are no files.
	relation string
	release  func()
}

// with adds the files' versions to those of a relation, in the columns of a list.
func (f fetched) with(local, list string) string {
	if f.relation == "" {
		return local
	}
	return fmt.Sprintf("(SELECT %s FROM %s UNION ALL SELECT %[1]s FROM %[3]s)", list, local, f.relation)
}

func (m *Mirror) fetch(ctx context.Context, t *Table, files ...ColdFile) (fetched, error) {
	type age struct{ lastStored, edits int }
	plain, byAge := make([]cold.File, len(files)), map[age][]ColdFile{}
	for i, f := range files {
		plain[i], byAge[age{f.LastStored, f.Edits}] = f.File, append(byAge[age{f.LastStored, f.Edits}], f)
	}
	release, err := m.options.Cold.Fetch(ctx, plain...)
	if err != nil || len(files) == 0 {
		return fetched{release: release}, err
	}
	numbers := make([]int64, len(t.Edits))
	for i, e := range t.Edits {
		if e.Conversion != nil {
			numbers[i] = m.startConversion(*e.Conversion)
		}
	}
	var selects []string
	for _, alike := range byAge {
		var paths []string
		for _, f := range alike {
			paths = append(paths, m.options.Cold.Path(f.Name))
		}
		selects = append(selects, t.readCold(alike[0], paths, numbers))
	}
	return fetched{"(" + strings.Join(slices.Sorted(slices.Values(selects)), " UNION ALL ") + ")", func() {
		release()
		for _, number := range numbers {
			m.conversions.Delete(number)
		}
	}}, nil
}

// readCold selects from files as old as one. Numbers has those of the running conversions, for each of the table's edits.
func (t *Table) readCold(f ColdFile, paths []string, numbers []int64) string {
	edited := map[string]string{}
	value := func(column duck.Column) string {
		held := column.Name
		if f.predates(column) {
			held = "NULL"
		}
		return "(" + cmp.Or(edited[column.Name], held) + ")::" + column.Rep.SQL()
	}
	for i := f.Edits; i < len(t.Edits); i++ {
		if e := t.Edits[i]; e.Conversion == nil {
			edited[e.Target.Name] = "NULL"
		} else {
			edited[e.Target.Name] = converted(numbers[i], value(e.Source), e.Target.Rep)
		}
	}
	var list strings.Builder
	for _, column := range t.allStored() {
		list.WriteString(value(column) + " AS " + column.Name + ", ")
	}
	return fmt.Sprintf("SELECT %s%s FROM read_parquet([%s], union_by_name = true, hive_partitioning = false, can_have_nan = true)",
		list.String(), supersededColumns, quoteAll(paths))
}

// fetchFor fetches files for as long as the snapshot is open.
func (s *Snapshot) fetchFor(ctx context.Context, t *Table, files []ColdFile) (fetched, error) {
	f, err := s.mirror.fetch(ctx, t, files...)
	if err == nil && len(files) > 0 {
		s.releases = append(s.releases, f.release)
	}
	return f, err
}

// pastLayout is historyLayout for a query, which holds a slot. Others get that while it waits for the lake.
func (s *Snapshot) pastLayout(ctx context.Context, t *Table, period *temporal.Period) (duck.Layout, error) {
	files := t.coldIn(period)
	switch {
	case len(files) == 0 && period == nil:
		return t.historyLayout(nil, nil, fetched{}), nil
	case len(files) == 0:
		return s.wishing(t, true, t.historyLayout(period, s.readable(t, true), fetched{})), nil
	}
	<-s.mirror.slots
	defer func() { s.mirror.slots <- struct{}{} }()
	f, err := s.fetchFor(ctx, t, files)
	return t.historyLayout(period, nil, f), err // Cold versions have no derived columns.
}

// coldOf lists the files that have versions of some transactions.
func (s *Snapshot) coldOf(ctx context.Context, t *Table, span Span) ([]ColdFile, error) {
	if len(t.Cold) == 0 {
		return nil, nil
	}
	rows, err := s.conn.All(ctx, fmt.Sprintf("SELECT DISTINCT file FROM yoda_cold WHERE id = %d AND %s", t.ID, span.has("_txn")), pgtypes.Text)
	names := map[string]bool{}
	for _, row := range rows {
		names[row[0].Text()] = true
	}
	return t.coldWhere(func(f ColdFile) bool { return names[f.Name] }), err
}

// chainColumns are those that tell where a keyed table's versions belong.
func (t *Table) chainColumns() string { return each(t.identity(), "@") + "_seq, _from" }

// gatherChains reads each cold file from the store, into the temporary table cold_chains. So the cache needs room for only one.
func (m *Mirror) gatherChains(ctx context.Context, conn *duck.Conn, t *Table) (fetched, error) {
	if len(t.Cold) == 0 {
		return fetched{}, nil
	}
	err := conn.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE cold_chains AS SELECT %s, _to, '' AS file FROM %s LIMIT 0", t.chainColumns(), t.past()))
	for i := 0; err == nil && i < len(t.Cold); i++ {
		var f fetched
		if err = m.options.Cold.Check(ctx, t.Cold[i].File); err == nil {
			f, err = m.fetch(ctx, t, t.Cold[i])
		}
		if err == nil {
			err = conn.Exec(ctx, fmt.Sprintf("INSERT INTO cold_chains SELECT %s, _to, %s FROM %s", t.chainColumns(), duck.Quote(t.Cold[i].Name), f.relation))
			f.release()
		}
	}
	return fetched{relation: "cold_chains"}, err
}

// listed has the names of all tables' cold files.
func (s *tableSet) listed() map[string]bool {
	names := map[string]bool{}
	for t := range maps.Values(s.byID) {
		for i := range t.Cold {
			names[t.Cold[i].Name] = true
		}
	}
	return names
}
