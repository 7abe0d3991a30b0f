// Package olap is the DuckDB mirror: it merges versions into tables, and runs queries on them.
package olap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/memory"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/cold"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/olap/summary"
	"github.com/yoda-proxy/yoda/temporal"
)

// A mirror starts in the first format, from which loadNumbers takes it to the present one.
const firstFormat, secondFormat = 1, 2

// Options configure a mirror.
type Options struct {
	// Path is the DuckDB file, or empty to keep the mirror in memory.
	Path string
	// Engine is where DuckDB runs. If it is nil, that is this process.
	Engine driver.Engine
	// TempDir takes what does not fit in Memory. Without that, DuckDB chooses its limit.
	TempDir string
	Memory  *duck.Pool
	// Summaries bounds those, which are on Go's heap. Zero is a default.
	Summaries memory.Share
	// Mode is empty to keep the stored mode. A new mirror is then destructive.
	Mode temporal.Mode
	// DropHistory allows a change from temporal to destructive, which erases every past version.
	DropHistory bool
	// MaxQueries bounds how many queries compute at once. Zero is twice the number of processors.
	MaxQueries int
	// Followed names sources whose OIDs could collide with those of another. Their writers keep their own, but everyone
	// else sees their tables as Followed, and under OIDs from catalog.FirstFollowedOID on.
	Followed []string
	// Exclusions are erased from what is stored, history included.
	Exclusions []Exclusion
	// Cold is where old versions may go, or nil.
	Cold   *cold.Tier
	Logger *slog.Logger
}

// Mirror is an open mirror. It is safe for concurrent use.
type Mirror struct {
	options Options
	// db is replaced when DuckDB fails, by a goroutine that stopWatching ends.
	db             atomic.Pointer[duck.DB]
	stopWatching   func()
	reopening      reopening
	id             atomic.Pointer[string]
	mode           temporal.Mode
	counter        temporal.Counter
	numbering      numbering
	lastID         atomic.Int64
	lastCopy       atomic.Int64
	lastConversion atomic.Int64
	slots          chan struct{}
	conversions    sync.Map // int64 to *conversion
	deriver        *deriver
	stopDeriving   func()
	// gates has a channel for each source, which whoever changes its tables holds for a transaction.
	gates sync.Map

	// layout is held for writing from before a commit that changes any table's layout or state until the change
	// is published, and for reading while a query takes its snapshot. So the two always agree.
	layout sync.RWMutex
	// layoutChanges counts the times that layout has been taken for writing.
	layoutChanges atomic.Int64
	// publishing orders the writers' updates of published.
	publishing sync.Mutex
	published  atomic.Pointer[tableSet]

	summaries     *summary.Set
	stopSummaries func()
	ledger        pending.Ledger
	// seam is held for writing while a commit moves changes from the ledger into the tables, and for reading while a query
	// takes both. It comes before layout.
	seam sync.RWMutex
}

// tableSet is one immutable state of all tables.
type tableSet struct {
	byID  map[int]*Table
	byOID map[pgtypes.OID]*Table
	// derived has the derived columns of the tables that have any, by ID.
	derived map[int][]derivedColumn
	// sorted lists all by ID, and copying those that are Copying.
	sorted, copying func() []*Table
}

func newTableSet(byID map[int]*Table) *tableSet {
	set := &tableSet{byID: byID, byOID: make(map[pgtypes.OID]*Table, len(byID))}
	set.sorted = sync.OnceValue(func() []*Table { return sortedTables(byID) })
	set.copying = sync.OnceValue(func() []*Table {
		return slices.DeleteFunc(slices.Collect(maps.Values(byID)), func(t *Table) bool { return t.State != Copying })
	})
	for _, t := range byID {
		// A source may give a dropped table's OID to another.
		if other := set.byOID[t.Relation.OID]; other == nil || other.State == Dropped && (t.State != Dropped || t.ID > other.ID) {
			set.byOID[t.Relation.OID] = t
		}
	}
	return set
}

// Open opens or creates a mirror. One that is damaged, now or later, is set aside and replaced by an empty one.
func Open(ctx context.Context, options Options) (*Mirror, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	m := &Mirror{options: options, slots: make(chan struct{}, cmp.Or(options.MaxQueries, 2*runtime.NumCPU()))}
	m.published.Store(newTableSet(map[int]*Table{}))
	m.deriver = newDeriver(m)
	err := m.start(ctx)
	for attempt := 1; errors.Is(err, ErrLost) && attempt < attempts; attempt++ {
		err = m.start(ctx)
	}
	if err != nil {
		return nil, err
	}
	m.options.Mode, m.stopSummaries = m.mode, m.startSummaries(ctx)
	m.stopWatching, m.stopDeriving = inBackground(ctx, m.watch), inBackground(ctx, m.deriver.run)
	return m, nil
}

// inBackground runs work until stop, which waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Close closes the mirror. Writers and results that are still open fail from then on.
func (m *Mirror) Close() {
	m.stopSummaries()
	m.stopDeriving()
	m.stopWatching()
	m.reopening.giveUp()
	m.db.Load().Close()
}

// Identity is random. It changes only if versions were lost with a damaged file, after which their numbers may be used again.
func (m *Mirror) Identity() string { return *m.id.Load() }

// Mode says whether history is kept.
func (m *Mirror) Mode() temporal.Mode { return m.mode }

func (m *Mirror) keepsHistory() bool { return m.mode == temporal.Temporal }

// Counter numbers the mirror's versions.
func (m *Mirror) Counter() *temporal.Counter { return &m.counter }

// Table returns a table as of the last commit, or nil.
func (m *Mirror) Table(oid pgtypes.OID) *Table { return m.published.Load().byOID[oid] }

// Tables lists all tables as of the last commit, dropped ones too.
func (m *Mirror) Tables() []*Table { return slices.Clone(m.published.Load().sorted()) }

// IsCopying reports whether any table that wanted picks is Copying.
func (m *Mirror) IsCopying(wanted func(*Table) bool) bool {
	return slices.ContainsFunc(m.published.Load().copying(), wanted)
}

func sortedTables(byID map[int]*Table) []*Table {
	return slices.SortedFunc(maps.Values(byID), func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
}

// parts names the DuckDB tables that hold t.
func (m *Mirror) parts(t *Table) []string {
	if t.Sharing {
		return []string{t.live(), t.graves(), t.past(), t.shared()}
	}
	if m.keepsHistory() {
		return []string{t.live(), t.graves(), t.past()}
	}
	return []string{t.live()}
}

const createMetadata = `
	CREATE TABLE IF NOT EXISTS yoda_mirror AS SELECT %d AS format, '%s' AS mode;
	CREATE TABLE IF NOT EXISTS yoda_identity AS SELECT uuid()::VARCHAR AS id;
	CREATE TABLE IF NOT EXISTS yoda_tables (id BIGINT, description VARCHAR);
	CREATE TABLE IF NOT EXISTS yoda_derived (id BIGINT, description VARCHAR);
	CREATE TABLE IF NOT EXISTS yoda_sources (name VARCHAR, progress VARCHAR, last_seq BIGINT);
	` + createAttic + ";" + createCold

// load reads the stored state, and changes the mode if that is asked for.
func (m *Mirror) load(ctx context.Context, db *duck.DB, renewID bool) error {
	options := m.options
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	w := newWriter(m, conn, "")
	defer w.Close()
	for id := range m.published.Load().byID { // Those that the file lacks are withdrawn.
		w.counted[id] = true
	}
	if err := w.exec(ctx, createMetadata, firstFormat, cmp.Or(options.Mode, temporal.Destructive)); err != nil {
		return err
	}
	if renewID {
		if err := w.exec(ctx, "UPDATE yoda_identity SET id = uuid()"); err != nil {
			return err
		}
	}
	stored, err := conn.All(ctx, "SELECT format, mode, (SELECT max(last_seq) FROM yoda_sources), id FROM yoda_mirror, yoda_identity",
		pgtypes.Int4, pgtypes.Text, pgtypes.Int8, pgtypes.Text)
	if err != nil {
		return err
	}
	if format := stored[0][0].Int(); format > secondFormat {
		return fmt.Errorf("the mirror has format %d, but this program reads formats up to %d", format, secondFormat)
	}
	if mode := temporal.Mode(stored[0][1].Text()); mode != m.mode {
		m.mode = mode
	}
	m.counter.Reserve(max(stored[0][2].Int()-m.counter.Last(), 0))
	m.id.Store(new(stored[0][3].Text()))
	if err := w.loadTables(ctx); err != nil {
		return err
	}
	if err := w.loadDerived(ctx); err != nil {
		return err
	}
	if err := w.loadNumbers(ctx, renewID); err != nil {
		return err
	}
	if options.Mode != "" && options.Mode != m.mode {
		if err := w.changeMode(ctx, options); err != nil {
			return err
		}
	}
	for _, t := range w.Tables() {
		if err := w.reconsiderExclusions(ctx, t); err != nil {
			return err
		}
	}
	if err := w.packDropped(ctx); err != nil {
		return err
	}
	return w.commit(ctx)
}

func (w *Writer) loadTables(ctx context.Context) error {
	descriptions, err := w.conn.All(ctx, "SELECT description FROM yoda_tables", pgtypes.Text)
	if err != nil {
		return err
	}
	if err := w.findPacked(ctx); err != nil {
		return err
	}
	// Most parts of a wide catalog have never had a row, and counting each costs a millisecond.
	unused, err := w.conn.All(ctx, "SELECT table_name FROM duckdb_tables() WHERE estimated_size = 0", pgtypes.Text)
	if err != nil {
		return err
	}
	empty := map[string]bool{}
	for _, name := range unused {
		empty[name[0].Text()] = true
	}
	for _, description := range descriptions {
		t := &Table{}
		if err := json.Unmarshal([]byte(description[0].Text()), t); err != nil {
			return fmt.Errorf("reading the mirror's list of tables: %w", err)
		}
		counts := []*int64{&t.Rows, &t.Tombstones, &t.Superseded, new(int64)}
		for i, part := range w.mirror.parts(t) {
			if empty[part] {
				continue
			}
			count, err := w.conn.All(ctx, "SELECT count(*) FROM "+part, pgtypes.Int8)
			if err != nil {
				return err
			}
			*counts[i] = count[0][0].Int()
		}
		w.tables[t.ID], w.counted[t.ID] = t, true
		w.mirror.lastID.Store(max(w.mirror.lastID.Load(), int64(t.ID)))
	}
	unfinished, err := w.conn.All(ctx, "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, '"+copyPrefix+"')", pgtypes.Text)
	for _, name := range unfinished {
		err = errors.Join(err, w.exec(ctx, "DROP TABLE %s", name[0].Text()))
	}
	return err
}

func (w *Writer) changeMode(ctx context.Context, options Options) error {
	if options.Mode == temporal.Destructive && !options.DropHistory {
		return errors.New("this mirror keeps history, which the destructive sync mode would erase: " +
			"use the temporal mode, or remove the mirror's file to start again without history")
	}
	w.mirror.mode = options.Mode
	now := temporal.At(time.Now())
	for _, t := range w.Tables() {
		err := w.unpack(ctx, t)
		if err != nil {
			return err
		}
		if options.Mode == temporal.Temporal {
			t.Gaps = t.Gaps.StartingAt(now)
			err = w.exec(ctx, "%s; UPDATE %s SET _op = 'I' WHERE _op <> 'I'", createHistory(t), t.live())
		} else {
			t.Tombstones, t.Superseded, t.Sharing, t.Cold, t.Edits = 0, 0, false, nil, nil
			err = w.exec(ctx, "DROP TABLE %s; DROP TABLE %s; DROP TABLE IF EXISTS %s", t.graves(), t.past(), t.shared())
		}
		w.described[t.ID] = true
		if err == nil && t.State == Dropped {
			err = w.discard(ctx, t)
		}
		if err != nil {
			return err
		}
	}
	s := &script{ctx: ctx, writer: w}
	s.run("UPDATE yoda_mirror SET mode = '%s'; DELETE FROM yoda_transactions; DELETE FROM yoda_cold", options.Mode)
	if options.Mode == temporal.Temporal {
		s.numberVersions()
	}
	return s.err
}
