// Package sqlitetest uses the parts of SQLite's interface that other programs have, and the server does not.
package sqlitetest

// #include <stdint.h>
// #include <stdlib.h>
// typedef struct sqlite3 sqlite3;
// typedef struct sqlite3_blob sqlite3_blob;
// int sqlite3_open(const char *path, sqlite3 **db);
// int sqlite3_close(sqlite3 *db);
// int sqlite3_busy_timeout(sqlite3 *db, int milliseconds);
// const char *sqlite3_errmsg(sqlite3 *db);
// int sqlite3_blob_open(sqlite3 *db, const char *schema, const char *table, const char *column, int64_t row, int write, sqlite3_blob **blob);
// int sqlite3_blob_write(sqlite3_blob *blob, const void *bytes, int size, int offset);
// int sqlite3_blob_close(sqlite3_blob *blob);
import "C"

import (
	"errors"
	"unsafe"

	_ "github.com/mattn/go-sqlite3" // links the library
)

// WriteBlob overwrites the start of a stored value in place.
func WriteBlob(path, table, column string, rowID int64, content string) error {
	var names []*C.char
	for _, text := range []string{path, "main", table, column, content} {
		name := C.CString(text)
		defer C.free(unsafe.Pointer(name))
		names = append(names, name)
	}
	var db *C.sqlite3
	var blob *C.sqlite3_blob
	rc := C.sqlite3_open(names[0], &db)
	defer C.sqlite3_close(db)
	if rc == 0 {
		C.sqlite3_busy_timeout(db, 10_000)
		rc = C.sqlite3_blob_open(db, names[1], names[2], names[3], C.int64_t(rowID), 1, &blob)
	}
	if rc == 0 {
		rc = C.sqlite3_blob_write(blob, unsafe.Pointer(names[4]), C.int(len(content)), 0) | C.sqlite3_blob_close(blob)
	}
	if rc != 0 {
		return errors.New(C.GoString(C.sqlite3_errmsg(db)))
	}
	return nil
}
