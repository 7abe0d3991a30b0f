package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// transferChunks are held in memory at once.
const transferChunks = 4

// Transfer appends a table's rows to the table of that name and shape in another database, without converting them.
func (c *Conn) Transfer(ctx context.Context, table string, to *Conn) error {
	rows, err := c.Query(ctx, "FROM "+table, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	appender, err := to.Append(table, nil)
	if err != nil {
		return err
	}
	defer appender.Close()
	for chunks, more := 1, true; more && err == nil; chunks++ {
		var appendErr error
		// The chunk is the source's memory, and a failure to write is not the source's fault.
		err = c.db.use(func() error {
			chunk, err := rows.nextChunk()
			if more = chunk.Ptr != nil; more {
				defer capi.DestroyDataChunk(&chunk)
				appendErr = to.db.use(func() error { return appender.add(chunk) })
			}
			return err
		})
		if appendErr != nil {
			return appendErr
		}
		if err == nil && (!more || chunks%transferChunks == 0) {
			err = appender.Flush()
		}
	}
	return err
}
