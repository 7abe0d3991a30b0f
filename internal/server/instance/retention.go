package instance

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/server/config"
	"github.com/yoda-proxy/yoda/olap"
)

// History outlives its retention by at most a tenth of that, within these bounds.
const minSweep, maxSweep = 500 * time.Millisecond, time.Hour

func (in *Instance) exclusions() (all []olap.Exclusion) {
	for _, table := range in.config.Tables {
		for _, column := range table.ExcludeColumns {
			all = append(all, olap.Exclusion{Table: table.Name, Column: column})
		}
	}
	return all
}

// startRetention expires each table's old versions in the background.
func (in *Instance) startRetention() {
	for _, table := range in.config.Tables {
		if table.Retention.Or(0) > 0 {
			in.background(func(ctx context.Context) { in.retain(ctx, table) })
		}
	}
}

func (in *Instance) retain(ctx context.Context, entry config.Table) {
	retention := entry.Retention.Or(0)
	for ticks := time.Tick(min(max(retention/10, minSweep), maxSweep)); ; {
		for _, t := range in.mirror.Tables() {
			if !t.IsNamed(entry.Name) {
				continue
			}
			erased, err := in.pipeline.Expire(ctx, t.Relation.OID, time.Now().Add(-retention))
			if erased > 0 {
				err = errors.Join(err, in.noteExpiry())
			}
			if err != nil && ctx.Err() == nil {
				in.logger.Warn("old versions could not be removed this time", "table", entry.Name, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// warnOfUnknownExclusions points out names that protect nothing, as far as the mirror knows the tables yet.
func (in *Instance) warnOfUnknownExclusions() {
	for _, exclusion := range in.exclusions() {
		named := func(c *catalog.Column) bool { return strings.EqualFold(c.Name, exclusion.Column) }
		for _, t := range in.mirror.Tables() {
			if t.IsNamed(exclusion.Table) && !slices.ContainsFunc(t.Relation.Columns, named) {
				in.logger.Warn("exclude_columns names a column that its table does not have", "table", exclusion.Table, "column", exclusion.Column)
			}
		}
	}
}
