package poll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// cycle is one round over all tables. What it reads reaches the mirror as one transaction.
type cycle struct {
	*run
	moment
	// thorough cycles are waited for, and put nothing off.
	thorough     bool
	begun        bool
	checksAreDue bool
	checks       []check
	checkTime    time.Duration
	// overtaken is set if a table was altered while it was read.
	overtaken bool
	// feedErr is set once the feed has failed, and skipped if a lock kept a table from being read.
	feedErr, skipped error
	// neverFit names the listed tables that the mirror has never had.
	neverFit error
}

func (c *cycle) fromFeed(err error) error {
	if err != nil {
		c.feedErr = err
	}
	return err
}

// begin starts the transaction. A cycle that finds nothing has none, and so costs the mirror nothing.
func (c *cycle) begin() error {
	if c.begun {
		return nil
	}
	c.begun = true
	return c.fromFeed(c.feed.Begin(cdc.Transaction{Time: c.Time}))
}

func (c *cycle) observe(oid pgtypes.OID, o temporal.Observation) error {
	if err := c.begin(); err != nil {
		return err
	}
	return c.fromFeed(c.feed.Observe(oid, o))
}

func (c *cycle) diff(oid pgtypes.OID, next func() (temporal.Observation, error)) error {
	if err := c.begin(); err != nil {
		return err
	}
	return c.fromFeed(c.feed.Diff(oid, next))
}

// commit returns once the mirror has made the cycle durable.
func (c *cycle) commit() error {
	if c.begun {
		c.begun = false
		c.mirror.Offset++
		if err := c.feed.Commit(c.position()); err != nil {
			return err
		}
	}
	return c.feed.Flush()
}

// pollAll reads the tables, and moves their watermarks once the mirror has the rows.
func (c *cycle) pollAll(ctx context.Context) error {
	for _, t := range c.tables {
		if t.layout == nil || !c.thorough && time.Now().Before(t.retryAt) {
			continue
		}
		err := c.redeclare(t)
		if err == nil {
			err = c.poll(ctx, t)
		}
		if err == nil && c.thorough {
			err = c.audit(ctx, t)
		}
		if err := c.contain(ctx, t, err); err != nil {
			return err
		}
	}
	if err := c.commit(); err != nil {
		return err
	}
	if err := c.finishChecks(ctx); err != nil {
		return err
	}
	for _, t := range c.tables {
		if now := t.mark(); now != t.saved {
			if err := c.source.marks.Save(t.listed.Name, c.mirror, now); err != nil {
				return fmt.Errorf("saving a watermark: %w", err)
			}
			t.saved = now
		}
	}
	return nil
}

// contain keeps a table's failure from the others if it can. Otherwise it returns the error.
func (c *cycle) contain(ctx context.Context, t *table, err error) error {
	if err == nil {
		return nil
	}
	named := fmt.Errorf("polling table %q: %w", t.listed.Name, err)
	if errors.Is(err, errMistyped) {
		c.source.mistyped[t.listed.Name] = true
		return named
	}
	blamed := c.db.blame(err)
	if _, unfit := errors.AsType[unfitError](err); unfit {
		blamed = tableFault
	}
	switch {
	case c.feedErr != nil || ctx.Err() != nil || blamed == sourceFault:
		return named
	case blamed == tableFault && c.raced(ctx, t):
		c.overtaken = true
		return nil
	case blamed == lockFault:
		c.skipped = pgerr.New(codes.LockNotAvailable, "table %q could not be polled this time: %v", t.listed.Name, err)
		return nil
	}
	t.shape, t.failure, t.retryAt = "", err.Error(), time.Now().Add(retryPause)
	return c.feed.Fail(t.layout.OID, t.failure)
}

// raced reports whether a table's definition has changed since the cycle began.
func (c *cycle) raced(ctx context.Context, t *table) bool {
	if _, err := c.db.look(ctx); err != nil {
		return false
	}
	now, err := c.db.describe(ctx, t.listed.Name, c.knowledge(t, c.feed.Tables()))
	return err == nil && now != t.layout.description
}
