package cluster

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	// partsAtOnce bounds one read's queries on Trino.
	partsAtOnce = 4
	// A row costs far more to get from Trino than from a file. So a read that is not forced goes back to the mirror
	// once a part has more than freeRows, and one for every so many of its cold versions.
	freeRows, versionsPerRow = 100_000, 20
)

var errManyRows = &refusal{reason: "Trino would send too many rows"}

// run gives the division over to the result.
func (d *division) run() (pgtypes.Rows, error) {
	group, ctx := errgroup.WithContext(d.read.Frame.Ctx)
	group.SetLimit(partsAtOnce)
	for _, p := range d.parts {
		group.Go(func() error { return d.fetch(ctx, p) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, p := range d.parts {
		if p.changed != nil {
			if err := d.addTail(p); err != nil {
				return nil, err
			}
		}
	}
	rows, err := d.mirror.Query(d.rest, d.lent())
	if err != nil {
		return nil, err
	}
	return result{rows, d}, nil
}

// fetch reads all of a part's rows, so that no failure of Trino's can come after the client has had some.
func (d *division) fetch(ctx context.Context, p *part) (err error) {
	c, scans := d.cluster, p.statement.Scans
	for _, scan := range scans {
		if e := d.sources[scan].edition; e.Name == "" {
			release, failure := c.registry.hold(ctx, d.nameOf(e), e)
			if failure != nil {
				return trinoError{failure}
			}
			defer func() { release(err) }()
		}
	}
	room := freeRows + d.coldVersions(p)/versionsPerRow
	var own error
	err = c.Client.Query(ctx, p.statement.SQL, func(cells []any) error {
		row, err := p.statement.Row(cells)
		if room--; err != nil {
			own = &refusal{reason: "a value from Trino cannot be read", cause: err}
		} else if room < 0 && !d.read.Forced {
			own = errManyRows
		} else {
			own = p.rows.Add(row...)
		}
		return own
	})
	for _, scan := range scans {
		if !c.lake.Load().NamesHold(d.sources[scan].edition) {
			return errReshaped
		}
	}
	if own != nil || err == nil {
		return own
	}
	return trinoError{err}
}

// addTail has DuckDB compute a part for the versions that the lake does not have yet.
func (d *division) addTail(p *part) error {
	rows, err := d.mirror.Query(p.query, d.tailOf(p))
	if err != nil {
		return err
	}
	defer rows.Close()
	for {
		row, err := rows.Next()
		if row == nil {
			return err
		} else if err := p.rows.Add(row...); err != nil {
			return err
		}
	}
}

type result struct {
	pgtypes.Rows
	division *division
}

func (r result) Close() {
	r.Rows.Close()
	r.division.close()
}
