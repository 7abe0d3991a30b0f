package sqlite

// #include "bridge.h"
// typedef struct sqlite3_backup sqlite3_backup;
// sqlite3_backup *sqlite3_backup_init(sqlite3 *to, const char *toName, sqlite3 *from, const char *fromName);
// int sqlite3_backup_step(sqlite3_backup *backup, int pages);
// int sqlite3_backup_finish(sqlite3_backup *backup);
import "C"

import (
	"context"
	"errors"
	"unsafe"
)

// backupPages are copied between two looks at the context.
const backupPages = 4096

// Backup copies one state of a database to a new file, page by page, while others go on writing it.
func Backup(ctx context.Context, from, to string) (err error) {
	source, err := Open(from, OpenReadOnly)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	// Outside a read transaction, every commit would make the copying start again.
	if err := source.Exec(ctx, "BEGIN; SELECT count(*) FROM sqlite_schema"); err != nil {
		return err
	}
	target, err := Open(to, OpenCreate)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	name := C.CString("main")
	defer C.free(unsafe.Pointer(name))
	backup := C.sqlite3_backup_init(target.db, name, source.db, name)
	if backup == nil {
		return &Error{Code: Generic, Message: target.message()}
	}
	rc := C.int(C.SQLITE_OK)
	for rc == C.SQLITE_OK && ctx.Err() == nil {
		rc = C.sqlite3_backup_step(backup, backupPages)
	}
	return errors.Join(target.check(C.sqlite3_backup_finish(backup)), ctx.Err(), target.check(rc))
}
