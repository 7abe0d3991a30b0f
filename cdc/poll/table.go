package poll

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/temporal"
)

const (
	// restFactor keeps careful reads to a tenth of the time, where a window holds so many rows that they are slow.
	restFactor = 9
	// retryPause is how long a table that failed is left alone.
	retryPause = 5 * time.Second
)

// table is one listed table during one run.
type table struct {
	listed Table
	// layout is nil while the table cannot be polled, for the reason in unfit. declared is the one that the mirror has.
	layout, declared *layout
	unfit            error

	progress
	recent recent
	// shape is the one that the mirror's rows were read in, or empty if they must all be read again.
	shape string
	// replaceable is set until a table has been read of which the mirror has no rows, or has them under another key.
	replaceable bool
	saved       mark

	// polledAt and diffedAt are the source's versions at the last careful read and the last full diff.
	polledAt, diffedAt string
	// unseen, if not empty, leaves out rows that the last careful read could see, so a crowded window is cheap.
	unseen             string
	untilDiff          int
	restUntil, retryAt time.Time
	failure, remark    string
}

func (t *table) mark() mark { return mark{Shape: t.shape, Floor: t.floor(), Census: t.census} }

// poll brings a table up to date, as far as this cycle should.
func (c *cycle) poll(ctx context.Context, t *table) error {
	options := c.source.options
	if t.shape != t.layout.shape {
		t.progress, t.recent, t.shape = progressFrom(unread, census{}), newRecent(), ""
	}
	t.track(c.Open)
	t.untilDiff--
	p := &pass{
		reader: reader{t.layout, c.db, options.PageSize}, table: t, cycle: c,
		keyPositions: t.layout.mirrored.KeyPositions(), now: temporal.At(c.Time), seen: t.seen,
	}
	changedSince := func(version string) bool { return version != c.Version || t.layout.computed }
	began := time.Now()
	var err error
	switch {
	case t.shape == "":
		err = c.readAfresh(ctx, p)
	case c.source.diffCycles() > 0 && t.untilDiff <= 0 && changedSince(t.diffedAt):
		err = c.readWhole(ctx, p, true)
		began = time.Now() // Its frequency is the user's choice.
	case c.checkIsDue(t):
		err = c.readAndCount(ctx, p)
	case !changedSince(t.polledAt) && t.owed == t.seen:
		return nil
	case !c.thorough && began.Before(t.restUntil):
		if err = p.readNew(ctx); err == nil {
			t.seen = p.seen
		}
		return err
	default:
		err = p.readCarefully(ctx, options.Window)
	}
	if err != nil {
		return err
	}
	t.seen, t.owed, t.polledAt = p.seen, p.seen, c.Version
	if t.unseen = ""; p.versioned {
		t.unseen = c.Unseen
	}
	t.restUntil = time.Now().Add(restFactor * time.Since(began))
	return c.remarkOn(t, p.undatedRows > 0)
}

// audit gives the mirror every row to compare with its own, if it has been asked to verify them.
func (c *cycle) audit(ctx context.Context, t *table) error {
	if status := mirrored(c.feed.Tables(), t); status == nil || !status.NeedsAudit {
		return nil
	}
	p := &pass{reader: reader{t.layout, c.db, c.source.options.PageSize}, table: t, cycle: c, now: temporal.At(c.Time)}
	next, stop := iter.Pull2(p.all(ctx))
	defer stop()
	if err := c.begin(); err != nil {
		return err
	}
	return c.fromFeed(c.feed.Audit(p.OID, func() (temporal.Observation, error) {
		for {
			r, err, more := next()
			if err != nil || !more {
				return temporal.Observation{}, err
			}
			if live, _ := p.interpret(r); !r.isDeleted() {
				return live, nil
			}
		}
	}))
}

// readAfresh reads a table that has no watermark. Rows that the source lacks stay, unless hard deletes are looked for.
func (c *cycle) readAfresh(ctx context.Context, p *pass) (err error) {
	t := p.table
	if t.census, _, err = p.recount(ctx); err != nil {
		return err
	}
	if err := c.readWhole(ctx, p, t.replaceable || c.source.diffCycles() > 0 || c.source.options.Deletes.Checked); err != nil {
		return err
	}
	if err := c.begin(); err != nil {
		return err
	}
	t.shape, t.replaceable, t.failure, t.remark = p.shape, false, "", ""
	return c.fromFeed(c.feed.Polled(p.OID))
}

// readWhole reads every row. An error while replacing them ends the run, so the next one first tries without.
func (c *cycle) readWhole(ctx context.Context, p *pass, replace bool) error {
	t, suspects := p.table, c.source.suspects
	if suspects[t.listed.Name] || !replace {
		if err := p.readAll(ctx, p.deliver); err != nil || !replace {
			return err
		}
	}
	suspects[t.listed.Name] = true
	if err := p.readAll(ctx, p.replace); err != nil {
		return err
	}
	delete(suspects, t.listed.Name)
	t.untilDiff, t.diffedAt = c.source.diffCycles(), c.Version
	if p.deleted == nil {
		return nil
	}
	return p.deliver(p.allDeleted(ctx))
}

// remarkOn puts a table's warnings in the log and in yoda.tables, when they change.
func (c *cycle) remarkOn(t *table, hasUndated bool) error {
	warnings := t.layout.warnings
	if hasUndated {
		warnings = append(slices.Clone(warnings), fmt.Sprintf(
			"%q is NULL or not a time in some rows, so their versions are dated by their creation or by the poll", t.layout.updated.Name))
	}
	remark := strings.Join(warnings, "; ")
	for _, warning := range warnings {
		if !strings.Contains(t.remark, warning) {
			c.source.options.Logger.Warn("a polled table needs attention", "table", t.listed.Name, "because", warning)
		}
	}
	t.remark = remark
	return c.fromFeed(c.feed.Remark(t.layout.OID, remark))
}
