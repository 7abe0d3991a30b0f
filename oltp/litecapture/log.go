// Package litecapture keeps a log of changes inside a SQLite file. Its triggers use built-in SQL only, so that
// what other programs write is logged too.
package litecapture

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/temporal"
)

// Kind says what a record of the log holds. An image is a row's values, followed by its rowid or NULL.
type Kind int64

// The kinds of record. Their numbers are stored, in the log and in triggers.
const (
	// Insert has the new image, Update the old and the new, and Delete the old.
	Insert Kind = iota
	Update
	Delete
	// keyConflict has the image of a row that holds a unique key, and the image that is about to claim that key.
	// rowIDConflict has the image of a row whose rowid is about to be claimed.
	keyConflict
	rowIDConflict
	// continued carries on the values of the record before it.
	continued

	// Create, Declare and Invalidate have a definition: of an empty table, of one whose rows are as they were or
	// that is new to the log, and of one whose changes may have been missed.
	Create
	Declare
	Invalidate
	Drop
	// Rewrite is followed by a Row, with an image, for each of the table's rows.
	Rewrite
	Row

	// ownCommit ends one of our transactions, with its author, and foreignCommit ends one or more of other programs.
	ownCommit
	foreignCommit
)

// width is how many values a row of the log holds. Its columns have no affinity, so values stay exactly as they were.
const width = 16

// now dates a record in a way that every version of SQLite knows.
const now = "julianday('now')"

func valueColumns(count int) string {
	var list strings.Builder
	for i := range count {
		fmt.Fprintf(&list, ", v%d", i)
	}
	return list.String()
}

// Install creates the log, if the file has none.
func Install(ctx context.Context, conn *sqlite.Conn) error {
	return conn.Exec(ctx, `
		CREATE TABLE IF NOT EXISTS _yoda_log (id INTEGER PRIMARY KEY, kind, relation, at`+valueColumns(width)+`);
		CREATE TABLE IF NOT EXISTS _yoda_captured (relation INTEGER PRIMARY KEY, definition TEXT NOT NULL);
		INSERT INTO _yoda_log (kind, at) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM _yoda_log)`,
		sqlite.Int(int64(ownCommit)), sqlite.Int(time.Now().UnixMicro()))
}

// lastRow is the end of the log, which is never empty.
type lastRow struct {
	id   int64
	kind Kind
	at   sqlite.Value
}

func last(ctx context.Context, conn *sqlite.Conn) (lastRow, error) {
	row, err := conn.First(ctx, "SELECT id, kind, at FROM _yoda_log ORDER BY id DESC LIMIT 1")
	if row == nil {
		return lastRow{kind: ownCommit}, err
	}
	return lastRow{id: row[0].Int(), kind: Kind(row[1].Int()), at: row[2]}, nil
}

// Begin keeps what other programs have written apart from the transaction that has just begun.
func Begin(ctx context.Context, conn *sqlite.Conn) error {
	end, err := last(ctx, conn)
	if err != nil || end.kind >= ownCommit {
		return err
	}
	return conn.Run(ctx, "INSERT INTO _yoda_log (kind, at) VALUES (?1, ?2)", sqlite.Int(int64(foreignCommit)), end.at)
}

// Commit ends a transaction in the log, if it changed anything.
func Commit(ctx context.Context, conn *sqlite.Conn, at time.Time, author temporal.Author) error {
	end, err := last(ctx, conn)
	if err != nil || end.kind >= ownCommit {
		return err
	}
	return conn.Run(ctx, "INSERT INTO _yoda_log (kind, at, v0, v1, v2, v3) VALUES (?1, ?2, ?3, ?4, ?5, ?6)", sqlite.Int(int64(ownCommit)), sqlite.Int(at.UnixMicro()),
		sqlite.Text(author.Role), sqlite.Text(author.Application), sqlite.Text(author.Address), sqlite.Text(author.Context))
}

func note(ctx context.Context, conn *sqlite.Conn, kind Kind, table pgtypes.OID, value sqlite.Value) error {
	return conn.Run(ctx, "INSERT INTO _yoda_log (kind, relation, at, v0) VALUES (?1, ?2, "+now+", ?3)",
		sqlite.Int(int64(kind)), sqlite.Int(int64(table)), value)
}

// Position grows with every transaction that changes something. Neither Begin nor Prune moves it.
func Position(ctx context.Context, conn *sqlite.Conn) (int64, error) {
	end, err := last(ctx, conn)
	if end.kind == foreignCommit {
		end.id--
	}
	return end.id, err
}

// End returns the number of the log's last record, and whether another program wrote it.
func End(ctx context.Context, conn *sqlite.Conn) (id int64, isForeign bool, err error) {
	end, err := last(ctx, conn)
	return end.id, end.kind < ownCommit, err
}

// Stamp returns what tells the record at a position from any other that this or another file ever had there.
// It is empty if the record has been pruned, or never existed.
func Stamp(ctx context.Context, conn *sqlite.Conn, position int64) (string, error) {
	row, err := conn.First(ctx, "SELECT at FROM _yoda_log WHERE id = ?1", sqlite.Int(position))
	if row == nil {
		return "", err
	}
	return row[0].String(), nil
}

// Prune removes up to limit records before a position, and reports whether more remain. The record at the
// position stays, so that positions are never reused and the mirror can prove that it continues this log.
func Prune(ctx context.Context, conn *sqlite.Conn, position, limit int64) (more bool, err error) {
	first, err := conn.First(ctx, "SELECT min(id) FROM _yoda_log")
	if err != nil {
		return false, err
	}
	end := min(position, first[0].Int()+limit)
	return end < position, conn.Run(ctx, "DELETE FROM _yoda_log WHERE id < min(?1, (SELECT max(id) FROM _yoda_log))", sqlite.Int(end))
}

// Erase removes every value from the log up to a position.
func Erase(ctx context.Context, conn *sqlite.Conn, position int64) error {
	if _, err := Prune(ctx, conn, position, position); err != nil {
		return err
	}
	return conn.Exec(ctx, "REPLACE INTO _yoda_log (id, kind, at) SELECT id, kind, at FROM _yoda_log WHERE id = ?1", sqlite.Int(position))
}
