package olap

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/olap/lake/store"
	"github.com/yoda-proxy/yoda/temporal"
)

var (
	coldSeeds = flag.Int("cold-seeds", 1, "how many seeds TestColdVersionsGiveTheSameAnswers runs")
	coldSteps = flag.Int("cold-steps", 40, "how many transactions each makes")
)

// samples has a type of each form, with the values that are hardest to store.
var samples = []struct {
	pgtypes.Type
	texts []string
}{
	{pgtypes.Int4, []string{"0", "-2147483648", "7"}}, {pgtypes.Int8, []string{"9223372036854775807", "3"}}, {pgtypes.Int2, []string{"-1"}},
	{pgtypes.Text, []string{"", "12", "é'\n", strings.Repeat("x", temporal.LargeValue), strings.Repeat("y", temporal.LargeValue)}},
	{pgtypes.Float4, []string{"0", "-0", "NaN", "0.1"}}, {pgtypes.Float8, []string{"0", "-0", "NaN", "-Infinity", "1e-300"}},
	{pgtypes.Type{OID: pgtypes.NumericOID, Mod: 6<<16 + 2 + 4}, []string{"1.50", "-0.01", "1.50", "2", "3", "4", "5", "6", "7", "NaN"}},
	{pgtypes.Type{OID: pgtypes.NumericOID, Mod: 30<<16 + 2 + 4}, []string{"-1234567890123456789012345678.90", "0"}},
	{pgtypes.Interval, []string{"1 mon", "30 days", "-1 year 2 days -00:00:00.000001", "100000:00:00"}},
	{pgtypes.TimestampTZ, []string{"infinity", "-infinity", "0044-03-15 12:00:00.000001 BC", "2024-01-01"}},
	{pgtypes.Date, []string{"infinity", "2024-02-29"}}, {pgtypes.Time, []string{"24:00:00", "00:00:00.000001"}},
	{pgtypes.UUID, []string{"ffffffff-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"}},
	{pgtypes.Bytea, []string{`\x00ff`, ""}}, {pgtypes.Bool, []string{"t", "f"}},
}

// twin is one of two mirrors that get the same changes. Only one moves versions to a store.
type twin struct {
	bench
	random *rand.Rand
	now    temporal.Instant
	rows   map[int64]bool
	nums   int16
}

func newTwin(t *testing.T, seed int, tier *cold.Tier) *twin {
	w := &twin{random: rand.New(rand.NewPCG(uint64(seed), 1)), now: 1e9, rows: map[int64]bool{}}
	w.bench = bench{t: t, options: Options{Path: filepath.Join(t.TempDir(), "mirror.duckdb"), Mode: temporal.Temporal, Cold: tier}}
	w.open()
	t.Cleanup(w.close)
	def := definition(1, "t", 1)
	def.Relation.Columns, w.nums = def.Relation.Columns[:1], 1
	for _, sample := range samples {
		def.Relation.Columns = append(def.Relation.Columns, w.newColumn(sample.Type))
	}
	var err error
	w.table, err = w.writer.Create(t.Context(), def, w.now)
	w.must(err)
	return w
}

func (w *twin) newColumn(of pgtypes.Type) *catalog.Column {
	w.nums++
	return &catalog.Column{Num: w.nums, Name: fmt.Sprint("n", w.nums), Type: of}
}

func (w *twin) value(of pgtypes.Type) pgtypes.Value {
	for _, sample := range samples {
		if sample.Type == of && w.random.IntN(6) > 0 {
			v, err := pgtypes.Parse(pgtypes.Canonical, of, sample.texts[w.random.IntN(len(sample.texts))])
			w.must(err)
			return v
		}
	}
	return pgtypes.Null
}

func (w *twin) write() {
	batch := temporal.NewBatch(w.table.KeyPositions(), w.mirror.Counter(), 0)
	for range 1 + w.random.IntN(4) {
		key := w.random.Int64N(8)
		row := []pgtypes.Value{pgtypes.IntValue(key)}
		for _, column := range w.table.Relation.Columns[1:] {
			row = append(row, w.value(column.Type))
		}
		c := temporal.Change{Op: temporal.Insert, New: row}
		if w.rows[key] && w.random.IntN(4) == 0 {
			c = temporal.Change{Op: temporal.Delete, Old: row}
		} else if w.rows[key] {
			c.Op = temporal.Update
		}
		w.rows[key] = c.Op != temporal.Delete
		batch.Apply(c, w.now)
	}
	w.must(w.writer.Merge(w.t.Context(), w.table, batch.Versions()))
}

func (w *twin) altered(change func(*catalog.Relation)) Definition {
	def := w.table.Definition
	def.Relation = def.Relation.Clone()
	change(def.Relation)
	return def
}

// step makes a transaction, and returns what it did and was told.
func (w *twin) step() (outcome string) {
	ctx, earlier := w.t.Context(), w.now-temporal.Instant(1000*w.random.IntN(25))
	w.now += 1000
	w.writer.BeginTransaction(w.now)
	at, of := 1+w.random.IntN(len(w.table.Stored)-1), samples[w.random.IntN(len(samples))].Type
	var erased int64
	var err error
	switch outcome = []string{"forget", "expire", "add", "drop", "retype", "retype", "exclude", "fork", "recreate", "rewrite", "", "", "", "", "", ""}[w.random.IntN(16)]; outcome {
	case "forget":
		erased, err = w.writer.Forget(ctx, w.table, []pgtypes.Value{pgtypes.IntValue(w.random.Int64N(8))})
	case "expire":
		erased, err = w.writer.Expire(ctx, w.table, earlier-10_000)
	case "add":
		w.must(w.writer.Alter(ctx, w.table, w.altered(func(r *catalog.Relation) { r.Columns = append(r.Columns, w.newColumn(of)) }), w.now))
		err = w.writer.Fill(ctx, w.table, w.nums, w.value(of), earlier, w.now)
	case "drop":
		if len(w.table.Stored) > 4 {
			err = w.writer.Alter(ctx, w.table, w.altered(func(r *catalog.Relation) { r.Columns = slices.Delete(r.Columns, at, at+1) }), w.now)
		}
	case "retype":
		err = w.writer.Alter(ctx, w.table, w.altered(func(r *catalog.Relation) { r.Columns[at].Type = of }), w.now)
	case "exclude":
		w.options.Exclusions = append(w.options.Exclusions, Exclusion{"t", fmt.Sprint("n", 2+w.random.IntN(int(w.nums)-1))})
		w.reopen()
	case "fork": // The table goes on under another name, and a new one takes over the history of the old name.
		def := w.altered(func(r *catalog.Relation) { r.OID++ })
		w.writer.Leave(w.table, earlier)
		w.must(w.writer.Alter(ctx, w.table, w.altered(func(r *catalog.Relation) { r.Name = fmt.Sprint("t", w.now) }), w.now))
		w.table, err = w.writer.Create(ctx, def, w.now)
		clear(w.rows)
	case "recreate":
		w.must(w.writer.Drop(ctx, w.table, w.now))
		w.must(w.writer.Commit(ctx, Progress{}))
		w.table, err = w.writer.Create(ctx, w.table.Definition, w.now)
		clear(w.rows)
	case "rewrite":
		w.must(w.writer.Commit(ctx, Progress{}))
		w.must(w.mirror.Rewrite(ctx))
		w.renewWriter()
	}
	w.must(err)
	w.write()
	w.must(w.writer.Commit(ctx, Progress{}))
	return fmt.Sprint(outcome, erased)
}

// renewWriter takes a new writer, after the mirror has lost the last.
func (w *twin) renewWriter() {
	w.writer.Close()
	var err error
	w.writer, err = w.mirror.Writer(w.t.Context(), "test")
	w.must(err)
	w.table = w.writer.tables[w.table.ID]
}

// answers reads a mirror in every way that can reach cold versions.
func (b *bench) answers(m *Mirror, now temporal.Instant, random *rand.Rand) (answers []string) {
	ctx := b.t.Context()
	s, err := m.Snapshot(ctx)
	b.must(err)
	defer s.Close()
	ask := func(what, relation string) {
		rows, err := s.conn.All(ctx, "SELECT v::VARCHAR FROM "+relation+" v ORDER BY 1", pgtypes.Text)
		b.must(err)
		for _, row := range rows {
			answers = append(answers, what+": "+strings.NewReplacer(strings.Repeat("x", 64), "", strings.Repeat("y", 64), "Y").Replace(row[0].Text()))
		}
	}
	ask("transactions", "yoda_transactions")
	tables := s.Tables()
	for _, t := range tables[max(0, len(tables)-2):] {
		answers = append(answers, fmt.Sprint(t.Versions(), t.ExpiredTxn, t.Gaps))
		first := now - temporal.Instant(500*random.IntN(60))
		for _, period := range []*temporal.Period{nil, {First: first, Last: first}, {First: first, Last: first + 3000}} {
			release, _ := m.takeSlot(ctx)
			layout, err := s.pastLayout(ctx, t, period)
			release()
			b.must(err)
			ask(fmt.Sprint("period ", period), layout.Relation)
		}
		after := random.Int64N(m.Numbers().Last + 1)
		changes, err := m.Changes(ctx, t, Span{after, after + 3}, AsCommitted)
		b.must(err)
		for change, err := changes.Next(); change != nil || err != nil; change, err = changes.Next() {
			b.must(err)
			answers = append(answers, fmt.Sprint("change ", *change))
		}
		changes.Close()
		tally, err := s.Versions(ctx, t).Tally(Range{Past, Place{first, 0}, Place{first + 5000, 0}})
		b.must(err)
		answers = append(answers, fmt.Sprint("tally ", tally))
	}
	return answers
}

func (w *twin) adopt(f *Freezing) {
	if t := w.writer.tables[f.table]; t != nil {
		if err := w.writer.Adopt(w.t.Context(), t, f); !errors.Is(err, ErrOvertaken) {
			w.must(err)
		}
		w.must(w.writer.Commit(w.t.Context(), Progress{}))
	}
}

// freeze moves versions up to an instant. It may return a file that is yet to be adopted, so that a change can come between.
func (w *twin) freeze(upTo temporal.Instant, leaveOne bool) (left *Freezing) {
	for _, t := range w.mirror.Tables() {
		plan, err := w.mirror.PlanFreezing(w.t.Context(), t, Place{upTo, math.MaxInt64})
		w.must(err)
		for _, f := range plan {
			if w.must(w.mirror.Freeze(w.t.Context(), f)); leaveOne && left == nil && t.ID == w.table.ID {
				left = f
			} else {
				w.adopt(f)
			}
		}
	}
	return left
}

func TestColdVersionsGiveTheSameAnswers(t *testing.T) {
	for seed := 1; seed <= *coldSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(uint64(seed), 2))
			files, _ := store.Open(dir)
			tier, _ := cold.Open(files, filepath.Join(t.TempDir(), "a=[b]'"), 20_000)
			plain, tiered := newTwin(t, seed, nil), newTwin(t, seed, tier)
			compare := func(when string, m *Mirror) {
				t.Helper()
				choices := random.Uint64()
				got, want := tiered.answers(m, plain.now, rand.New(rand.NewPCG(choices, 0))), plain.answers(plain.mirror, plain.now, rand.New(rand.NewPCG(choices, 0)))
				for i := range max(len(got), len(want)) {
					if i >= len(got) || i >= len(want) || got[i] != want[i] {
						t.Fatalf("%s:\n got %q\nwant %q", when, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
					}
				}
			}
			var left *Freezing
			var mostCold int64
			for step := range *coldSteps {
				got, want := tiered.step(), plain.step()
				if got != want {
					t.Fatalf("step %d: got %s, want %s", step, got, want)
				}
				if random.IntN(5) == 0 {
					tiered.must(tiered.mirror.Sweep(t.Context(), time.Now()))
					if stored, _ := os.ReadDir(dir); len(stored) != len(tiered.mirror.published.Load().listed()) {
						t.Fatalf("step %d: the store has %v, and the tables list %v", step, stored, tiered.mirror.published.Load().listed())
					}
				}
				if left != nil {
					tiered.adopt(left)
				}
				compare(fmt.Sprintf("step %d, %s", step, got), tiered.mirror)
				if left = nil; random.IntN(3) > 0 {
					left = tiered.freeze(plain.now-temporal.Instant(1000*random.IntN(4)), random.IntN(3) == 0)
				}
				mostCold = max(mostCold, tiered.table.ColdVersions())
			}
			if mostCold < 10 {
				t.Errorf("no more than %d versions were cold", mostCold)
			}
			path := filepath.Join(t.TempDir(), "backup.duckdb")
			tiered.must(tiered.mirror.BackupWhole(t.Context(), path))
			backup, err := Open(t.Context(), Options{Path: path, Exclusions: tiered.options.Exclusions})
			tiered.must(err)
			defer backup.Close()
			compare("the backup", backup)
		})
	}
}
