package duck

import (
	"context"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Rows streams a query's result in bounded memory. It implements pgtypes.Rows.
type Rows struct {
	db     *DB
	ctx    context.Context
	stop   func() // nil once closed
	result driver.Result
	types  []pgtypes.Type

	columns    [][]pgtypes.Value // of the current chunk
	next, size int
	row        []pgtypes.Value
}

// Query starts one SELECT, whose leading columns are read as types. The connection is busy until the rows
// are closed, and is interrupted when ctx ends.
func (c *Conn) Query(ctx context.Context, sql string, types []pgtypes.Type) (*Rows, error) {
	return c.query(ctx, driver.Query{SQL: sql, Columns: len(types)}, types)
}

// QueryWhole is Query for any statement with a result of at most WholeRows. It computes that in one step.
func (c *Conn) QueryWhole(ctx context.Context, sql string, types []pgtypes.Type) (*Rows, error) {
	return c.query(ctx, driver.Query{SQL: sql, Columns: len(types), Whole: true}, types)
}

// WholeRows are one chunk, which streaming would hold in memory too.
const WholeRows = 2048

func (c *Conn) query(ctx context.Context, q driver.Query, types []pgtypes.Type) (*Rows, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &Rows{
		db: c.db, ctx: ctx, stop: c.interruptOn(ctx), types: types,
		columns: make([][]pgtypes.Value, len(types)), row: make([]pgtypes.Value, len(types)),
	}
	err := c.db.use(ctx, func() (err error) {
		if r.result, err = c.session.Query(q); err == nil {
			c.db.track(r)
		}
		return err
	})
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// All runs a query whose result is small.
func (c *Conn) All(ctx context.Context, sql string, types ...pgtypes.Type) ([][]pgtypes.Value, error) {
	rows, err := c.QueryWhole(ctx, sql, types)
	if err != nil {
		return nil, err
	}
	return pgtypes.Collect(rows)
}

// Next implements pgtypes.Rows.
func (r *Rows) Next() ([]pgtypes.Value, error) {
	for r.next == r.size {
		if more, err := r.fetch(); !more || err != nil {
			r.Close()
			return nil, err
		}
	}
	for i, column := range r.columns {
		r.row[i] = column[r.next]
	}
	r.next++
	return r.row, nil
}

func (r *Rows) fetch() (more bool, err error) {
	if r.stop == nil {
		return false, nil
	}
	if err := r.ctx.Err(); err != nil {
		return false, err
	}
	err = r.db.use(r.ctx, func() (err error) {
		more, err = r.readChunk()
		return err
	})
	return more, err
}

func (r *Rows) readChunk() (found bool, err error) {
	chunk, err := r.result.Next()
	if chunk.Rows == 0 {
		return false, err
	}
	r.next, r.size = 0, chunk.Rows
	for i, t := range r.types {
		r.columns[i] = slices.Grow(r.columns[i][:0], r.size)[:r.size]
		vector := newVector(&chunk.Columns[i])
		if err := vector.Read(t, r.columns[i]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Close implements pgtypes.Rows.
func (r *Rows) Close() {
	if r.stop == nil {
		return
	}
	r.stop()
	r.stop, r.next, r.size = nil, 0, 0
	r.db.release(r)
}

func (r *Rows) free() { r.result.Close() }
