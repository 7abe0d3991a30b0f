package poll

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

const second = temporal.Instant(time.Second / time.Microsecond)

// pass is one cycle's reading of one table.
type pass struct {
	reader
	table        *table
	cycle        *cycle
	keyPositions temporal.Key
	// now is the cycle's time, and seen is the table's as far as the pass has come.
	now  temporal.Instant
	seen cursors
	// undatedRows counts those whose updated_at is NULL or no time.
	undatedRows int
}

// readNew reads only what is past everything seen.
func (p *pass) readNew(ctx context.Context) error { return p.readAfter(ctx, p.seen, "") }

func (p *pass) readAfter(ctx context.Context, after cursors, unseen string) error {
	if err := p.deliver(p.since(ctx, p.updated, after.Updated, "", unseen)); err != nil || p.deleted == nil || !p.db.isCursor(p.deleted) {
		return err
	}
	return p.deliver(p.since(ctx, p.deleted, after.Deleted, p.isDeletedSQL(), ""))
}

// readCarefully also reads what may have been committed late, or changed where no cursor shows it.
func (p *pass) readCarefully(ctx context.Context, window time.Duration) error {
	t, back := p.table, temporal.Instant(window.Microseconds()+1)
	counted, agrees, err := p.recount(ctx)
	if err != nil {
		return err
	}
	if agrees {
		after := cursors{t.owed.Updated - back, t.owed.Deleted - back}
		// The census vouches only for rows up to its latest, which a restored row may have left behind the cursor.
		if latest, readable := p.instant(p.deleted, t.census.Latest); readable {
			after.Deleted = min(after.Deleted, latest)
		} else {
			after.Deleted = earliest
		}
		t.recent.age()
		if err = p.readAfter(ctx, after, t.unseen); err == nil && !p.updated.NotNull {
			err = p.deliver(p.undated(ctx))
		}
		// The census did not count a row that was deleted and restored since the one before.
		agrees = !t.recent.sweep(after.Deleted)
	}
	if err == nil && !agrees {
		err = p.readAll(ctx, p.deliver)
	}
	if err == nil {
		t.census = counted
	}
	return err
}

func (p *pass) recount(ctx context.Context) (now census, agrees bool, err error) {
	if p.deleted == nil {
		return census{}, true, nil
	}
	return p.takeCensus(ctx, p.table.census)
}

// readAll gives the whole table to deliver or replace.
func (p *pass) readAll(ctx context.Context, take func(rowsOrError) error) error {
	if err := p.checkKey(ctx); err != nil {
		return err
	}
	// A row that changes behind the read is not met again, so nothing counts as seen that came after its start.
	values, err := p.span(ctx, p.updated, "")
	if err != nil {
		return err
	}
	before := p.seen
	p.undatedRows = 0
	if err := take(p.all(ctx)); err != nil {
		return err
	}
	if limit, readable := p.instant(p.updated, values.high); readable {
		p.seen.Updated = max(before.Updated, min(p.seen.Updated, limit))
	}
	p.seen.Deleted = before.Deleted
	return nil
}

// deliver gives the mirror the rows that it may not have.
func (p *pass) deliver(rows rowsOrError) error {
	for r, err := range rows {
		if err != nil {
			return err
		}
		live, tombstone := p.interpret(r)
		if !p.table.recent.add(r.values, p.keyPositions, tombstone.At) {
			continue
		}
		if !r.isDeleted() {
			err = p.cycle.observe(p.OID, live)
		} else if err = p.deliverLastLife(live, tombstone); err == nil {
			err = p.cycle.observe(p.OID, tombstone)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deliverLastLife gives a deleted row the version that it had from its last update until then, in case no cycle saw it.
// Two times less than a second apart are taken for those of one change.
func (p *pass) deliverLastLife(live, tombstone temporal.Observation) error {
	if tombstone.At-live.At < second {
		return nil
	}
	live.Row, live.Inferred = slices.Clone(live.Row), true
	if at := p.mirrored.Relation.IndexOfNum(p.deleted.Num); at >= 0 {
		if p.deleted.NotNull {
			return nil
		}
		live.Row[at] = pgtypes.Null
	}
	return p.cycle.observe(p.OID, live)
}

// replace makes the mirror's rows equal to the live ones among these, which are all of the table's.
func (p *pass) replace(rows rowsOrError) error {
	next, stop := iter.Pull2(rows)
	defer stop()
	clear(p.table.recent.rows)
	return p.cycle.diff(p.OID, func() (temporal.Observation, error) {
		r, err, more := next()
		for more && err == nil && r.isDeleted() {
			r, err, more = next()
		}
		if err != nil || !more {
			return temporal.Observation{}, err
		}
		live, _ := p.interpret(r)
		return live, nil
	})
}

// interpret dates a row, and moves the cursors over it. Unless the row is deleted, its tombstone is at the Beginning.
func (p *pass) interpret(r row) (live, tombstone temporal.Observation) {
	live = temporal.Observation{Op: temporal.Update, Row: r.values}
	tombstone = temporal.Observation{Op: temporal.Delete, Row: r.values, At: temporal.Beginning}
	updated, isUpdated := p.instant(p.updated, r.updated)
	created, isCreated := updated, isUpdated
	if r.created != r.updated {
		created, isCreated = p.instant(p.created, r.created)
	}
	switch {
	case isUpdated:
		live.At, p.seen.Updated = updated, p.advanced(p.seen.Updated, updated)
	case isCreated:
		live.At = created
	default:
		live.At = p.now
	}
	if !isUpdated {
		p.undatedRows++
	}
	if live.MayExist = !isCreated || !isUpdated; live.MayExist || created == updated {
		live.Op = temporal.Insert
	}
	if !r.isDeleted() {
		return live, tombstone
	}
	// A flag, such as true or 1, says only that the row is gone.
	if deleted, isTime := p.instant(p.deleted, r.deleted); isTime && r.deleted.text() != "1" {
		tombstone.At, p.seen.Deleted = deleted, p.advanced(p.seen.Deleted, deleted)
	} else {
		tombstone.At = live.At
	}
	return live, tombstone
}

// advanced ignores a time in the future, or one wrong clock would hide every row until then.
func (p *pass) advanced(seen, at temporal.Instant) temporal.Instant {
	if at > p.now {
		return seen
	}
	return max(seen, at)
}
