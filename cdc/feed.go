package cdc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/internal/base/crashpoint"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// When nobody waits, commits are spaced so that merging takes about a tenth of the time.
const (
	minDelay    = 200 * time.Millisecond
	maxDelay    = 3 * time.Second
	delayFactor = 10
)

// Transaction describes one of the source's transactions.
type Transaction struct {
	// Time is when it committed. It is moved forward if it is not later than the one before.
	Time time.Time
	// Undated says that it committed at an unknown time up to Time. Until then, the tables that it changes have a gap.
	Undated bool
	// Offset is where it commits, and ID is the source's own. They serve only to compare it with a Snapshot.
	Offset, ID uint64
}

// Feed takes one run of a source: transactions, in commit order, each between Begin and Commit. Many of them are
// merged at once. One that outgrows memory is merged piece by piece, but queries see all of it or none.
//
// Its methods are safe for concurrent use, and may take seconds while they merge. They copy the rows that they are
// given. After an error, all of them fail, and the context of Run ends.
type Feed struct {
	stream *stream
	// ctx is for the mirror's statements. It outlives the run, so that what was delivered can be committed.
	ctx     context.Context
	abort   context.CancelCauseFunc
	durable chan Position
	timer   *time.Timer

	mu     sync.Mutex
	err    error
	writer *olap.Writer
	tables map[pgtypes.OID]*table
	// progress is as of the last whole transaction, except for its Clock. It is unproven until the first of them.
	progress olap.Progress
	proven   bool
	current  *Transaction
	// undated is the gap of the last Undated transaction.
	undated temporal.Gap
	gate    func() error
	journal *Journal
	// touched are the tables with changes in memory, which take bytes. deferred have arrivals to settle at Commit.
	touched, deferred []*table
	bytes             int
	// loaded are the copies that wait to be installed.
	copies, loaded []*Copy

	// dirty is set while there is something that queries do not see, and due once it should not wait longer.
	dirty, due, timing bool
	delay              time.Duration
	// afterCommit is run with the stream's lock held.
	afterCommit []func()
	committed   bool
}

func openFeed(ctx context.Context, s *stream, abort context.CancelCauseFunc, blamed *tableError) (*Feed, error) {
	writer, err := s.pipeline.mirror.Writer(ctx, s.name)
	if err != nil {
		return nil, err
	}
	f := &Feed{
		stream: s, ctx: context.WithoutCancel(ctx), abort: abort, durable: make(chan Position, 1), timer: time.NewTimer(maxDelay),
		writer: writer, tables: map[pgtypes.OID]*table{}, progress: writer.Progress(), delay: minDelay,
	}
	f.timer.Stop()
	if _, exact := s.source.(interface{ InsertsOnlyNewKeys() }); exact {
		writer.TrustInserts()
	}
	for _, t := range writer.Tables() {
		if t.State == olap.Dropped {
			continue
		}
		f.tables[t.Relation.OID] = &table{Table: t}
		if blamed != nil && blamed.id == t.ID {
			f.suspend(f.tables[t.Relation.OID], olap.Unmirrored, blamed.Error())
		}
	}
	return f, nil
}

// Position is where the source must continue: after the last transaction that this feed, or the mirror, has.
func (f *Feed) Position() Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Position{Offset: f.progress.Offset, Detail: f.progress.Detail}
}

// DurablePositions delivers the latest position that the mirror has committed. Only then may the source forget what came before.
func (f *Feed) DurablePositions() <-chan Position { return f.durable }

// do runs one of the feed's methods.
func (f *Feed) do(step func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		if f.err = Guard(step); f.err != nil {
			f.abort(f.err)
		}
	}
	return f.err
}

// Guard turns a panic into an error, since a fault in the mirror must not take the application's connections down.
func Guard(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return step()
}

// within runs a method that is only allowed inside a transaction.
func (f *Feed) within(step func() error) error {
	return f.do(func() error {
		if f.current == nil {
			return errors.New("the source sent a change outside a transaction")
		}
		return step()
	})
}

// Begin starts a transaction.
func (f *Feed) Begin(tx Transaction) error {
	return f.do(func() error {
		if f.current != nil {
			return errors.New("the source began a transaction inside another")
		}
		f.current = &tx
		defer func() { f.writer.BeginTransaction(f.progress.Clock) }()
		if !tx.Undated {
			f.progress.Clock = max(temporal.At(tx.Time), f.progress.Clock+1)
			return nil
		}
		f.undated = temporal.Gap{After: max(f.progress.Clock, f.progress.Known), Until: temporal.At(tx.Time)}
		f.progress.Clock = f.undated.After + 1
		return nil
	})
}

// Sign says who made the current transaction. It may be called more than once.
func (f *Feed) Sign(author temporal.Author) error {
	return f.within(func() error {
		f.writer.Sign(author)
		return f.grow(len(author.Context))
	})
}

// Complete is the latest instant up to which all transactions before the current one are known to have been delivered.
func (f *Feed) Complete() temporal.Instant {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.complete()
}

func (f *Feed) complete() temporal.Instant {
	if f.current != nil {
		return f.progress.Clock - 1
	}
	return max(f.progress.Known, f.progress.Clock)
}

// Note returns what SetNote was last given, in this run or an earlier one.
func (f *Feed) Note() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress.Note
}

// SetNote keeps a text of the source's own with the next commit, without causing one.
func (f *Feed) SetNote(note string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress.Note = note
}

// SetGate makes each commit that would show changes wait for gate, and fail if that does. It must not call the feed, but for Stall.
func (f *Feed) SetGate(gate func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.gate = gate
}

// Stall fails those who wait for the source with a reason, until it delivers again.
func (f *Feed) Stall(err error) { f.stream.update(func() { f.stream.err, f.stream.down = err, true }) }

// Commit ends a transaction, after which the stream is at that position.
func (f *Feed) Commit(position Position) error {
	return f.within(func() error {
		if err := f.settleDeferred(); err != nil {
			return err
		}
		f.current = nil
		f.writer.EndTransaction()
		return f.reach(position, f.progress.Clock)
	})
}

// Advance moves the position between transactions, and is ignored inside one. A source calls it at least once when it
// starts, since nobody's wait ends before. If complete is not zero, every transaction up to that time has been delivered.
func (f *Feed) Advance(position Position, complete time.Time) error {
	return f.do(func() error {
		switch {
		case f.current != nil:
			return nil
		case complete.IsZero():
			return f.reach(position, temporal.Beginning)
		}
		return f.reach(position, temporal.At(complete))
	})
}

// Flush commits what has been delivered without waiting for more. Inside a transaction it does so at its end.
func (f *Feed) Flush() error {
	return f.do(func() error {
		f.due = true
		return f.proceed()
	})
}

func (f *Feed) reach(position Position, known temporal.Instant) error {
	moved := position != Position{Offset: f.progress.Offset, Detail: f.progress.Detail}
	f.progress.Offset, f.progress.Detail, f.progress.Known = position.Offset, position.Detail, max(f.progress.Known, known)
	if !f.dirty && (moved || !f.proven) {
		f.stream.show(position.Offset)
	}
	if !f.proven && !moved {
		// The source may have stopped before it heard of the last commit.
		f.acknowledge()
	}
	if f.proven = true; moved {
		f.startTimer()
	}
	return f.proceed()
}

// markDirty notes that queries are behind.
func (f *Feed) markDirty() {
	if f.dirty {
		return
	}
	f.dirty = true
	f.startTimer()
	if f.current != nil {
		f.stream.mu.Lock()
		f.stream.behind = f.current.Time
		f.stream.mu.Unlock()
	}
}

func (f *Feed) startTimer() {
	if !f.timing {
		f.timing = true
		f.timer.Reset(f.delay)
	}
}

// poke is called when someone starts to wait, or when the delay has passed.
func (f *Feed) poke(due bool) {
	// The source learns of a failure through its context.
	_ = f.do(func() error {
		f.due = f.due || due
		return f.proceed()
	})
}

// proceed does what had to wait for the end of a transaction.
func (f *Feed) proceed() error {
	if f.current != nil {
		return nil
	}
	defer func() {
		if len(f.loaded) > 0 {
			f.startTimer()
		}
	}()
	if err := f.installCopies(); err != nil {
		return err
	}
	if err := f.runErasures(); err != nil {
		return err
	}
	switch {
	case f.due, f.dirty && f.proven && f.stream.wanted[Merged].Load() <= f.progress.Offset:
		return f.commit()
	case f.dirty && f.proven && f.stream.wanted[Listed].Load() <= f.progress.Offset:
		return f.reveal()
	}
	return nil
}

// reveal lists what was delivered as pending, or commits it if it is more than changes of rows.
func (f *Feed) reveal() error {
	if f.gate != nil {
		if err := f.gate(); err != nil {
			return err
		}
	}
	polled := slices.ContainsFunc(f.touched, func(t *table) bool { return t.Dated })
	if polled || len(f.afterCommit) > 0 || !f.writer.Reveal(f.progress.Offset) {
		return f.commit()
	}
	f.stream.reveal(f.progress.Offset)
	return nil
}

// commit makes everything that was delivered durable and visible.
func (f *Feed) commit() error {
	if f.dirty && f.gate != nil {
		if err := f.gate(); err != nil {
			return err
		}
	}
	start := time.Now()
	if err := f.mergeAll(); err != nil {
		return err
	}
	if err := f.writer.Commit(f.ctx, f.progress); err != nil {
		return err
	}
	f.timer.Stop()
	f.committed = f.committed || f.dirty
	f.dirty, f.due, f.timing = false, false, false
	f.delay = min(max(delayFactor*time.Since(start), minDelay), maxDelay)
	f.stream.update(func() {
		for _, announce := range f.afterCommit {
			announce()
		}
	})
	if f.afterCommit = nil; !f.proven {
		return nil
	}
	f.stream.show(f.progress.Offset)
	f.acknowledge()
	crashpoint.Reach(crashpoint.Acknowledged)
	return nil
}

// acknowledge replaces any position that the source has not taken yet.
func (f *Feed) acknowledge() {
	if f.stream.pipeline.holds.Load() > 0 {
		return
	}
	select {
	case <-f.durable:
	default:
	}
	f.durable <- Position{Offset: f.progress.Offset, Detail: f.progress.Detail}
}

// close ends the run, and returns the feed's own failure if it had one.
func (f *Feed) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil && f.current == nil {
		f.err = f.commit()
	}
	f.timer.Stop()
	f.writer.Close()
	for _, t := range f.tables {
		f.cancelCopy(t)
	}
	failure := f.err
	f.err = errors.New("the feed is closed")
	return failure
}

// Logger is the pipeline's.
func (f *Feed) Logger() *slog.Logger { return f.stream.pipeline.Logger() }

// Report shows why a source that keeps trying by itself does not deliver, until it does.
func (f *Feed) Report(err error) { f.stream.update(func() { f.stream.err = err }) }

// Announce changes state of the source's own, and wakes those who wait for it in Pipeline.WaitUntil.
func (f *Feed) Announce(change func()) { f.stream.update(change) }
