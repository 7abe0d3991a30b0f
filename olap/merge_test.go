package olap

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// bench is a writer with one table (id int, v text, w text).
type bench struct {
	t       *testing.T
	options Options
	mirror  *Mirror
	writer  *Writer
	table   *Table
}

func definition(oid pgtypes.OID, name string, key ...int16) Definition {
	return Definition{Key: key, Relation: &catalog.Relation{OID: oid, Kind: catalog.Table, Schema: "public", Name: name, Columns: []*catalog.Column{
		{Num: 1, Name: "id", Type: pgtypes.Int4}, {Num: 2, Name: "v", Type: pgtypes.Text}, {Num: 3, Name: "w", Type: pgtypes.Text},
	}}}
}

func newBench(t *testing.T, mode temporal.Mode, key ...int16) *bench {
	b := &bench{t: t, options: Options{Path: filepath.Join(t.TempDir(), "mirror.duckdb"), Mode: mode}}
	b.open()
	t.Cleanup(b.close)
	var err error
	b.table, err = b.writer.Create(t.Context(), definition(1, "t", key...), 0)
	b.must(err)
	return b
}

func (b *bench) open() {
	var err error
	b.mirror, err = Open(b.t.Context(), b.options)
	b.must(err)
	b.writer, err = b.mirror.Writer(b.t.Context(), "test")
	b.must(err)
}

func (b *bench) close() {
	b.writer.Close()
	b.mirror.Close()
}

// reopen also checks that the table's counts were kept right, since opening counts anew.
func (b *bench) reopen() {
	b.t.Helper()
	b.must(b.writer.Commit(b.t.Context(), Progress{Offset: 1}))
	was := b.table
	b.close()
	b.open()
	if b.table = b.writer.tables[was.ID]; b.table.Rows != was.Rows || b.table.Tombstones != was.Tombstones || b.table.Superseded != was.Superseded {
		b.t.Errorf("the counts were %+v, and should be %+v", was, b.table)
	}
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// row reads "1 a b". A capital letter is a large value, - is NULL, and = is left out as unchanged.
func row(text string) (values []pgtypes.Value, unchanged []int) {
	for position, field := range strings.Fields(text) {
		switch {
		case position == 0:
			values = append(values, pgtypes.IntValue(int64(field[0]-'0')))
		case field == "=":
			unchanged = append(unchanged, position)
			fallthrough
		case field == "-":
			values = append(values, pgtypes.Null)
		case field == strings.ToUpper(field):
			values = append(values, pgtypes.TextValue(strings.Repeat(field, temporal.LargeValue)))
		default:
			values = append(values, pgtypes.TextValue(field))
		}
	}
	return values, unchanged
}

// merge takes changes spelled "old > new" as one batch, an instant apart. An old row of only a key stands for just that.
func (b *bench) merge(at temporal.Instant, changes ...string) {
	b.t.Helper()
	batch := temporal.NewBatch(b.table.KeyPositions(), b.mirror.Counter(), 0)
	for i, text := range changes {
		before, after, _ := strings.Cut(text, ">")
		c := temporal.Change{Op: temporal.Update}
		c.Old, _ = row(before)
		c.New, c.Unchanged = row(after)
		if c.KeyOnly = len(c.Old) == 1; c.KeyOnly {
			c.Old = append(c.Old, pgtypes.Null, pgtypes.Null)
		}
		if c.Old == nil {
			c.Op = temporal.Insert
		} else if c.New == nil {
			c.Op = temporal.Delete
		}
		batch.Apply(c, at+temporal.Instant(i))
	}
	b.must(b.writer.Merge(b.t.Context(), b.table, batch.Versions()))
}

func (b *bench) expect(query string, want ...string) {
	b.t.Helper()
	rows, err := b.writer.conn.All(b.t.Context(), query, pgtypes.Text)
	b.must(err)
	var got []string
	for _, row := range rows {
		got = append(got, row[0].Text())
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func (b *bench) spelled() string { return each(b.table.Stored, "coalesce(left(@::VARCHAR, 1), '-')") }

func (b *bench) expectRows(want ...string) {
	b.t.Helper()
	b.expect(fmt.Sprintf("SELECT concat_ws(' ', %sNULL) FROM %s ORDER BY 1", b.spelled(), b.table.live()), want...)
}

// expectHistory lists versions in order, each with its operation, start and any end.
func (b *bench) expectHistory(want ...string) {
	b.t.Helper()
	b.expect(fmt.Sprintf("SELECT concat_ws(' ', %s_yoda_operation, epoch_us(_yoda_from) - %d, epoch_us(_yoda_to) - %[2]d) FROM %s ORDER BY _yoda_seq",
		b.spelled(), pgtypes.EpochMicros, b.table.historyLayout(nil, nil, fetched{}).Relation), want...)
}

func (b *bench) expectShared(want int) {
	b.t.Helper()
	b.expect("SELECT count(*)::VARCHAR FROM "+b.table.shared(), fmt.Sprint(want))
}

func TestMergeChainsTheVersionsOfAKey(t *testing.T) {
	changes := []string{"> 1 a x", "> 2 b y", "1 > 1 c =", "2 >", "1 > 3 = z", "> 2 d -", "3 > 3 e ="}
	// However the changes fall into batches, the result is the same.
	for _, size := range []int{1, 2, 3, len(changes)} {
		for _, mode := range []temporal.Mode{temporal.Temporal, temporal.Destructive} {
			b, at := newBench(t, mode, 1), temporal.Instant(1)
			for batch := range slices.Chunk(changes, size) {
				b.merge(at, batch...)
				at += temporal.Instant(size)
			}
			b.reopen()
			if b.expectRows("2 d -", "3 e z"); mode == temporal.Temporal {
				b.expectHistory("1 a x I 1 3", "2 b y I 2 4", "1 c x U 3 5", "2 b y D 4 6", "1 c x D 5", "3 c z I 5 7", "2 d - I 6", "3 e z U 7")
			}
		}
	}
}

func TestMergeEndsOneOfEqualRowsWithoutAKey(t *testing.T) {
	b := newBench(t, temporal.Temporal)
	b.merge(1, "> 1 a -", "> 1 a -", "> 1 a -")
	b.merge(4, "1 a - >", "1 a - > 1 B -", "1 B - > 2 B -")
	b.reopen()
	b.expectRows("1 a -", "2 B -")
	b.expectHistory("1 a - I 1 4", "1 a - I 2 5", "1 a - I 3", "1 a - D 4", "1 B - U 5 6", "2 B - U 6")
}

func TestTruncateLeavesTombstones(t *testing.T) {
	b := newBench(t, temporal.Temporal, 1)
	b.merge(1, "> 1 a x")
	b.must(b.writer.Truncate(t.Context(), b.table, 2))
	b.merge(3, "> 1 b y")
	b.reopen()
	b.expectHistory("1 a x I 1 2", "1 a x D 2 3", "1 b y I 3")
}

func TestAMergeIsKeptOnlyByItsCommit(t *testing.T) {
	b := newBench(t, temporal.Temporal, 1)
	b.merge(1, "> 1 a x")
	b.reopen()
	b.merge(2, "1 > 1 B y", "1 > 1 = z", "> 2 c z")
	b.close()
	b.open()
	b.table = b.writer.Tables()[0]
	b.expectHistory("1 a x I 1")
}

func TestVersionsShareLargeValuesUntilTheyAreErased(t *testing.T) {
	b := newBench(t, temporal.Temporal, 1)
	b.merge(1, "> 1 A x", "> 2 B C")
	b.merge(3, "1 > 1 = y", "1 > 1 = z", "2 > 2 = =", "2 > 2 D =", "2 > 2 e =")
	b.merge(8, "1 > 1 A q")
	b.reopen()
	b.expectHistory("1 A x I 1 3", "2 B C I 2 5", "1 A y U 3 4", "1 A z U 4 8", "2 B C U 5 6", "2 D C U 6 7", "2 e C U 7", "1 A q U 8")
	b.expectShared(3)

	retyped := definition(1, "t", 1)
	retyped.Relation.Columns[1].Type = pgtypes.Bytea
	b.must(b.writer.Alter(t.Context(), b.table, retyped, 9))
	_, err := b.writer.Forget(t.Context(), b.table, []pgtypes.Value{pgtypes.IntValue(2)})
	b.must(err)
	b.expectShared(1)
	b.merge(10, "1 > 1 = r", "1 > 1 = s")
	b.expectHistory("1 A x I 1 3", "1 A y U 3 4", "1 A z U 4 8", "2 e C U 7", "1 A q U 8 10", "1 A r U 10 11", "1 A s U 11")
	_, err = b.writer.Expire(t.Context(), b.table, 11)
	b.must(err)
	b.expectShared(0)
}

func TestANameKeepsItsHistoryWhenItsTableIsRenamed(t *testing.T) {
	b := newBench(t, temporal.Temporal, 1)
	b.merge(1, "> 1 A x", "1 > 1 = y", "> 2 b y", "2 >")
	_, _, err := b.writer.Rename(t.Context(), b.table, definition(1, "old", 1), 10)
	b.must(err)
	b.merge(11, "1 > 1 = z", "> 2 c z")
	b.table, err = b.writer.Create(t.Context(), definition(2, "t", 1), 20)
	b.must(err)
	b.reopen()
	b.expectHistory("1 A x I 1 2", "1 A y U 2 20", "2 b y I 3 4", "2 b y D 4", "1 A y D 20")
	if want := (temporal.Gaps{{After: 9, Until: 20}}); !slices.Equal(b.table.Gaps, want) {
		t.Errorf("the gaps are %v, want %v", b.table.Gaps, want)
	}
}

func TestForgettingReachesWhatASwapLeftBehind(t *testing.T) {
	b := newBench(t, temporal.Temporal, 1)
	b.merge(1, "> 1 a x", "> 2 b x")
	old := b.table
	wider := definition(2, "n", 1)
	wider.Relation.Columns[0].Type = pgtypes.Int8
	fresh, err := b.writer.Create(t.Context(), wider, 3)
	b.must(err)
	b.table = fresh
	b.merge(4, "> 1 a y", "> 2 b y")
	_, _, err = b.writer.Rename(t.Context(), old, definition(1, "old", 1), 10)
	b.must(err)
	wider.Relation = wider.Relation.Clone()
	wider.Relation.Name = "t"
	heir, _, err := b.writer.Rename(t.Context(), fresh, wider, 10)
	b.must(err)
	b.must(b.writer.Drop(t.Context(), old, 11))
	_, err = b.writer.Forget(t.Context(), heir, []pgtypes.Value{pgtypes.IntValue(1)})
	b.must(err)
	b.expectHistory("2 b y I 5 10", "2 b y D 10")
	b.table = old
	b.expectHistory("2 b x I 2 11", "2 b x D 11")
}
