package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"

	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

// chunkBytes bounds the text in a chunk being filled, so that wide rows do not pile up.
const chunkBytes = 16 << 20

// Appender adds rows to a table, in the transaction that its connection has open when they are flushed.
type Appender struct {
	db      *DB
	handle  capi.Appender
	chunk   capi.DataChunk
	vectors []Vector
	types   []pgtypes.Type
	rows    int
	// bytes counts the text appended since the last flush.
	bytes int
}

// Append starts adding to a table whose columns hold those types.
func (c *Conn) Append(table string, types []pgtypes.Type) (*Appender, error) {
	a := &Appender{db: c.db, types: types}
	if err := c.db.use(func() error { return a.open(c, table) }); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Appender) open(c *Conn, table string) error {
	if capi.AppenderCreate(c.handle, "", table, &a.handle) == capi.StateError {
		defer capi.AppenderDestroy(&a.handle)
		return a.failure()
	}
	logical := make([]capi.LogicalType, len(a.types))
	for i := range logical {
		logical[i] = capi.AppenderColumnType(a.handle, capi.IdxT(i))
		defer capi.DestroyLogicalType(&logical[i])
	}
	a.chunk = capi.CreateDataChunk(logical)
	a.vectors = vectorsOf(a.chunk)
	a.db.track(a)
	return nil
}

// Row adds one row, given in consecutive parts. After an error the appender can only be closed.
func (a *Appender) Row(parts ...[]pgtypes.Value) error {
	column := 0
	for _, part := range parts {
		for _, value := range part {
			if err := a.vectors[column].Set(a.rows, a.types[column], value); err != nil {
				return err
			}
			a.bytes += len(value.Text())
			column++
		}
	}
	a.rows++
	switch {
	case a.bytes >= chunkBytes:
		return a.Flush()
	case a.rows == ChunkRows:
		return a.db.use(a.handOver)
	}
	return nil
}

func (a *Appender) handOver() error {
	if a.rows == 0 {
		return nil
	}
	capi.DataChunkSetSize(a.chunk, capi.IdxT(a.rows))
	if err := a.add(a.chunk); err != nil {
		return err
	}
	capi.DataChunkReset(a.chunk)
	a.rows = 0
	for i := range a.vectors {
		v := &a.vectors[i]
		v.data, v.validity = capi.VectorGetData(v.handle), capi.VectorGetValidity(v.handle)
	}
	return nil
}

func (a *Appender) add(chunk capi.DataChunk) error {
	if capi.AppendDataChunk(a.handle, chunk) == capi.StateError {
		return a.failure()
	}
	return nil
}

// Flush writes the rows added so far to the table.
func (a *Appender) Flush() error { return a.db.use(a.flush) }

func (a *Appender) flush() error {
	if err := a.handOver(); err != nil {
		return err
	}
	a.bytes = 0
	if capi.AppenderFlush(a.handle) == capi.StateError {
		return a.failure()
	}
	return nil
}

// Close frees the appender, and discards rows that were not flushed.
func (a *Appender) Close() {
	a.db.release(a)
	capi.DestroyDataChunk(&a.chunk)
}

// free leaves the chunk, which belongs to no database, and which Row fills without a lock.
func (a *Appender) free() {
	capi.AppenderClear(a.handle)
	capi.AppenderDestroy(&a.handle)
}

func (a *Appender) failure() error {
	data := capi.AppenderErrorData(a.handle)
	defer capi.DestroyErrorData(&data)
	return translate(context.Background(), capi.ErrorDataErrorType(data), capi.ErrorDataMessage(data))
}
