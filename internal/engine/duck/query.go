package duck

import (
	"context"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/yoda-proxy/yoda/internal/pg/pgerr"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// Rows streams a query's result in bounded memory. It implements pgtypes.Rows.
type Rows struct {
	db        *DB
	ctx       context.Context
	stop      func() // nil once closed
	statement capi.PreparedStatement
	result    capi.Result
	types     []pgtypes.Type

	columns    [][]pgtypes.Value // of the current chunk
	next, size int
	row        []pgtypes.Value
}

// Query starts one SELECT, whose leading columns are read as types. The connection is busy until the rows
// are closed, and is interrupted when ctx ends.
func (c *Conn) Query(ctx context.Context, sql string, types []pgtypes.Type) (*Rows, error) {
	return c.query(ctx, sql, types, false)
}

// QueryWhole is Query for any statement with a result of at most WholeRows. It computes that in one step.
func (c *Conn) QueryWhole(ctx context.Context, sql string, types []pgtypes.Type) (*Rows, error) {
	return c.query(ctx, sql, types, true)
}

// WholeRows are one chunk, which streaming would hold in memory too.
const WholeRows = 2048

// runParameter runs the query that is its parameter. Only a prepared statement can stream, and DuckDB would plan the
// query itself twice: when it is prepared, and again when it runs.
const runParameter = "SELECT * FROM query(?)"

func (c *Conn) query(ctx context.Context, sql string, types []pgtypes.Type, whole bool) (*Rows, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &Rows{
		db: c.db, ctx: ctx, stop: c.interruptOn(ctx), types: types,
		columns: make([][]pgtypes.Value, len(types)), row: make([]pgtypes.Value, len(types)),
	}
	err := c.db.use(func() error {
		c.db.track(r)
		switch {
		case whole && capi.Query(c.handle, sql, &r.result) == capi.StateError:
			return resultError(ctx, &r.result)
		case !whole && capi.Prepare(c.handle, runParameter, &r.statement) == capi.StateError:
			return translate(ctx, capi.ErrorTypeInvalid, capi.PrepareError(r.statement))
		case !whole && capi.BindVarchar(r.statement, 1, sql) == capi.StateError:
			return pgerr.New(codes.Internal, "DuckDB did not take the query's text")
		case !whole && capi.ExecutePreparedStreaming(r.statement, &r.result) == capi.StateError:
			return resultError(ctx, &r.result)
		case int(capi.ColumnCount(&r.result)) < len(types):
			return pgerr.New(codes.Internal, "DuckDB returned fewer than %d columns", len(types))
		}
		return nil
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
	err = r.db.use(func() (err error) {
		more, err = r.readChunk()
		return err
	})
	return more, err
}

// nextChunk returns one that the caller must destroy, or a nil one at the end.
func (r *Rows) nextChunk() (capi.DataChunk, error) {
	chunk := capi.FetchChunk(r.result)
	if chunk.Ptr == nil && capi.ResultError(&r.result) != "" {
		return chunk, resultError(r.ctx, &r.result)
	}
	return chunk, nil
}

func (r *Rows) readChunk() (found bool, err error) {
	chunk, err := r.nextChunk()
	if chunk.Ptr == nil {
		return false, err
	}
	defer capi.DestroyDataChunk(&chunk)
	r.next, r.size = 0, int(capi.DataChunkGetSize(chunk))
	for i, t := range r.types {
		r.columns[i] = slices.Grow(r.columns[i][:0], r.size)[:r.size]
		vector := newVector(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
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

func (r *Rows) free() {
	capi.DestroyResult(&r.result)
	capi.DestroyPrepare(&r.statement)
}
