package litecapture

import (
	"context"
	"fmt"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// Default has the Num of a column that has just been declared, and the value that all rows have in it.
const Default Kind = -2

func logDefault(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, num int16) error {
	return conn.Run(ctx, fmt.Sprintf("INSERT INTO _yoda_log (kind, relation, at, v0, v1) SELECT ?1, ?2, %s, ?3, %s FROM %s LIMIT 1",
		now, sqlite.Quote(table.Column(num).StoredAs), sqlite.Quote(table.StoredAs)), sqlite.Int(int64(Default)), sqlite.Int(int64(table.OID)), sqlite.Int(int64(num)))
}
