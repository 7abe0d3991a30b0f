package lake

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/olap/lake/icetable"
)

// tidy expires snapshots, tells the catalog, and then removes the files that no reader can be led to any more.
func (c *Copy) tidy(ctx context.Context) error {
	cutoffs := map[*table]time.Time{}
	for _, t := range c.tables {
		// Files go in batches, since each removal can fail a query that reads the folder by the scripts.
		cutoff := c.cutoff(t)
		overdue := cutoff.Add(-c.KeepSnapshots / 5)
		if t.source == nil || !t.history.HasExpired(overdue) && !t.current.HasExpired(overdue) {
			t.mustPurge = false
			continue
		}
		cutoffs[t] = cutoff
		for _, table := range t.both() {
			if err := table.Expire(ctx, cutoff); err != nil {
				return err
			}
		}
	}
	behind := c.tellCatalog(ctx)
	c.noteEditions()
	for t, cutoff := range cutoffs {
		for _, table := range t.both() {
			if err := table.Sweep(ctx, cutoff, pastLast); err != nil {
				return err
			}
		}
		t.mustPurge = false
	}
	for dir, t := range c.tables {
		if t.source == nil { // The table has another name now, or no versions.
			if err := t.drop(ctx); err != nil {
				return err
			}
			delete(c.tables, dir)
		}
	}
	if err := c.removeFirstFormat(ctx); err != nil {
		return err
	}
	return behind
}

// both lists first the table that only borrows files.
func (t *table) both() [2]*icetable.Table { return [2]*icetable.Table{t.current, t.history} }

func (c *Copy) tellCatalog(ctx context.Context) error {
	if c.catalog == nil {
		return nil
	}
	named := map[string]*icetable.Table{}
	for t, name := range viewNames(c.shown()) {
		name = strings.ToLower(name) // Trino finds no others.
		named[name], named[name+historySuffix] = t.current, t.history
	}
	if err := c.catalog.Show(ctx, named); err != nil {
		return fmt.Errorf("%w: %w", ErrCatalog, err)
	}
	return nil
}
