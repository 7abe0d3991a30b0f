package logical

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/yoda-proxy/yoda/cdc"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

const (
	// Of the copies under way, only maxReading have connections to the source. The others wait to be installed.
	maxCopies, maxReading = 128, 3
	progressInterval      = 5 * time.Second
	// A copy waits this long for open transactions, and less when it has been put off before.
	copyPatience, recopyPatience = time.Second, 50 * time.Millisecond
	// A table that could not be copied is tried again after a pause that doubles between these.
	firstRecopy, maxRecopy = time.Second, 10 * time.Minute
)

// copyHistory is what earlier tries at copying a table have left.
type copyHistory struct {
	// writers are those from before the table was published through routes.
	routes  string
	writers *pglogical.Writers

	fingerprint string
	pause       time.Duration
	next        time.Time
	// putOff is set if the last try only met an open transaction.
	putOff bool
	// written is set if the table has changed since, which may have mended it.
	written bool
	rest    rest
}

func (s *Source) historyOf(oid pgtypes.OID) *copyHistory {
	if s.history[oid] == nil {
		s.history[oid] = &copyHistory{}
	}
	return s.history[oid]
}

// published keeps the writers that are already known for the same routes.
func (h *copyHistory) published(routes string, writers *pglogical.Writers) {
	if h.routes != routes {
		h.routes, h.writers = routes, writers
	}
}

func (h *copyHistory) mayRetry(fingerprint string, insist bool) bool {
	return h.fingerprint != fingerprint || time.Now().After(h.next) || insist && (h.putOff || h.written)
}

func (h *copyHistory) begin(fingerprint string) {
	if h.fingerprint != fingerprint || h.putOff {
		h.fingerprint, h.pause, h.putOff = fingerprint, 0, false
	}
	h.written = false
	h.pause = min(max(2*h.pause, firstRecopy), maxRecopy)
}

type copyOutcome struct {
	oid  pgtypes.OID
	err  error
	took time.Duration
}

// queueCopies lists the copies that the plans' tables need, and starts the first.
func (r *run) queueCopies(plans map[pgtypes.OID]*pglogical.Plan) error {
	r.queued = nil
	for _, t := range r.feed.Unsettled() {
		if plan := plans[t.Relation.OID]; plan != nil {
			r.queued = append(r.queued, plan)
		}
	}
	return r.startCopies()
}

func (r *run) startCopies() error {
	for len(r.queued) > 0 && r.reading.Load() < maxReading && len(r.copying) < maxCopies {
		plan := r.queued[0]
		r.queued = r.queued[1:]
		oid := plan.Relation.OID
		t, _ := r.feed.Table(oid)
		if !t.NeedsCopy && !t.NeedsAudit || r.copying[oid] || r.stale[oid] || r.isAhead(oid) {
			continue
		}
		if err := r.startCopy(plan, t); err != nil && !errors.Is(err, cdc.ErrCopyCancelled) {
			return err
		}
	}
	return nil
}

func (r *run) startCopy(plan *pglogical.Plan, status cdc.TableStatus) error {
	oid, reason := plan.Relation.OID, status.Reason
	if status.NeedsAudit {
		reason = "it is being verified"
	}
	c, err := r.feed.BeginReading(status, reason)
	if err != nil {
		return err
	}
	r.copying[oid] = true
	history := r.historyOf(oid)
	history.published(plan.Routes(), &pglogical.Writers{})
	after := pglogical.Barriers{Writers: history.writers, Stream: r.stream, Delivered: r.stream.Unseen.List(), Patience: copyPatience}
	if plan.IsCopied() {
		after.Writers = pglogical.NoWriters()
	}
	if history.putOff {
		after.Patience = recopyPatience
	}
	history.begin(plan.Fingerprint)
	r.reading.Add(1)
	r.workers.Go(func() {
		start := time.Now()
		var took time.Duration
		read := sync.OnceFunc(func() {
			took = time.Since(start)
			r.reading.Add(-1)
			r.stream.Poke()
		})
		err := cdc.Guard(func() error { return r.load(c, plan, reason, after, read) })
		read()
		if errors.Is(err, pglogical.ErrChanged) {
			_, _ = r.watcher.Refresh(r.ctx) // The next try fails as this one did if the look does.
		}
		if c.IsAudit() {
			c.Abandon(err)
			err = nil // Whoever asked for the audit hears of it.
		}
		select {
		case r.copied <- copyOutcome{oid: oid, err: err, took: took}:
			r.stream.Poke()
		case <-r.ctx.Done():
		}
	})
	return nil
}

// load runs beside the stream's goroutine. It calls read once it has done with the source.
func (r *run) load(c *cdc.Copy, plan *pglogical.Plan, reason string, after pglogical.Barriers, read func()) error {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.Ended(), func() { cancel(context.Cause(c.Ended())) })()
	reading, err := pglogical.Read(ctx, r.lookout, plan, after, c.IsAudit())
	if err != nil {
		return errors.Join(err, context.Cause(c.Ended()))
	}
	r.stream.Reach(reading.LSN)
	if plan.IsCopied() {
		r.inspector.record(plan.Relation.OID, sample{moment: reading.Moment, digest: reading.Digest})
	}

	start, logger := time.Now(), r.options.Logger.With("schema", plan.Relation.Schema, "table", plan.Relation.Name)
	r.workers.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(progressInterval):
				logger.Info("copying a table", "rows", c.Rows(), "estimate", reading.Estimate, "reason", reason)
			}
		}
	})
	includes := func(tx cdc.Transaction) bool { return reading.Includes(uint32(tx.ID)) }
	snapshot := cdc.Snapshot{Time: reading.Time, Offset: reading.LSN, Includes: includes, Seen: reading.Snapshot, Digest: reading.Digest}
	await := c.Load(reading.Wanted, snapshot, reading.Parts...)
	read()
	if err := await(); err != nil {
		return err
	}
	logger.Info("copied a table", "rows", c.Rows(), "took", time.Since(start).Round(time.Millisecond), "reason", reason)
	return nil
}

// collectCopies deals with the copies that have ended.
func (r *run) collectCopies() error {
	for len(r.copied) > 0 {
		outcome := <-r.copied
		oid, failure := outcome.oid, outcome.err
		delete(r.copying, oid)
		if failure != nil || len(r.queued) == 0 && len(r.copying) < maxReading {
			r.followed = nil
		}
		history := r.historyOf(oid)
		history.next = time.Now().Add(history.pause)
		history.rest.begin(outcome.took)
		t, known := r.feed.Table(oid)
		var err error
		switch stale, isStale := errors.AsType[pglogical.StaleStream](failure); {
		case isStale && known && t.State == olap.Copying:
			r.stale[oid], r.renewAt = true, max(r.renewAt, uint64(stale))
			r.stream.Reach(r.renewAt)
			err = r.feed.Repair(oid, olap.Copying, t.Reason)
		case failure == nil || !known || t.State != olap.Copying || errors.Is(failure, cdc.ErrCopyCancelled):
		case errors.Is(failure, pglogical.ErrChanged), errors.Is(failure, pglogical.ErrInTheWay):
			err = r.feed.Repair(oid, olap.Copying, t.Reason)
		case errors.Is(failure, pglogical.ErrBusy):
			history.putOff = true
			err = r.feed.Repair(oid, olap.Unmirrored, failure.Error())
		default:
			err = r.feed.Fail(oid, "its copy failed: "+failure.Error())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
