package logical

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
	"github.com/yoda-proxy/yoda/temporal"
)

// errRenew asks for a new connection at once.
var errRenew = errors.New("the replication connection is being renewed")

// run is one connection's worth of capture. One goroutine reads the stream and, between its transactions,
// makes the mirror's tables follow the sightings of the source's catalog that the stream has reached.
type run struct {
	*Source
	ctx         context.Context
	cancel      context.CancelFunc
	feed        *cdc.Feed
	stream      *pglogical.Stream
	publication pgtypes.OID
	workers     sync.WaitGroup

	// xid is the current transaction's. opening is that transaction, until it has something for the feed.
	xid     uint32
	opening *cdc.Transaction
	// doubted is set while the feed lacks the proof's latest note.
	doubted bool
	// reached is the last sighting that the stream has got to, and awaited is the next.
	reached, awaited *postgres.Sighting
	// followed is the survey that the tables were last compared with. It is nil if they need that again.
	followed  *postgres.Survey
	reviewDue time.Time
	// reshaped has, by table, the last transaction whose events changed its definition.
	reshaped map[pgtypes.OID]uint32
	// recast has, by table, the last transaction that rewrote it.
	recast map[pgtypes.OID]uint32

	bindings map[uint32]*binding
	// generating has changes that wait for their generated columns. lookups counts this transaction's reads of the mirror.
	generating *binding
	lookups    int

	copying map[pgtypes.OID]bool
	// stale tables wait for the next connection, which must start at renewAt or later.
	stale   map[pgtypes.OID]bool
	renewAt uint64
	// queued are the tables that may need a copy, by the last review. reading counts the copies that use the source.
	queued  []*pglogical.Plan
	reading atomic.Int64
	lookout *pglogical.Lookout
	copied  chan copyOutcome
}

// start opens a stream that continues the mirror, or else one from which all tables are copied again.
func (s *Source) start(ctx context.Context, feed *cdc.Feed) (_ *run, err error) {
	if err := s.checkServer(ctx); err != nil {
		return nil, err
	}
	stream, err := pglogical.Connect(ctx, s.options)
	if err != nil {
		return nil, err
	}
	r := &run{
		Source: s, feed: feed, stream: stream, reshaped: map[pgtypes.OID]uint32{}, bindings: map[uint32]*binding{},
		recast: map[pgtypes.OID]uint32{}, copying: map[pgtypes.OID]bool{}, stale: map[pgtypes.OID]bool{},
		lookout: pglogical.NewLookout(s.options.Source, s.session),
		copied:  make(chan copyOutcome, maxCopies),
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if err := r.open(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *run) open() error {
	r.publisher.Enable()
	seen, err := r.watcher.Refresh(r.ctx)
	if err != nil {
		return err
	}
	publication, err := r.publisher.Publication(seen.Survey)
	if err != nil {
		return err
	}
	r.publication = publication.OID
	from := r.feed.Position()
	checkpoint := pglogical.ParseCheckpoint(from.Offset, from.Detail)
	checkpoint.Impassable = r.obstacle.failures >= decodeAttempts
	broken, err := r.stream.Start(r.ctx, publication, checkpoint)
	if err != nil {
		return err
	}
	r.feed.SetGate(func() error { return r.stream.AwaitVisible(r.ctx, r.gate, r.feed.Stall) })
	if broken != "" || r.journal.Load() == nil {
		r.inspector.reset()
		r.journal.Store(r.feed.OpenJournal(r.stream.Server.Snapshot))
	}
	if broken != "" {
		if from.Offset != 0 {
			r.options.Logger.Warn("changes may have been missed, so all tables are copied again and their history has a gap", "reason", broken)
		}
		return r.restart(seen, broken)
	}
	for _, t := range r.feed.Tables() {
		if t.State == olap.Ready {
			r.historyOf(t.Relation.OID).published(pglogical.ParseShape(t.Shape).Routes(), pglogical.NoWriters())
		}
	}
	return nil
}

// restart is given a sighting from before the new slot was made.
func (r *run) restart(seen *postgres.Sighting, reason string) error {
	clear(r.history)
	r.obstacle = obstacle{}
	for _, t := range r.feed.Tables() {
		// The stream has told of all DDL as far as it was complete, if it told of any.
		oid, after := t.Relation.OID, r.feed.Complete()
		if _, doubted := r.proof.first(oid); doubted || r.proof.trigger == "" {
			after = r.proof.since(oid, r.proof.trigger != "")
		}
		if err := r.feed.AddGap(oid, temporal.Gap{After: after, Until: temporal.Forever}); err != nil {
			return err
		}
	}
	r.proof = parseProof("", temporal.At(seen.Moment.Began))
	r.feed.SetNote(r.proof.note())
	var defs []olap.Definition
	for _, plan := range r.publisher.Plans(seen.Survey) {
		defs = append(defs, plan.Definition)
		if plan.Reason == "" {
			r.historyOf(plan.Relation.OID).published(plan.Routes(), pglogical.NoWriters())
		}
	}
	return errors.Join(r.feed.Begin(cdc.Transaction{Time: seen.Moment.Time}), r.feed.Restart(defs, reason), r.feed.Commit(r.position()))
}

func (r *run) close() {
	r.staleSince.CompareAndSwap(nil, new(time.Now().Add(-r.stream.Silence())))
	r.live.Store(nil)
	r.cancel()
	r.workers.Wait()
	r.lookout.Close()
	r.stream.Close()
}

func (r *run) position() cdc.Position {
	at := r.stream.Checkpoint()
	return cdc.Position{Offset: at.LSN, Detail: at.Proof()}
}

// follow delivers the stream until something fails.
func (r *run) follow() error {
	r.options.Logger.Info("following the source", "source", r.options.Source.String(), "slot", r.options.Name)
	r.workers.Go(r.acknowledge)
	for {
		message, err := r.stream.Next(r.ctx)
		if err != nil {
			r.obstacle.meet(r.stream.Checkpoint().Proof(), err)
			return err
		}
		r.live.CompareAndSwap(nil, r.stream)
		if err := r.deliver(message); err != nil {
			return err
		}
	}
}

// decodeAttempts is how often the source may fail at one transaction before the slot is given up for a new one.
const decodeAttempts = 3

// obstacle is a transaction that the source fails to decode, such as one from while the publication had another name.
type obstacle struct {
	// after is the proof of the checkpoint before it.
	after    string
	failures int
}

func (o *obstacle) meet(after string, err error) {
	if postgres.IsPassing(err) {
		return
	}
	if o.after != after {
		*o = obstacle{after: after}
	}
	o.failures++
}

func (r *run) acknowledge() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case position := <-r.feed.DurablePositions():
			r.stream.Acknowledge(position.Offset)
		}
	}
}

// lookAround does, between transactions, what does not come from the stream.
func (r *run) lookAround() error {
	if err := r.collectCopies(); err != nil {
		return err
	}
	if r.renewAt != 0 && len(r.copying) == 0 && r.stream.Checkpoint().LSN >= r.renewAt {
		return r.renew()
	}
	if r.inspector.demanded.Swap(false) {
		r.followed = nil
	}
	fresh := r.reachSighting()
	if r.reached == nil || !fresh && r.followed != nil {
		return r.startCopies()
	}
	seen := r.reached
	if seen.Moment.Started != r.stream.Server.Started {
		return errors.New("the source's address now leads to another server")
	}
	if publication, err := r.publisher.Publication(seen.Survey); err != nil || publication.OID != r.publication {
		return errors.New("the publication was dropped")
	}
	if err := r.feed.Advance(r.position(), seen.Moment.Time); err != nil {
		return err
	}
	if insist := r.insist.Swap(false); insist || r.unwatched || r.followed != seen.Survey || time.Now().After(r.reviewDue) {
		if whole, err := r.review(seen, insist); err != nil || !whole {
			return err
		}
	} else if err := r.startCopies(); err != nil {
		return err
	}
	r.proof.settle(seen.Moment, r.publisher.Trigger(seen.Survey))
	r.proved, r.unwatched = seen.Survey, seen.Moment.Time.Before(r.vanishedBy)
	r.feed.SetNote(r.proof.note())
	r.staleSince.Store(nil)
	r.feed.Announce(func() { r.settled = seen.Serial })
	return nil
}

// renew ends the run once the slot can be moved past all that was delivered.
func (r *run) renew() error {
	if err := r.feed.Flush(); err != nil || r.stream.Acknowledged() < r.renewAt {
		return err
	}
	return errRenew
}

// reachSighting moves on to the latest sighting that the stream has got to. An earlier one stays awaited,
// so that a stream that is always a little behind still gets to some.
func (r *run) reachSighting() (moved bool) {
	latest, at := r.watcher.Latest(), r.stream.Checkpoint().LSN
	switch {
	case latest == r.reached:
		return false
	case latest.Moment.LSN <= at || latest.Moment.Started != r.stream.Server.Started:
		r.reached, r.awaited = latest, nil
	case r.awaited != nil && r.awaited.Moment.LSN <= at:
		r.reached, r.awaited = r.awaited, nil
	default:
		if r.awaited == nil {
			r.awaited = latest
		}
		if latest.Survey != r.followed {
			r.stream.Reach(latest.Moment.LSN)
		}
		return false
	}
	if r.reached.Moment.Started == r.stream.Server.Started {
		r.stream.Saw(r.reached.Moment)
		r.journal.Load().Saw(r.reached.Moment.Snapshot)
	}
	return true
}
