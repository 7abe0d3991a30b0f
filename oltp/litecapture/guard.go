package litecapture

import (
	"context"
	"fmt"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
)

// A table's guard is an index on an expression, which holds no row. sqlite3_blob_write fires no trigger, but SQLite
// refuses to open a value for it in a table that has such an index.
const guardRole = "guard"

func isGuarded(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) (bool, error) {
	row, err := conn.First(ctx, "SELECT 1 FROM pragma_index_list(?1) WHERE name = ?2", sqlite.Text(table.StoredAs), sqlite.Text(objectName(table.OID, guardRole)))
	return row != nil, err
}

// guard leaves one that is in place alone, since making it reads the whole table.
func guard(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) error {
	if guarded, err := isGuarded(ctx, conn, table); guarded || err != nil {
		return err
	}
	return conn.Exec(ctx, fmt.Sprintf("DROP INDEX IF EXISTS %s; CREATE INDEX %[1]s ON %s (0) WHERE 0", objectName(table.OID, guardRole), sqlite.Quote(table.StoredAs)))
}
