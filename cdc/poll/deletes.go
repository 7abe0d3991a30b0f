package poll

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/yoda-proxy/yoda/olap"
)

const (
	// checkRestFactor keeps the checks for deleted rows that nobody waits for to a fiftieth of the time.
	checkRestFactor = 49
	minCheckRest    = 2 * time.Second
	// smallTable is how many rows are compared without being counted first.
	smallTable = 10_000
	uncounted  = -1
)

// check is one cycle's search of one table for the changes that no cursor shows, deletes above all.
type check struct {
	pass *pass
	// rows is how many the source had when the cursors were read.
	rows int64
}

func (c *cycle) checkIsDue(t *table) bool {
	return c.source.options.Deletes.Checked && (c.thorough || c.checksAreDue) && (t.diffedAt != c.Version || t.layout.computed)
}

// mirroredRows is as of the mirror's last commit.
func (c *cycle) mirroredRows(t *table) int64 {
	tables := c.source.options.Mirror.Tables()
	at := slices.IndexFunc(tables, func(m *olap.Table) bool {
		return m.Source == Name && m.Shape == t.listed.Name && m.State != olap.Dropped
	})
	if at < 0 {
		return 0
	}
	return tables[at].Rows
}

// readAndCount is a careful read that also counts a large table. Both see one snapshot, so the mirror will have just
// as many rows, however busy the table is, unless one went or came unseen.
func (c *cycle) readAndCount(ctx context.Context, p *pass) (err error) {
	found, window := check{p, uncounted}, c.source.options.Window
	if c.mirroredRows(p.table) <= smallTable {
		err = p.readCarefully(ctx, window)
	} else {
		err = c.db.inSnapshot(ctx, func() error {
			if err := p.readCarefully(ctx, window); err != nil {
				return err
			}
			defer c.chargeCheck(time.Now())
			count, err := p.ask(ctx, fmt.Sprintf("(SELECT CAST(count(*) AS text) FROM %s)", p.sql))
			if err == nil {
				found.rows, err = strconv.ParseInt(count[0].text(), 10, 64)
			}
			return err
		})
	}
	if err == nil {
		c.checks = append(c.checks, found)
	}
	return err
}

func (c *cycle) chargeCheck(began time.Time) { c.checkTime += time.Since(began) }

// finishChecks compares every row of the tables whose counts do not vouch for them. The cycle must have been committed.
func (c *cycle) finishChecks(ctx context.Context) error {
	if len(c.checks) == 0 {
		return nil
	}
	began := time.Now()
	for _, found := range c.checks {
		t := found.pass.table
		if found.rows == c.mirroredRows(t) {
			t.diffedAt = c.Version
		} else if err := c.contain(ctx, t, c.readWhole(ctx, found.pass, true)); err != nil {
			return err
		}
	}
	err := c.commit()
	c.chargeCheck(began)
	c.nextCheck = time.Now().Add(max(checkRestFactor*c.checkTime, minCheckRest))
	return err
}
