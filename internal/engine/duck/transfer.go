package duck

import (
	"context"

	"github.com/yoda-proxy/yoda/internal/engine/duck/driver"
)

// transferChunks are held in memory at once.
const transferChunks = 4

// Transfer appends a table's rows to the table of that name and shape in another database, without converting them.
func (c *Conn) Transfer(ctx context.Context, table string, to *Conn) error {
	rows, err := c.query(ctx, driver.Query{SQL: "FROM " + table, Columns: driver.AllColumns}, nil)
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
		err = c.db.use(ctx, func() error {
			chunk, err := rows.result.Next()
			if more = chunk.Rows > 0; more {
				appendErr = to.db.use(ctx, func() error { return appender.loader.Add(chunk) })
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
