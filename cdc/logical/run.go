package logical

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/jackc/pglogrepl"
	"golang.org/x/sync/semaphore"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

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

	// xid is the current transaction's. unseen are those delivered that the last sighting did not see.
	xid    uint32
	unseen []uint32
	// reached is the last sighting that the stream has got to, and awaited is the next.
	reached, awaited *postgres.Sighting
	// followed is the survey that the tables were last compared with, at reviewed. It is nil if they need that again.
	followed *postgres.Survey
	reviewed time.Time
	// reshaped has, by table, the last transaction whose events changed its definition.
	reshaped map[pgtypes.OID]uint32

	bindings map[uint32]*binding
	// generating has changes that wait for their generated columns. lookups counts this transaction's reads of the mirror.
	generating *binding
	lookups    int

	// repairs are the tables that the current review found to need a copy although they have missed no change.
	repairs, copying map[pgtypes.OID]bool
	turns            *semaphore.Weighted
	lookout          *pglogical.Lookout
	copied           chan copyOutcome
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
		repairs: map[pgtypes.OID]bool{}, copying: map[pgtypes.OID]bool{},
		lookout: pglogical.NewLookout(s.options.Source, s.session),
		turns:   semaphore.NewWeighted(maxCopies), copied: make(chan copyOutcome, maxCopies),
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
	broken, err := r.stream.Start(r.ctx, publication, pglogical.ParseCheckpoint(from.Offset, from.Detail))
	if err != nil {
		return err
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
	r.live.Store(nil)
	r.cancel()
	r.workers.Wait()
	r.lookout.Wait()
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
		if err == nil {
			r.live.CompareAndSwap(nil, r.stream)
			err = r.deliver(message)
		}
		if err != nil {
			return err
		}
	}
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

func (r *run) deliver(message pglogrepl.Message) error {
	if event, relation, isRow := pglogical.EventOf(message); isRow {
		return r.deliverRow(relation, event)
	}
	var err error
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		r.xid, r.lookups, r.unseen = m.Xid, 0, append(r.unseen, m.Xid)
		return r.feed.Begin(cdc.Transaction{Time: m.CommitTime, Offset: uint64(m.FinalLSN), ID: uint64(m.Xid)})
	case *pglogrepl.TruncateMessage:
		return r.deliverTruncation(m.RelationIDs)
	case *pglogrepl.CommitMessage:
		if err = r.generate(); err == nil {
			err = r.feed.Commit(r.position())
		}
	case nil:
		err = r.feed.Advance(r.position(), time.Time{})
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return r.lookAround()
}

// lookAround does, between transactions, what does not come from the stream.
func (r *run) lookAround() error {
	if err := r.collectCopies(); err != nil {
		return err
	}
	fresh := r.reachSighting()
	if r.reached == nil || !fresh && r.followed != nil {
		return nil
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
	if insist := r.insist.Swap(false); insist || r.followed != seen.Survey || time.Since(r.reviewed) >= reviewInterval {
		if whole, err := r.review(seen, insist); err != nil || !whole {
			return err
		}
	}
	r.feed.Announce(func() { r.settled = seen.Serial })
	return nil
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
	r.unseen = slices.DeleteFunc(r.unseen, r.reached.Moment.Includes)
	return true
}
