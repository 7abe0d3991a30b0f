package litecapture

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
)

func capturable(table *catalog.Relation) bool {
	return table != nil && table.Kind == catalog.Table && table.StoredAs != "" && !table.IsTemporary()
}

// TableChanging removes a table's triggers, which would stand in the way of altering it.
func TableChanging(ctx context.Context, conn *sqlite.Conn, before *catalog.Relation) error {
	return dropTriggers(ctx, conn, before.OID)
}

// TableChanged logs a schema change and sets up the table's triggers. Before is nil for a new table, and after for a
// dropped one. Defaulted are the new columns in which all rows have one value. Rewritten says that the table has other rows,
// or values, that no trigger has seen.
func TableChanged(ctx context.Context, conn *sqlite.Conn, before, after *catalog.Relation, rewritten bool, defaulted ...int16) error {
	switch {
	case !capturable(after) && capturable(before):
		return forget(ctx, conn, before.OID)
	case !capturable(after):
		return nil
	case before == nil && !rewritten:
		return capture(ctx, conn, after, Create)
	case before == nil:
		return capture(ctx, conn, after, Invalidate)
	}
	err := capture(ctx, conn, after, Declare)
	for _, num := range defaulted {
		if err == nil {
			err = logDefault(ctx, conn, after, num)
		}
	}
	if err != nil || !rewritten {
		return err
	}
	if err := note(ctx, conn, Rewrite, after.OID, sqlite.Null); err != nil {
		return err
	}
	return conn.Exec(ctx, logEveryRow(after))
}

// TableIndexed is TableChanged where a table has only got an index that is not unique, which its triggers know nothing of.
func TableIndexed(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation) error {
	if !capturable(table) {
		return nil
	}
	return define(ctx, conn, table, Declare)
}

func capture(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, kind Kind) error {
	made, err := readIndexSQL(ctx, conn, sqlite.Text(table.StoredAs))
	if err != nil {
		return err
	}
	triggers, err := triggersOf(ctx, conn, table, made)
	if err != nil {
		return err
	}
	if err := putTriggers(ctx, conn, table, triggers); err != nil {
		return err
	}
	if err := guard(ctx, conn, table); err != nil {
		return err
	}
	return define(ctx, conn, table, kind)
}

// putTriggers leaves SQLite's schema alone if it can, since any change has all other connections parse it again.
func putTriggers(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, wanted []trigger) error {
	rows, err := conn.Query(ctx, selectTriggers+" AND tbl_name = ?1 COLLATE NOCASE ORDER BY rowid", sqlite.Text(table.StoredAs))
	if err != nil || slices.EqualFunc(rows, wanted, func(row []sqlite.Value, t trigger) bool { return row[2].Text() == t.sql }) {
		return err
	}
	if err := dropTriggers(ctx, conn, table.OID); err != nil {
		return err
	}
	for _, t := range wanted {
		if err := conn.Exec(ctx, t.sql); err != nil {
			return fmt.Errorf("creating the triggers of table %q: %w", table.Name, err)
		}
	}
	return nil
}

// define logs a definition, unless it says nothing new.
func define(ctx context.Context, conn *sqlite.Conn, table *catalog.Relation, kind Kind) error {
	encoded, err := json.Marshal(table)
	if err != nil {
		return err
	}
	oid, definition := sqlite.Int(int64(table.OID)), sqlite.Text(string(encoded))
	known, err := conn.First(ctx, "SELECT 1 FROM _yoda_captured WHERE relation = ?1 AND definition = ?2", oid, definition)
	if err != nil || known != nil && kind == Declare {
		return err
	}
	if err := conn.Run(ctx, "REPLACE INTO _yoda_captured VALUES (?1, ?2)", oid, definition); err != nil {
		return err
	}
	return note(ctx, conn, kind, table.OID, definition)
}

func forget(ctx context.Context, conn *sqlite.Conn, table pgtypes.OID) error {
	if err := dropTriggers(ctx, conn, table); err != nil {
		return err
	}
	if err := conn.Exec(ctx, "DROP INDEX IF EXISTS "+objectName(table, guardRole)); err != nil {
		return err
	}
	if err := conn.Run(ctx, "DELETE FROM _yoda_captured WHERE relation = ?1", sqlite.Int(int64(table))); err != nil {
		return err
	}
	return note(ctx, conn, Drop, table, sqlite.Null)
}

// Tables lists the captured tables, as of the end of the log.
func Tables(ctx context.Context, conn *sqlite.Conn) ([]*catalog.Relation, error) {
	rows, err := conn.Query(ctx, "SELECT definition FROM _yoda_captured ORDER BY relation")
	if err != nil {
		return nil, err
	}
	tables := make([]*catalog.Relation, len(rows))
	for i, row := range rows {
		if tables[i], err = decodeDefinition(row[0]); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func decodeDefinition(stored sqlite.Value) (*catalog.Relation, error) {
	table := &catalog.Relation{}
	if err := json.Unmarshal([]byte(stored.Text()), table); err != nil {
		return nil, fmt.Errorf("reading a table's definition from the change log: %w", err)
	}
	return table, nil
}
