package duck

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

const (
	// chunkBytes bounds the text in a chunk being filled, and flushBytes that in all since the last flush, so that wide rows do not pile up.
	chunkBytes, flushBytes = 2 << 20, 16 << 20
	// firstRows is the room that a chunk starts with, since most appenders get few rows.
	firstRows = 16
)

// Appender adds rows to a table, in the transaction that its connection has open when they are flushed.
type Appender struct {
	db       *DB
	loader   driver.Loader
	types    []pgtypes.Type
	builders []driver.Builder
	vectors  []Vector
	// rows and bytes are in the chunk, which has room for more. unflushed counts the bytes of earlier chunks.
	rows, room, bytes, unflushed int
}

// Append starts adding to a table whose columns hold those types.
func (c *Conn) Append(table string, types []pgtypes.Type) (*Appender, error) {
	a := &Appender{db: c.db, types: types}
	err := c.db.use(context.Background(), func() (err error) {
		if a.loader, err = c.session.Load(table); err == nil {
			c.db.track(a)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	a.builders, a.vectors = make([]driver.Builder, len(a.loader.Shapes())), make([]Vector, len(a.loader.Shapes()))
	for i, shape := range a.loader.Shapes() {
		a.builders[i].Reset(shape)
	}
	return a, nil
}

// Row adds one row, given in consecutive parts. After an error the appender can only be closed.
func (a *Appender) Row(parts ...[]pgtypes.Value) error {
	if a.rows == a.room {
		a.room = min(max(4*a.room, firstRows), ChunkRows)
		for i := range a.builders {
			a.builders[i].Reserve(a.room)
			a.vectors[i] = filling(&a.builders[i])
		}
	}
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
	case a.unflushed+a.bytes >= flushBytes:
		return a.Flush()
	case a.rows == ChunkRows || a.bytes >= chunkBytes:
		return a.db.use(context.Background(), a.handOver)
	}
	return nil
}

func (a *Appender) handOver() error {
	if a.rows == 0 {
		return nil
	}
	chunk := driver.Chunk{Rows: a.rows, Columns: make([]driver.Column, len(a.builders))}
	for i := range a.builders {
		chunk.Columns[i] = a.builders[i].Column
	}
	err := a.loader.Add(chunk)
	for i := range a.builders {
		a.builders[i].Reset(a.builders[i].Shape)
	}
	a.rows, a.bytes, a.unflushed = 0, 0, a.unflushed+a.bytes
	return err
}

// Flush writes the rows added so far to the table.
func (a *Appender) Flush() error {
	return a.db.use(context.Background(), func() error {
		if err := a.handOver(); err != nil {
			return err
		}
		a.unflushed = 0
		return a.loader.Flush()
	})
}

// Close frees the appender, and discards rows that were not flushed.
func (a *Appender) Close() { a.db.release(a) }

func (a *Appender) free() { a.loader.Close() }
