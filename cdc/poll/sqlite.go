package poll

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/yoda-proxy/yoda/internal/engine/sqlite"
	"github.com/yoda-proxy/yoda/internal/pg/catalog"
	"github.com/yoda-proxy/yoda/internal/pg/pgtypes"
	"github.com/yoda-proxy/yoda/oltp/liteschema"
	"github.com/yoda-proxy/yoda/temporal"
)

// sqliteFile reads a file that another program writes. It holds no transaction between statements, since outside WAL
// mode a reader keeps writers out.
type sqliteFile struct {
	conn *sqlite.Conn
	path string
	file os.FileInfo
	// described holds while SQLite's schema_version is cookie.
	cookie    int64
	described map[string]*description
}

func openSQLite(path string) (*sqliteFile, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	conn, err := sqlite.Open(path, sqlite.OpenReadOnly)
	if err != nil {
		return nil, err
	}
	conn.SetBusyTimeout(2 * time.Second)
	f := &sqliteFile{conn: conn, path: path, file: file, described: map[string]*description{}}
	if err := errors.Join(conn.CreateFunction("yoda_instant", 2, true, instantOfValue), conn.CreateFunction("yoda_hash", 1, true, hashOfText)); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// instantOfValue takes a value and its unit. It gives NULL for what is no time.
func instantOfValue(args []sqlite.Value) (sqlite.Value, error) {
	if at, readable := unit(args[1].Int()).instant(literal(args[0].String()).text()); readable {
		return sqlite.Int(int64(at)), nil
	}
	return sqlite.Null, nil
}

func hashOfText(args []sqlite.Value) (sqlite.Value, error) {
	return sqlite.Int(int64(crc32.ChecksumIEEE([]byte(args[0].Text())))), nil
}

func (f *sqliteFile) close() { _ = f.conn.Close() } // Nothing was written.

func (f *sqliteFile) look(ctx context.Context) (moment, error) {
	now := time.Now()
	if file, err := os.Stat(f.path); err != nil {
		return moment{}, err
	} else if !os.SameFile(file, f.file) {
		return moment{}, fmt.Errorf("%s has been replaced by another file", f.path)
	}
	row, err := f.conn.First(ctx, "SELECT data_version, schema_version FROM pragma_data_version, pragma_schema_version")
	if err != nil {
		return moment{}, err
	}
	if row[1].Int() != f.cookie {
		f.cookie = row[1].Int()
		clear(f.described)
	}
	return moment{Time: now, Version: row[0].String()}, nil
}

func (f *sqliteFile) describe(ctx context.Context, name string, known knowledge) (*description, error) {
	if described, found := f.described[name]; found {
		return described, nil
	}
	relation, err := liteschema.Describe(ctx, f.conn, name, known.former, known.mistyped)
	if err != nil || relation == nil {
		return nil, err
	}
	// SQLite has no OIDs, so the name stands for one.
	relation.OID = pgtypes.OID(crc32.ChecksumIEEE([]byte(strings.ToLower(relation.Name))))
	described := &description{Relation: relation, sql: sqlite.Quote(relation.StoredAs), zones: sqliteZones(relation)}
	if stat, is := f.file.Sys().(*syscall.Stat_t); is {
		described.storage = fmt.Sprint(stat.Ino)
	}
	f.described[name] = described
	return described, nil
}

func (f *sqliteFile) fetch(ctx context.Context, sql string, types []pgtypes.Type) ([][]pgtypes.Value, error) {
	stored, err := f.conn.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	rows := make([][]pgtypes.Value, len(stored))
	for i, values := range stored {
		rows[i] = make([]pgtypes.Value, len(types))
		for j, value := range values {
			var fits bool
			if rows[i][j], fits = liteschema.LoadExactly(types[j], value); !fits {
				return nil, fmt.Errorf("%w, %s", errMistyped, types[j])
			}
		}
	}
	return rows, nil
}

func (*sqliteFile) inSnapshot(_ context.Context, work func() error) error { return work() }

func (*sqliteFile) blame(err error) fault {
	switch {
	case sqlite.Is(err, sqlite.Busy):
		return lockFault
	case sqlite.Is(err, sqlite.Generic):
		return tableFault
	}
	return sourceFault
}

func (*sqliteFile) name(column *catalog.Column) string      { return sqlite.Quote(column.StoredAs) }
func (f *sqliteFile) sortKey(column *catalog.Column) string { return f.name(column) }
func (*sqliteFile) quote(expression string) string          { return "quote(" + expression + ")" }
func (*sqliteFile) hash(text string) string                 { return "yoda_hash(" + text + ")" }
func (*sqliteFile) isCursor(column *catalog.Column) bool    { return column.Type.OID != pgtypes.BoolOID }

func (f *sqliteFile) after(column *catalog.Column, u unit, values span, after temporal.Instant) filter {
	name := f.name(column)
	if _, _, isNumber := splitNumber(values.high.text()); isNumber && !values.high.isQuoted() {
		return u.numbersAfter(name, values, after) // Numbers sort before all else, so there is nothing else.
	}
	return filter{start: textStart(name, values, after), exact: fmt.Sprintf("coalesce(yoda_instant(%s, %d) > %d, true)", name, u, int64(after))}
}
