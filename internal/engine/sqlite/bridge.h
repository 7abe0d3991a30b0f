// The part of SQLite's interface that this package uses, and the helpers that keep calls from Go few.
// The library itself is compiled by github.com/mattn/go-sqlite3.

#include <stdint.h>
#include <stdlib.h>

typedef struct sqlite3 sqlite3;
typedef struct sqlite3_stmt sqlite3_stmt;

enum {
	SQLITE_OK = 0,
	SQLITE_ERROR = 1,
	SQLITE_NOMEM = 7,
	SQLITE_CONSTRAINT = 19,
	SQLITE_ROW = 100,
	SQLITE_DONE = 101,

	SQLITE_OPEN_READONLY = 0x1,
	SQLITE_OPEN_READWRITE = 0x2,
	SQLITE_OPEN_CREATE = 0x4,
	SQLITE_OPEN_NOMUTEX = 0x8000,
	SQLITE_OPEN_EXRESCODE = 0x2000000,

	SQLITE_UTF8 = 1,
	SQLITE_DETERMINISTIC = 0x800,
	SQLITE_PREPARE_PERSISTENT = 1,
};

int sqlite3_open_v2(const char *path, sqlite3 **db, int flags, const char *vfs);
int sqlite3_close_v2(sqlite3 *db);
int sqlite3_busy_timeout(sqlite3 *db, int milliseconds);
int sqlite3_get_autocommit(sqlite3 *db);
int64_t sqlite3_total_changes64(sqlite3 *db);
const char *sqlite3_errmsg(sqlite3 *db);
int sqlite3_prepare_v3(sqlite3 *db, const char *sql, int size, unsigned flags, sqlite3_stmt **stmt, const char **tail);
int sqlite3_column_count(sqlite3_stmt *stmt);
const char *sqlite3_column_name(sqlite3_stmt *stmt, int column);
int sqlite3_reset(sqlite3_stmt *stmt);
int sqlite3_finalize(sqlite3_stmt *stmt);

// The values of Kind.
enum { YODA_NULL, YODA_INTEGER, YODA_REAL, YODA_TEXT, YODA_BLOB };

// A cell is a value on its way between C and Go. For text and blobs, word is an offset into a buffer.
typedef struct {
	int64_t word;
	int size;
	int kind;
} yoda_cell;

// An argument of a callback points at SQLite's own bytes instead.
typedef struct {
	yoda_cell cell;
	const char *bytes;
} yoda_arg;

// A reply is C memory that a callback fills with one row: its cells, then their bytes.
typedef struct {
	char *data;
	size_t capacity;
} yoda_reply;

// A batch is the request and outcome of one yoda_fetch.
typedef struct {
	int args;       // in: how many parameters to bind first, or -1 to carry on
	int columns;    // in
	int max_rows;   // in
	int last;       // in: stop the statement after these rows
	int64_t space;  // in: the size of the byte buffer
	int64_t wanted; // in and out: the size of a row that SQLite holds because it did not fit, or 0
	int rows;       // out
	int64_t used;   // out: bytes
	int64_t changes, rowid; // out, at the end
} yoda_batch;

void yoda_stop_counting_memory(void);
void yoda_setup(sqlite3 *db, uintptr_t conn);
void yoda_enable_triggers(sqlite3 *db, int on);
void yoda_watch_log(sqlite3 *db, int *frames);
int yoda_fetch(sqlite3_stmt *stmt, yoda_batch *batch, const yoda_cell *args, const char *arg_bytes, yoda_cell *cells, char *bytes);
int yoda_create_function(sqlite3 *db, const char *name, int args, int flags, uintptr_t handle);
int yoda_create_aggregate(sqlite3 *db, const char *name, int args, uintptr_t handle);
int yoda_create_collation(sqlite3 *db, const char *name, uintptr_t handle);
int yoda_create_table(sqlite3 *db, const char *name, const char *schema, int columns, uintptr_t handle);
