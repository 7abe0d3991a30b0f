package olap

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/yoda-proxy/yoda/internal/base/crashpoint"
	"github.com/yoda-proxy/yoda/internal/engine/duck"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap/pending"
	"github.com/yoda-proxy/yoda/temporal"
)

// Progress is how far the mirror has followed a source. It is stored in the same transaction as the changes.
type Progress struct {
	Offset uint64
	Detail string
	// Clock is the time of the last transaction. Nothing was missed up to Known.
	Clock, Known temporal.Instant
	// Note is the source's own, like Detail, but is no part of its position.
	Note string `json:",omitempty"`
}

// Writer changes one source's tables. Nothing that it does is seen or kept before Commit. One goroutine at a time
// may use it, and after an error it can only be closed. Writers of different sources do not wait for each other.
type Writer struct {
	mirror   *Mirror
	conn     *duck.Conn
	source   string
	progress Progress
	tables   map[int]*Table
	// leavers has the IDs of the tables that have been dropped or renamed, among which a name's predecessor is.
	leavers map[int]bool
	// packed has those of the tables in the attic.
	packed map[int]bool
	// described and counted have the IDs of tables whose description, or whose rows, changed since the last commit.
	described, counted map[int]bool
	// derived has the derived columns of the tables whose have changed since then.
	derived map[int][]derivedColumn
	credit  credit
	// restated are described tables whose rows have changed only as was noted.
	restated []int
	draft    pending.Draft
	// trustsInserts is set by TrustInserts.
	trustsInserts bool

	transactions transactions
	// gate is nil for a writer that changes none of its source's tables. inside is set while it holds it.
	gate   chan struct{}
	inside bool
}

func newWriter(m *Mirror, conn *duck.Conn, source string) *Writer {
	return &Writer{
		mirror: m, conn: conn, source: source, draft: pending.Draft{Ledger: &m.ledger, Source: source},
		tables: map[int]*Table{}, leavers: map[int]bool{}, packed: map[int]bool{},
		described: map[int]bool{}, counted: map[int]bool{}, derived: map[int][]derivedColumn{},
	}
}

// gated has the writer's transactions take turns with those of the deriver.
func (w *Writer) gated() *Writer {
	gate, _ := w.mirror.gates.LoadOrStore(w.source, make(chan struct{}, 1))
	w.gate = gate.(chan struct{})
	return w
}

func (w *Writer) leaveGate() {
	if w.inside {
		w.inside = false
		<-w.gate
	}
}

// Writer opens the only writer of a source.
func (m *Mirror) Writer(ctx context.Context, source string) (*Writer, error) {
	conn, err := m.db.Load().Connect()
	if err != nil {
		return nil, err
	}
	w := newWriter(m, conn, source).gated()
	if w.progress, err = w.storedProgress(ctx, source); err == nil {
		err = w.findPacked(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	for _, t := range m.Tables() {
		if t.Source == source {
			if w.tables[t.ID] = t.writable(); t.State == Dropped || len(t.FormerNames) > 0 {
				w.leavers[t.ID] = true
			}
		}
	}
	return w, nil
}

func (w *Writer) storedProgress(ctx context.Context, source string) (Progress, error) {
	progress := Progress{Clock: temporal.Beginning, Known: temporal.Beginning}
	stored, err := w.conn.All(ctx, "SELECT progress FROM yoda_sources WHERE name = "+duck.Quote(source), pgtypes.Text)
	if err == nil && len(stored) > 0 {
		err = json.Unmarshal([]byte(stored[0][0].Text()), &progress)
	}
	return progress, err
}

// Close discards what has not been committed.
func (w *Writer) Close() {
	w.draft.Abandon()
	w.mirror.numbering.release(&w.transactions.holder)
	w.conn.Close()
	w.leaveGate()
}

// Lost is closed once the mirror has failed under the writer. What the next writer finds may be older, or nothing.
func (w *Writer) Lost() <-chan struct{} { return w.conn.DB().Failed() }

// Err says why Lost is closed, or is nil.
func (w *Writer) Err() error { return w.conn.DB().Failure() }

// Progress returns what the last commit stored.
func (w *Writer) Progress() Progress { return w.progress }

// Tables lists the source's tables, dropped ones too.
func (w *Writer) Tables() []*Table { return sortedTables(w.tables) }

// SetState records a table's state, and the gaps in its history.
func (w *Writer) SetState(t *Table, state State, reason string, gaps temporal.Gaps) {
	if t.State == Ready && state == Ready {
		w.restated = append(w.restated, t.ID)
	} else {
		w.described[t.ID] = true
	}
	if t.State, t.Reason, t.Gaps = state, reason, gaps; state == Dropped {
		w.leavers[t.ID] = true
	}
}

func (w *Writer) exec(ctx context.Context, format string, args ...any) error {
	_, err := w.change(ctx, format, args...)
	return err
}

// change runs statements in the writer's transaction, and returns how many rows the last one changed.
func (w *Writer) change(ctx context.Context, format string, args ...any) (int64, error) {
	if err := w.begin(ctx); err != nil {
		return 0, err
	}
	return w.conn.Change(ctx, fmt.Sprintf(format, args...))
}

func (w *Writer) begin(ctx context.Context) error {
	if w.conn.InTransaction() {
		return nil
	}
	if w.gate != nil && !w.inside {
		select {
		case w.gate <- struct{}{}:
			w.inside = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return w.conn.Exec(ctx, "BEGIN")
}

// Commit makes everything since the last commit durable and visible, together with the source's progress.
func (w *Writer) Commit(ctx context.Context, progress Progress) error {
	if err := w.storeTransactions(ctx); err != nil {
		return err
	}
	defer w.mirror.numbering.release(&w.transactions.holder)
	if progress == w.progress && !w.conn.InTransaction() && len(w.described)+len(w.restated) == 0 {
		return nil
	}
	encoded, err := json.Marshal(progress)
	if err != nil {
		return err
	}
	name, text, last := duck.Quote(w.source), duck.Quote(string(encoded)), w.mirror.counter.Last()
	updated, err := w.change(ctx, "UPDATE yoda_sources SET progress = %s, last_seq = %d WHERE name = %s", text, last, name)
	if err == nil && updated == 0 {
		err = w.exec(ctx, "INSERT INTO yoda_sources (name, progress, last_seq) VALUES (%s, %s, %d)", name, text, last)
	}
	if err != nil {
		return err
	}
	if err := w.packDropped(ctx); err != nil {
		return err
	}
	w.progress = progress
	return w.commitNoted(ctx)
}

func (w *Writer) commit(ctx context.Context) error {
	for id := range w.described {
		if err := w.saveDescription(ctx, id); err != nil {
			return err
		}
	}
	for id := range w.derived {
		if err := w.saveDerived(ctx, id); err != nil {
			return err
		}
	}
	defer w.leaveGate()
	if len(w.described)+len(w.derived) > 0 {
		w.mirror.layout.Lock()
		defer w.mirror.layout.Unlock()
		w.mirror.layoutChanges.Add(1)
	}
	crashpoint.Reach(crashpoint.Committing)
	// An interrupted commit would leave it unclear what to publish.
	if err := w.exec(context.WithoutCancel(ctx), "COMMIT"); err != nil {
		return err
	}
	crashpoint.Reach(crashpoint.Committed)
	w.publish()
	return nil
}

func (w *Writer) saveDescription(ctx context.Context, id int) error {
	if err := w.exec(ctx, "DELETE FROM yoda_tables WHERE id = %d", id); err != nil || w.tables[id] == nil {
		return err
	}
	description, err := json.Marshal(w.tables[id])
	if err != nil {
		return err
	}
	return w.exec(ctx, "INSERT INTO yoda_tables VALUES (%d, %s)", id, duck.Quote(string(description)))
}

func (w *Writer) publish() {
	maps.Copy(w.counted, w.described)
	if len(w.counted)+len(w.derived) == 0 {
		return
	}
	w.mirror.publishing.Lock()
	defer w.mirror.publishing.Unlock()
	if w.conn.DB().Failure() != nil {
		return // The next database may have published its own already.
	}
	byID, lastTxn := maps.Clone(w.mirror.published.Load().byID), w.mirror.Numbers().Last
	for id := range w.counted {
		if t := w.tables[id]; t != nil {
			byID[id] = w.mirror.publishable(t, byID[id], lastTxn)
		} else {
			delete(byID, id)
		}
	}
	set := newTableSet(byID)
	if set.derived = w.mirror.published.Load().derived; len(w.derived) > 0 {
		derived := map[int][]derivedColumn{}
		maps.Copy(derived, set.derived)
		maps.Copy(derived, w.derived)
		maps.DeleteFunc(derived, func(_ int, columns []derivedColumn) bool { return len(columns) == 0 })
		set.derived = derived
	}
	w.mirror.published.Store(set)
	clear(w.described)
	clear(w.counted)
	clear(w.derived)
}

// script runs a table's statements in turn, until one fails.
type script struct {
	ctx    context.Context
	writer *Writer
	// table, if it is set, is unpacked before the first.
	table *Table
	err   error
}

func (w *Writer) script(ctx context.Context, t *Table) *script {
	w.counted[t.ID] = true
	return &script{ctx: ctx, writer: w, table: t}
}

// run returns how many rows a statement changed.
func (s *script) run(format string, args ...any) (rows int64) {
	if s.err == nil && s.table != nil {
		s.err = s.writer.unpack(s.ctx, s.table)
	}
	if s.err == nil {
		rows, s.err = s.writer.change(s.ctx, format, args...)
	}
	return rows
}
