package poll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yoda-proxy/yoda/cdc"
	"github.com/yoda-proxy/yoda/olap"
)

// start declares the tables. At the very first, it leaves the mirror alone if one of them is unfit.
func (c *cycle) start() error {
	s := c.source
	if misfit := c.misfit(); misfit != nil {
		if s.conclude(misfit); s.misfit != nil {
			return misfit
		}
	}
	if err := c.declareAll(); err != nil {
		return err
	}
	if !s.connected.Load() {
		if err := c.feed.Advance(c.position(), time.Time{}); err != nil {
			return err
		}
		s.connected.Store(true)
		s.conclude(nil)
	}
	c.neverFit = c.reportNeverFit()
	return nil
}

func (c *cycle) misfit() (err error) {
	for _, t := range c.tables {
		if t.layout == nil {
			err = errors.Join(err, fmt.Errorf("cannot poll table %q: %w", t.listed.Name, t.unfit))
		}
	}
	return err
}

// reportNeverFit names the tables that yoda.tables cannot, because the mirror has never had them.
func (c *cycle) reportNeverFit() (err error) {
	for _, t := range c.tables {
		if t.layout != nil || mirrored(c.feed.Tables(), t) != nil {
			continue
		}
		if t.failure != t.unfit.Error() {
			t.failure = t.unfit.Error()
			c.source.options.Logger.Warn("a table is not mirrored", "table", t.listed.Name, "reason", t.failure)
		}
		err = errors.Join(err, fmt.Errorf("cannot poll table %q: %w", t.listed.Name, t.unfit))
	}
	return err
}

// describeAll resolves each table's layout anew if its description has changed.
func (c *cycle) describeAll(ctx context.Context) error {
	known := c.feed.Tables()
	for i, t := range c.tables {
		found, err := c.db.describe(ctx, t.listed.Name, c.knowledge(t, known))
		switch {
		case err != nil:
			return err
		case found == nil:
			t.layout, t.unfit = nil, errors.New("the source has no such table")
		case slices.ContainsFunc(c.tables[:i], func(other *table) bool { return other.layout != nil && other.layout.OID == found.OID }):
			t.layout, t.unfit = nil, errors.New("it is listed twice, under two names")
		case t.layout == nil || t.layout.description != found:
			t.layout, t.unfit = newLayout(c.db, found, t.listed, c.source.options.Deletes.SoftColumn)
			t.retryAt = time.Time{}
		}
		delete(c.source.mistyped, t.listed.Name)
	}
	return nil
}

// mirrored finds what the mirror has under a table's name.
func mirrored(known []cdc.TableStatus, t *table) *cdc.TableStatus {
	if at := slices.IndexFunc(known, func(k cdc.TableStatus) bool { return k.Shape == t.listed.Name }); at >= 0 {
		return &known[at]
	}
	return nil
}

// definition is the table's, with the name that it is listed under.
func (t *table) definition() olap.Definition {
	def := t.layout.mirrored
	def.Shape = t.listed.Name
	return def
}

// declareAll tells the mirror which tables there are, and commits that, so that queries can wait for their rows.
func (c *cycle) declareAll() error {
	known := c.feed.Tables()
	var defs []olap.Definition
	replaced := false
	for _, t := range c.tables {
		was := mirrored(known, t)
		switch {
		case t.layout != nil:
			defs = append(defs, t.definition())
			replaced = replaced || was != nil && was.Relation.OID != t.layout.OID
			t.replaceable = t.replaceable || was == nil && !slices.ContainsFunc(known, sameOID(t.layout.mirrored)) ||
				was != nil && (was.Reason == firstCopy || !slices.Equal(was.Key, t.layout.mirrored.Key))
		case was != nil:
			defs = append(defs, was.Definition)
		}
	}
	var err error
	if replaced {
		err = c.restart(defs)
	} else {
		err = c.addAndDrop(known, defs)
	}
	if err != nil {
		return err
	}
	for _, t := range c.tables {
		if was := mirrored(known, t); t.layout == nil && was != nil {
			t.shape, t.failure = "", t.unfit.Error()
			if err := c.feed.Fail(was.Relation.OID, t.failure); err != nil {
				return err
			}
		}
	}
	return c.commit()
}

func sameOID(def olap.Definition) func(cdc.TableStatus) bool {
	return func(known cdc.TableStatus) bool { return known.Relation.OID == def.Relation.OID }
}

// firstCopy is the feed's reason for a table that has never been read.
const firstCopy = "first copy"

// restart is for a source in which a table has been made again. The mirror matches tables by name, and keeps their history.
func (c *cycle) restart(defs []olap.Definition) error {
	for _, t := range c.tables {
		t.shape = ""
	}
	if err := c.begin(); err != nil {
		return err
	}
	return c.feed.Restart(defs, "a table of the source has been replaced")
}

func (c *cycle) addAndDrop(known []cdc.TableStatus, defs []olap.Definition) error {
	for _, was := range known {
		if !slices.ContainsFunc(defs, func(def olap.Definition) bool { return sameOID(def)(was) }) {
			if err := errors.Join(c.begin(), c.feed.Drop(was.Relation.OID)); err != nil {
				return err
			}
		}
	}
	for _, def := range defs {
		if !slices.ContainsFunc(known, sameOID(def)) {
			if err := errors.Join(c.begin(), c.feed.Declare(def)); err != nil {
				return err
			}
		}
	}
	return nil
}

// redeclare follows a change of a table's definition, in the transaction that reads its rows again.
func (c *cycle) redeclare(t *table) error {
	if t.declared == t.layout && t.failure == "" {
		return nil
	}
	def, known := t.definition(), c.feed.Tables()
	was := known[slices.IndexFunc(known, sameOID(def))]
	if err := errors.Join(c.begin(), c.feed.Declare(def)); err != nil {
		return c.fromFeed(err)
	}
	t.declared, t.polledAt, t.unseen = t.layout, "", ""
	if was.State == olap.Ready && was.SameShape(def) {
		return nil
	}
	t.shape = ""
	if was.State == olap.Ready {
		was.Reason = "its columns have changed"
	}
	return c.fromFeed(c.feed.Invalidate(def.Relation.OID, was.Reason))
}
