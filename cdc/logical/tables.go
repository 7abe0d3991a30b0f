package logical

import (
	"errors"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/temporal"

	"github.com/yoda-proxy/yoda/cdc/logical/pglogical"
	"github.com/yoda-proxy/yoda/internal/engine/postgres"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/olap"
)

// The tables are looked over at an interval although the source's catalog has not changed. That of a wide catalog is longer,
// by reviewRest times the work.
const (
	reviewInterval, maxReviewInterval = time.Second, 10 * time.Second
	reviewRest                        = 100
)

// review makes the mirror's tables those of a sighting, in one transaction, and starts the copies that they need.
// It is not whole if the stream has already shown a later definition of some table.
func (r *run) review(seen *postgres.Sighting, insist bool) (whole bool, err error) {
	start := time.Now()
	for oid, xid := range r.reshaped {
		if seen.Moment.Includes(xid) {
			delete(r.reshaped, oid)
		}
	}
	plans := map[pgtypes.OID]*pglogical.Plan{}
	for _, plan := range r.publisher.Plans(seen.Survey) {
		plans[plan.Relation.OID] = plan
	}
	err = r.feed.Begin(cdc.Transaction{Time: seen.Moment.Time})
	// Names are given up first, so that the tables that take them can continue their history.
	for _, t := range r.feed.Tables() {
		oid := t.Relation.OID
		if now := seen.Survey.Relations[oid]; now != nil && !t.SameName(olap.Definition{Relation: now.Relation}) || now == nil && r.isAhead(oid) {
			err = errors.Join(err, r.feed.Leave(oid, r.proof.since(oid, r.watches(oid, seen.Survey))))
		}
		if plans[oid] == nil && !r.isAhead(oid) {
			err = errors.Join(err, r.distrust(oid, seen.Survey), r.release(oid, seen.Survey.Relations[oid]))
		}
	}
	for _, plan := range r.publisher.Plans(seen.Survey) {
		if err == nil && !r.isAhead(plan.Relation.OID) {
			err = r.followPlan(plan, seen, insist)
		}
	}
	took := time.Since(start)
	if err == nil {
		err = r.feed.Commit(r.position())
	}
	if err == nil {
		err = r.queueCopies(plans)
	}
	if err != nil {
		return false, err
	}
	clear(r.bindings)
	changed := r.followed != seen.Survey
	r.followed, r.reviewDue = seen.Survey, time.Now().Add(max(reviewInterval, min(reviewRest*took, maxReviewInterval)))
	if len(r.reshaped) > 0 {
		r.reviewDue = time.Time{}
		r.watcher.Nudge()
	}
	if changed || insist || r.unwatched { // A new gap must show before anyone is told that the look has been followed.
		err = r.feed.Flush()
	}
	return len(r.reshaped) == 0, err
}

func (r *run) isAhead(oid pgtypes.OID) bool {
	_, ahead := r.reshaped[oid]
	return ahead
}

// release stops following a table that has no plan. What the source still has of it is now, or nil.
func (r *run) release(oid pgtypes.OID, now *postgres.Relation) error {
	if now == nil {
		if !r.copying[oid] {
			delete(r.history, oid)
		}
		r.inspector.forget(oid)
		return r.feed.Drop(oid)
	}
	if now.Parent != 0 {
		return r.feed.Fail(oid, "it became a partition, and is mirrored as part of its table")
	}
	return r.feed.Fail(oid, "the configuration does not select it")
}

func (r *run) followPlan(plan *pglogical.Plan, seen *postgres.Sighting, insist bool) error {
	oid := plan.Relation.OID
	held, known := r.feed.Table(oid)
	why := ""
	switch {
	case plan.Reason != "":
		return errors.Join(r.distrust(oid, seen.Survey), r.feed.Declare(plan.Definition), r.feed.Fail(oid, plan.Reason))
	case plan.IsCopied():
		return r.followCopied(plan, seen, insist)
	case !known || held.NeedsCopy:
	case held.IsCopied():
		why = "its changes can be followed now"
	case held.State != olap.Unmirrored:
		why = plan.WhyCopy(held.Shape, pglogical.Witness{Watched: r.watches(oid, seen.Survey), Doubted: r.proof.isDoubted})
	case !r.historyOf(oid).mayRetry(plan.Fingerprint, insist):
	case held.Fingerprint == plan.Fingerprint:
		why = held.Reason // It is then logged only once, however often the copy is tried.
	default:
		why = "it can be mirrored now"
	}
	var err error
	switch {
	case why != "":
		err = errors.Join(r.distrust(oid, seen.Survey), r.feed.Repair(oid, olap.Copying, why))
	case held.State != olap.Ready:
		err = r.distrust(oid, seen.Survey)
	case r.mayHaveHosted(plan, seen.Survey):
		err = r.feed.AddGap(oid, temporal.Gap{After: r.proof.since(oid, false), Until: temporal.At(seen.Moment.Time)})
	}
	if !known {
		return errors.Join(err, r.feed.Declare(plan.Definition))
	}
	def := plan.Succeeding(held.Shape)
	return errors.Join(err, r.declare(def, plan.Fills(held.Relation), r.proof.since(oid, r.watches(oid, seen.Survey))))
}

// declare also gives new columns their values in the rows that are older than they are. They did not exist up to an instant.
func (r *run) declare(def olap.Definition, fills pglogical.Fills, after temporal.Instant) error {
	if len(fills) == 0 {
		return r.feed.Declare(def)
	}
	// A new name may bring another table's history, whose column of that name must keep its values.
	held, _ := r.feed.Table(def.Relation.OID)
	unrenamed := def
	unrenamed.Relation = def.Relation.Clone()
	unrenamed.Relation.Schema, unrenamed.Relation.Name = held.Relation.Schema, held.Relation.Name
	err := r.feed.Declare(unrenamed)
	for num, value := range fills {
		err = errors.Join(err, r.feed.Fill(def.Relation.OID, num, value, after))
	}
	return errors.Join(err, r.feed.Declare(def))
}
