package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/olap/lake"
	"github.com/yoda-proxy/yoda/olap/lake/store"
	"github.com/yoda-proxy/yoda/temporal"
)

var (
	faultSeed  = flag.Uint64("lake-seed", 1, "the seed of TestFailingEachStep")
	faultSteps = flag.Int("lake-steps", 16, "how many transactions it makes")
)

// failingStore is in memory. It stops working, as in a crash, once it has made so many changes.
type failingStore struct {
	files map[string][]byte
	// left is negative for a store that does not fail.
	left int
}

var errCrash = errors.New("the crash")

func (s *failingStore) change(apply func()) error {
	if s.left == 0 {
		return errCrash
	}
	apply()
	if s.left--; s.left == 0 {
		return errCrash // The writer cannot know whether the last change was made.
	}
	return nil
}

func (s *failingStore) URL() string { return "s3://memory" }

func (s *failingStore) List(context.Context, func(string) bool) ([]string, error) {
	return slices.Sorted(maps.Keys(s.files)), nil
}

func (s *failingStore) Read(_ context.Context, name string) ([]byte, error) {
	if content, exists := s.files[name]; exists {
		return content, nil
	}
	return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

type openFile struct{ *bytes.Reader }

func (openFile) Close() error { return nil }

func (s *failingStore) Open(ctx context.Context, name string) (store.Content, error) {
	content, err := s.Read(ctx, name)
	return openFile{bytes.NewReader(content)}, err
}

func (s *failingStore) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	return s.change(func() { s.files[name] = must(io.ReadAll(content)) })
}

func (s *failingStore) Copy(ctx context.Context, from, to string) error {
	return s.change(func() { s.files[to] = must(s.Read(ctx, from)) })
}

func (s *failingStore) Remove(_ context.Context, name string) error {
	return s.change(func() { delete(s.files, name) })
}

func (s *failingStore) Sync() error { return nil }

func (s *failingStore) shelf() shelf {
	ctx := context.Background()
	return shelf{s.URL(), func() []string { return must(s.List(ctx, nil)) }, func(name string) ([]byte, error) { return s.Read(ctx, name) }}
}

// model is a table of a mirror, and what its versions should be.
type model struct {
	table *olap.Table
	// versions are by _yoda_seq, and latest has each key's last.
	versions map[string]version
	latest   map[int]version
}

// workload changes a mirror at random.
type workload struct {
	*testing.T
	random *rand.Rand
	mirror *olap.Mirror
	writer *olap.Writer
	models []*model
	now    temporal.Instant
	// lastNum numbers columns and names. erased are values that no file may have after a purge.
	lastNum int16
	erased  []string
}

// A table of so many rows of noise is too large to be written again for each change.
const modelRows, noiseBytes = 700, 500

func newWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{T: t, random: rand.New(rand.NewPCG(seed, 0)), now: temporal.At(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)), lastNum: 2}
	w.mirror = must(olap.Open(t.Context(), olap.Options{Mode: temporal.Temporal}))
	t.Cleanup(w.mirror.Close)
	w.writer = must(w.mirror.Writer(t.Context(), "test"))
	t.Cleanup(w.writer.Close)
	for i, name := range []string{"large", "small"} {
		def := olap.Definition{Key: []int16{1}, Relation: &catalog.Relation{OID: pgtypes.OID(i + 1), Kind: catalog.Table, Schema: "public", Name: name,
			Columns: []*catalog.Column{{Num: 1, Name: "id", Type: pgtypes.Int4}, {Num: 2, Name: "noise", Type: pgtypes.Text}}}}
		w.models = append(w.models, &model{must(w.writer.Create(t.Context(), def, w.now)), map[string]version{}, map[int]version{}})
	}
	w.write(w.models[0], w.random.Perm(modelRows))
	w.write(w.models[1], w.random.Perm(5))
	must(0, w.writer.Commit(t.Context(), olap.Progress{}))
	return w
}

func (w *workload) noise(length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = byte('!' + w.random.IntN(90))
	}
	return string(text)
}

func micros(at temporal.Instant) string { return fmt.Sprint(at.Time().UnixMicro()) }

func (m *model) row(v version) (row []pgtypes.Value) {
	for _, c := range m.table.Relation.Columns {
		text, isSet := v[c.Name]
		value := pgtypes.Null
		if isSet {
			value = must(pgtypes.Parse(pgtypes.Canonical, c.Type, text))
		}
		row = append(row, value)
	}
	return row
}

// write inserts, updates or deletes each of those keys.
func (w *workload) write(m *model, keys []int) {
	batch := temporal.NewBatch(m.table.KeyPositions(), w.mirror.Counter(), 0)
	for _, key := range keys {
		old, next := m.latest[key], version{"id": fmt.Sprint(key), "noise": w.noise(noiseBytes)}
		for _, c := range m.table.Relation.Columns[2:] {
			next[c.Name] = fmt.Sprint(w.random.IntN(100))
		}
		change := temporal.Change{Op: temporal.Insert, New: m.row(next)}
		if old != nil && old["_yoda_operation"] != "D" {
			if change.Op, change.Old = temporal.Update, m.row(old); w.random.IntN(4) == 0 {
				change.Op, change.New, next = temporal.Delete, nil, maps.Clone(old)
			}
		}
		batch.Apply(change, w.now)
		next["_yoda_operation"], next["_yoda_from"], next["_yoda_seq"] = string(change.Op), micros(w.now), fmt.Sprint(w.mirror.Counter().Last())
		if m.latest[key], m.versions[next["_yoda_seq"]] = next, next; old != nil {
			old["_yoda_to"] = micros(w.now)
		}
	}
	must(0, w.writer.Merge(w.Context(), m.table, batch.Versions()))
}

func (w *workload) erase(m *model, goes func(version) bool) {
	var noises []string
	maps.DeleteFunc(m.latest, func(_ int, v version) bool { return goes(v) })
	maps.DeleteFunc(m.versions, func(_ string, v version) bool {
		if goes(v) {
			noises = append(noises, v["noise"])
		}
		return goes(v)
	})
	for _, v := range m.versions { // A tombstone repeats the values before it.
		noises = slices.DeleteFunc(noises, func(noise string) bool { return noise == v["noise"] })
	}
	w.erased = append(w.erased, noises...)
}

func (w *workload) alter(m *model, change func(*catalog.Relation)) {
	def := m.table.Definition
	def.Relation = def.Relation.Clone()
	change(def.Relation)
	must(0, w.writer.Alter(w.Context(), m.table, def, w.now))
}

// step makes one transaction that changes both tables, and says what else it did.
func (w *workload) step() (what string) {
	w.now += temporal.Instant(w.random.Int64N(6 * 86400e6))
	w.lastNum++
	m, name := w.models[w.random.IntN(3)/2], fmt.Sprint("n", w.lastNum)
	last := m.table.Relation.Columns[len(m.table.Relation.Columns)-1]
	switch choice := w.random.IntN(14); {
	case choice == 0:
		what = "forget"
		key := slices.Sorted(maps.Keys(m.latest))[w.random.IntN(len(m.latest))]
		for _, v := range m.versions {
			if id := must(strconv.Atoi(v["id"])); v["_yoda_to"] != "" && id < key { // One that has a past is the harder case.
				key = id
			}
		}
		must(w.writer.Forget(w.Context(), m.table, []pgtypes.Value{pgtypes.IntValue(int64(key))}))
		w.erase(m, func(v version) bool {
			return v["id"] == fmt.Sprint(key) && (v["_yoda_to"] != "" || v["_yoda_operation"] == "D")
		})
	case choice == 1:
		what = "retention"
		horizon := w.now - 15*86400e6
		must(w.writer.Expire(w.Context(), m.table, horizon))
		w.erase(m, func(v version) bool {
			return v["_yoda_to"] != "" && v["_yoda_to"] <= micros(horizon) || v["_yoda_to"] == "" && v["_yoda_operation"] == "D" && v["_yoda_from"] < micros(horizon)
		})
	case choice == 2:
		what = "rename the table"
		w.alter(m, func(r *catalog.Relation) { r.Name = name })
	case choice == 3 || choice < 7 && last.Num == 2:
		what = "add a column"
		w.alter(m, func(r *catalog.Relation) {
			r.Columns = append(r.Columns, &catalog.Column{Num: w.lastNum, Name: name, Type: pgtypes.Int4})
		})
		if w.random.IntN(2) == 0 {
			what += " with a default"
			must(0, w.writer.Fill(w.Context(), m.table, w.lastNum, pgtypes.IntValue(7), w.now-1, w.now))
			for _, v := range m.latest {
				if v["_yoda_operation"] != "D" {
					v[name] = "7"
				}
			}
		}
	case choice == 4:
		what = "drop a column"
		w.alter(m, func(r *catalog.Relation) { r.Columns = r.Columns[:len(r.Columns)-1] })
	case choice == 5:
		what = "rename a column"
		w.alter(m, func(r *catalog.Relation) { r.Columns[len(r.Columns)-1].Name = name })
		for _, v := range m.versions {
			if value, isSet := v[last.Name]; isSet {
				v[name] = value
			}
		}
	case choice == 6:
		what = "retype a column"
		w.alter(m, func(r *catalog.Relation) {
			r.Columns[len(r.Columns)-1].Type = []pgtypes.Type{pgtypes.Int4, pgtypes.Int8, pgtypes.Text}[w.random.IntN(3)]
		})
	}
	w.write(w.models[0], w.random.Perm(modelRows + 20)[:1+w.random.IntN(15)])
	w.write(w.models[1], w.random.Perm(8)[:2])
	must(0, w.writer.Commit(w.Context(), olap.Progress{}))
	return what
}

// expected is one state of a table.
type expected struct {
	dir              string
	columns          []string
	history, current []string
}

var historyColumns = []string{"_yoda_seq", "_yoda_operation", "_yoda_from", "_yoda_to"}

func currentOf(versions []version) []version {
	return slices.DeleteFunc(versions, func(v version) bool { return v["_yoda_to"] != "" || v["_yoda_operation"] == "D" })
}

func (w *workload) state() (tables []expected, rows [][]string) {
	for _, m := range w.models {
		e, all := expected{dir: "public/" + m.table.Relation.Name}, slices.Collect(maps.Values(m.versions))
		for _, c := range m.table.Relation.Columns {
			e.columns = append(e.columns, c.Name)
		}
		e.history = spell(all, slices.Concat(historyColumns, e.columns)...)
		all = currentOf(all)
		e.current = spell(all, e.columns...)
		tables, rows = append(tables, e), append(rows, spell(all, "id", "noise"))
	}
	return tables, rows
}

// differs says how the history, or the current rows, in a lake are not as expected.
func (e expected) differs(s shelf, current bool) string {
	dir, columns, want := e.dir, slices.Concat(historyColumns, e.columns), e.history
	if current {
		dir, columns, want = dir+"-current", e.columns, e.current
	}
	table, err := s.table(dir)
	if err != nil {
		return err.Error()
	}
	return firstDifference(spell(table.rows, columns...), want)
}

// byScript reads the current rows of some folders as the views of the scripts do.
func byScript(s shelf, tables []expected) (rows [][]string) {
	var progress struct {
		Last int64 `json:"last_commit"`
	}
	must(0, json.Unmarshal(must(s.read("yoda-progress/progress.json")), &progress))
	for _, e := range tables {
		names := slices.DeleteFunc(s.list(), func(name string) bool {
			return !strings.HasPrefix(name, e.dir+"/data/") || path.Base(name)[:12] > fmt.Sprintf("%012d", progress.Last)
		})
		slices.SortFunc(names, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
		versions := map[string]version{}
		for _, name := range names {
			for _, v := range readParquet(bytes.NewReader(must(s.read(name))), parquet.Field.Name) {
				versions[v["_yoda_seq"]] = v
			}
		}
		rows = append(rows, spell(currentOf(slices.Collect(maps.Values(versions))), "id", "noise"))
	}
	return rows
}

// TestFailingEachStep has the store fail at some step of most updates, under a random workload. Whatever the step, each table
// is in its last state or its next, the scripts show one state of all, and the next update mends everything.
func TestFailingEachStep(t *testing.T) {
	t.Parallel()
	w, failing := newWorkload(t, *faultSeed), &failingStore{files: map[string][]byte{}, left: -1}
	options := lake.Options{Mirror: w.mirror, Store: failing, TempDir: t.TempDir(), KeepSnapshots: time.Hour, Logger: slog.New(slog.DiscardHandler)}
	writer, s := lake.New(options), failing.shelf()
	must(0, writer.Update(t.Context()))
	crashes, deletes := 0, 0
	for step := range *faultSteps {
		before, rowsBefore := w.state()
		pinned, what := s.latest(before[0].dir), w.step()
		after, rowsAfter := w.state()
		expect := func(how, problem string) {
			if problem != "" {
				t.Fatalf("-lake-seed %d, step %d (%s), %s: %s", *faultSeed, step, what, how, problem)
			}
		}
		failing.left = 1 + w.random.IntN(45)
		err := writer.Update(t.Context())
		if failing.left = -1; err != nil {
			if crashes++; !errors.Is(err, errCrash) {
				expect("the update", err.Error())
			}
			for i := range after {
				for _, current := range []bool{false, true} {
					if problem := after[i].differs(s, current); problem != "" && before[i].differs(s, current) != "" {
						expect("after the crash", problem)
					}
				}
			}
			if !slices.EqualFunc(byScript(s, after), rowsAfter, slices.Equal) && !slices.EqualFunc(byScript(s, before), rowsBefore, slices.Equal) {
				expect("after the crash", "the scripts show neither state")
			}
			if w.random.IntN(3) == 0 { // The next update has two transactions to make up for.
				what += ", " + w.step()
				after, rowsAfter = w.state()
			}
			writer = lake.New(options)
			must(0, writer.Update(t.Context()))
		} else if what == "" {
			old, err := s.tableAt(pinned)
			if err != nil {
				expect("the replaced snapshot", err.Error())
			}
			expect("the replaced snapshot", firstDifference(spell(old.rows, slices.Concat(historyColumns, before[0].columns)...), before[0].history))
		}
		for i, rows := range byScript(s, after) {
			expect("history", after[i].differs(s, false))
			expect("current rows", after[i].differs(s, true))
			expect("the scripts", firstDifference(rows, rowsAfter[i]))
		}
		deletes += must(s.table(after[0].dir)).deletes
		if len(w.erased) > 0 || step%8 == 7 {
			must(0, writer.Purge(t.Context()))
			expect("the purge", leftovers(s, after, w.erased))
			w.erased = nil
		}
	}
	if crashes == 0 || deletes == 0 {
		t.Errorf("the run had %d crashes and %d position deletes", crashes, deletes)
	}
}

// leftovers names a file that no table needs, or that has an erased value. No compression hides noise.
func leftovers(s shelf, tables []expected, erased []string) string {
	needed := []string{"spark.sql", "trino.sql", "yoda-progress/progress.json"}
	for _, e := range tables {
		for _, dir := range []string{e.dir, e.dir + "-current"} {
			table := must(s.table(dir))
			needed = append(append(needed, table.needed...), dir+"/metadata/version-hint.text")
			if hint := string(must(s.read(dir + "/metadata/version-hint.text"))); table.snapshots != 1 || path.Base(table.metadata) != "v"+hint+".metadata.json" {
				return fmt.Sprintf("%s has %d snapshots, and the hint %s", table.metadata, table.snapshots, hint)
			}
		}
	}
	for _, name := range s.list() {
		isNeeded := slices.Contains(needed, name)
		if !isNeeded && strings.HasSuffix(name, ".metadata.json") {
			_, err := s.tableAt(name)
			isNeeded = err == nil // It has the current snapshot.
		}
		if content := must(s.read(name)); !isNeeded || slices.ContainsFunc(erased, func(value string) bool { return bytes.Contains(content, []byte(value[100:116])) }) {
			return name + " is still there"
		}
	}
	return ""
}
