#include <string.h>

#include "_cgo_export.h"

typedef struct sqlite3_context sqlite3_context;
typedef struct sqlite3_value sqlite3_value;
typedef void (*destructor)(void *);
typedef void (*step_fn)(sqlite3_context *, int, sqlite3_value **);
typedef void (*result_fn)(sqlite3_context *);

#define SQLITE_TRANSIENT ((destructor)-1)

enum {
	SQLITE_INTEGER = 1,
	SQLITE_FLOAT = 2,
	SQLITE_TEXT = 3,
	SQLITE_BLOB = 4,
	SQLITE_CONFIG_MEMSTATUS = 9,
	SQLITE_DBCONFIG_ENABLE_TRIGGER = 1003,
	SQLITE_DBCONFIG_DQS_DML = 1013,
	SQLITE_DBCONFIG_DQS_DDL = 1014,
	SQLITE_INDEX_CONSTRAINT_EQ = 2,
	// How many instructions SQLite runs between looks at the statement's context.
	PROGRESS_PERIOD = 10000,
	MAX_TABLE_ARGS = 16,
};

int sqlite3_config(int, ...);
int sqlite3_db_config(sqlite3 *, int, ...);
void sqlite3_progress_handler(sqlite3 *, int, int (*)(void *), void *);
void *sqlite3_wal_hook(sqlite3 *, int (*)(void *, sqlite3 *, const char *, int), void *);
sqlite3 *sqlite3_db_handle(sqlite3_stmt *);
int64_t sqlite3_changes64(sqlite3 *);
int64_t sqlite3_last_insert_rowid(sqlite3 *);
int sqlite3_step(sqlite3_stmt *);
int sqlite3_bind_parameter_count(sqlite3_stmt *);
int sqlite3_bind_null(sqlite3_stmt *, int);
int sqlite3_bind_int64(sqlite3_stmt *, int, int64_t);
int sqlite3_bind_double(sqlite3_stmt *, int, double);
int sqlite3_bind_text(sqlite3_stmt *, int, const char *, int, destructor);
int sqlite3_bind_blob(sqlite3_stmt *, int, const void *, int, destructor);
sqlite3_value *sqlite3_column_value(sqlite3_stmt *, int);
int sqlite3_value_type(sqlite3_value *);
int64_t sqlite3_value_int64(sqlite3_value *);
double sqlite3_value_double(sqlite3_value *);
const unsigned char *sqlite3_value_text(sqlite3_value *);
const void *sqlite3_value_blob(sqlite3_value *);
int sqlite3_value_bytes(sqlite3_value *);
void *sqlite3_user_data(sqlite3_context *);
void *sqlite3_aggregate_context(sqlite3_context *, int);
void sqlite3_result_null(sqlite3_context *);
void sqlite3_result_int64(sqlite3_context *, int64_t);
void sqlite3_result_double(sqlite3_context *, double);
void sqlite3_result_text(sqlite3_context *, const char *, int, destructor);
void sqlite3_result_blob(sqlite3_context *, const void *, int, destructor);
void sqlite3_result_error(sqlite3_context *, const char *, int);
void sqlite3_result_error_nomem(sqlite3_context *);
int sqlite3_create_function_v2(sqlite3 *, const char *, int, int, void *, step_fn, step_fn, result_fn, destructor);
int sqlite3_create_window_function(sqlite3 *, const char *, int, int, void *, step_fn, result_fn, result_fn, step_fn, destructor);
int sqlite3_create_collation_v2(sqlite3 *, const char *, int, void *, int (*)(void *, int, const void *, int, const void *), destructor);
int sqlite3_declare_vtab(sqlite3 *, const char *);

// Connections.

void yoda_stop_counting_memory(void) { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

static int on_progress(void *conn) { return yodaProgress((uintptr_t)conn); }

void yoda_setup(sqlite3 *db, uintptr_t conn) {
	sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
	sqlite3_progress_handler(db, PROGRESS_PERIOD, on_progress, (void *)conn);
}

void yoda_enable_triggers(sqlite3 *db, int on) { sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, on, NULL); }

static int on_commit(void *frames, sqlite3 *db, const char *name, int count) {
	*(int *)frames = count;
	return SQLITE_OK;
}

void yoda_watch_log(sqlite3 *db, int *frames) { sqlite3_wal_hook(db, on_commit, frames); }

// Values.

static double real_of(const yoda_cell *cell) {
	double real;
	memcpy(&real, &cell->word, sizeof real);
	return real;
}

static yoda_arg read_value(sqlite3_value *value) {
	yoda_arg arg = {0};
	switch (sqlite3_value_type(value)) {
	case SQLITE_INTEGER:
		arg.cell.kind = YODA_INTEGER;
		arg.cell.word = sqlite3_value_int64(value);
		break;
	case SQLITE_FLOAT: {
		double real = sqlite3_value_double(value);
		arg.cell.kind = YODA_REAL;
		memcpy(&arg.cell.word, &real, sizeof real);
		break;
	}
	case SQLITE_TEXT:
		arg.cell.kind = YODA_TEXT;
		arg.bytes = (const char *)sqlite3_value_text(value);
		break;
	case SQLITE_BLOB:
		arg.cell.kind = YODA_BLOB;
		arg.bytes = sqlite3_value_blob(value);
		break;
	}
	if (arg.bytes) arg.cell.size = sqlite3_value_bytes(value);
	return arg;
}

static void read_args(yoda_arg *args, int count, sqlite3_value **values) {
	for (int i = 0; i < count; i++) args[i] = read_value(values[i]);
}

static void set_result(sqlite3_context *context, const yoda_reply *reply, int column) {
	const yoda_cell *cell = (const yoda_cell *)reply->data + column;
	switch (cell->kind) {
	case YODA_INTEGER: sqlite3_result_int64(context, cell->word); break;
	case YODA_REAL: sqlite3_result_double(context, real_of(cell)); break;
	case YODA_TEXT: sqlite3_result_text(context, reply->data + cell->word, cell->size, SQLITE_TRANSIENT); break;
	case YODA_BLOB: sqlite3_result_blob(context, reply->data + cell->word, cell->size, SQLITE_TRANSIENT); break;
	default: sqlite3_result_null(context);
	}
}

// Statements.

static int bind_cell(sqlite3_stmt *stmt, int at, const yoda_cell *cell, const char *bytes) {
	// A null pointer would bind NULL instead of an empty string.
	const char *start = cell->size ? bytes + cell->word : "";
	switch (cell->kind) {
	case YODA_INTEGER: return sqlite3_bind_int64(stmt, at, cell->word);
	case YODA_REAL: return sqlite3_bind_double(stmt, at, real_of(cell));
	case YODA_TEXT: return sqlite3_bind_text(stmt, at, start, cell->size, SQLITE_TRANSIENT);
	case YODA_BLOB: return sqlite3_bind_blob(stmt, at, start, cell->size, SQLITE_TRANSIENT);
	}
	return sqlite3_bind_null(stmt, at);
}

static int bind_all(sqlite3_stmt *stmt, int count, const yoda_cell *args, const char *bytes) {
	int rc = SQLITE_OK, wanted = sqlite3_bind_parameter_count(stmt);
	for (int i = 0; i < wanted && rc == SQLITE_OK; i++) {
		rc = i < count ? bind_cell(stmt, i + 1, args + i, bytes) : sqlite3_bind_null(stmt, i + 1);
	}
	return rc;
}

// copy_row appends the current row to the batch, or sets wanted if its bytes do not fit.
static void copy_row(sqlite3_stmt *stmt, yoda_batch *batch, yoda_cell *cells, char *bytes) {
	int64_t end = batch->used;
	cells += batch->rows * batch->columns;
	for (int i = 0; i < batch->columns; i++) {
		yoda_arg value = read_value(sqlite3_column_value(stmt, i));
		if (value.cell.kind >= YODA_TEXT) {
			value.cell.word = end;
			end += value.cell.size;
			if (value.cell.size && end <= batch->space) memcpy(bytes + value.cell.word, value.bytes, value.cell.size);
		}
		cells[i] = value.cell;
	}
	if (end > batch->space) {
		batch->wanted = end - batch->used;
		return;
	}
	batch->wanted = 0;
	batch->used = end;
	batch->rows++;
}

// yoda_fetch returns SQLITE_ROW if more rows may follow. Otherwise the statement has been reset.
int yoda_fetch(sqlite3_stmt *stmt, yoda_batch *batch, const yoda_cell *args, const char *arg_bytes, yoda_cell *cells, char *bytes) {
	batch->rows = 0;
	batch->used = 0;
	if (batch->args >= 0) {
		int rc = bind_all(stmt, batch->args, args, arg_bytes);
		if (rc != SQLITE_OK) return rc;
	}
	while (batch->rows < batch->max_rows) {
		if (!batch->wanted && sqlite3_step(stmt) != SQLITE_ROW) goto finish;
		copy_row(stmt, batch, cells, bytes);
		if (batch->wanted) return SQLITE_ROW;
	}
	if (!batch->last) return SQLITE_ROW;
finish:;
	int rc = sqlite3_reset(stmt);
	batch->changes = sqlite3_changes64(sqlite3_db_handle(stmt));
	batch->rowid = sqlite3_last_insert_rowid(sqlite3_db_handle(stmt));
	return rc == SQLITE_OK ? SQLITE_DONE : rc;
}

// Functions. A failed callback leaves its Go error with the connection, so the text here is never shown.

static void release(void *handle) { yodaRelease((uintptr_t)handle); }

static uintptr_t handle_of(sqlite3_context *context) { return (uintptr_t)sqlite3_user_data(context); }

static void fail(sqlite3_context *context) { sqlite3_result_error(context, "callback failed", -1); }

static void answer(sqlite3_context *context, const yoda_reply *reply) {
	if (reply) set_result(context, reply, 0);
	else fail(context);
}

static void call_scalar(sqlite3_context *context, int count, sqlite3_value **values) {
	yoda_arg args[count + 1];
	read_args(args, count, values);
	answer(context, yodaScalar(handle_of(context), args, count));
}

int yoda_create_function(sqlite3 *db, const char *name, int args, int flags, uintptr_t handle) {
	return sqlite3_create_function_v2(db, name, args, SQLITE_UTF8 | flags, (void *)handle, call_scalar, NULL, NULL, release);
}

static void accumulate(sqlite3_context *context, int count, sqlite3_value **values, int remove) {
	uintptr_t *group = sqlite3_aggregate_context(context, sizeof *group);
	if (!group) return sqlite3_result_error_nomem(context);
	yoda_arg args[count + 1];
	read_args(args, count, values);
	if (!yodaAccumulate(handle_of(context), group, args, count, remove)) fail(context);
}

static void conclude(sqlite3_context *context, int final) {
	uintptr_t *group = sqlite3_aggregate_context(context, sizeof *group);
	if (!group) return sqlite3_result_error_nomem(context);
	answer(context, yodaConclude(handle_of(context), group, final));
}

static void group_step(sqlite3_context *context, int count, sqlite3_value **values) { accumulate(context, count, values, 0); }
static void group_inverse(sqlite3_context *context, int count, sqlite3_value **values) { accumulate(context, count, values, 1); }
static void group_value(sqlite3_context *context) { conclude(context, 0); }
static void group_final(sqlite3_context *context) { conclude(context, 1); }

int yoda_create_aggregate(sqlite3 *db, const char *name, int args, uintptr_t handle) {
	return sqlite3_create_window_function(db, name, args, SQLITE_UTF8, (void *)handle, group_step, group_final, group_value, group_inverse, release);
}

static int collate(void *handle, int a_size, const void *a, int b_size, const void *b) {
	return yodaCollate((uintptr_t)handle, (char *)a, a_size, (char *)b, b_size);
}

int yoda_create_collation(sqlite3 *db, const char *name, uintptr_t handle) {
	return sqlite3_create_collation_v2(db, name, SQLITE_UTF8, (void *)handle, collate, release);
}

// Table-valued functions. The first members of table and cursor, and all of index_info and module,
// have the layouts that SQLite documents for virtual tables.

typedef struct {
	uintptr_t handle;
	int columns;
	char schema[];
} table_def;

typedef struct {
	const void *module;
	int references;
	char *error;
	const table_def *def;
} table;

typedef struct {
	table *table;
	uintptr_t rows; // the Go stream, or 0 at the end
	int64_t position;
	yoda_reply row;
} cursor;

typedef struct {
	int constraint_count;
	struct { int column; unsigned char op, usable; int reserved; } *constraints;
	int order_count;
	void *order;
	struct { int position; unsigned char omit; } *usage;
	int index_number;
	char *index_name;
	int free_index_name, order_consumed;
	double cost;
	int64_t rows;
} index_info;

typedef struct {
	int version;
	void *create;
	int (*connect)(sqlite3 *, void *, int, const char *const *, table **, char **);
	int (*best_index)(table *, index_info *);
	int (*disconnect)(table *);
	void *destroy;
	int (*open)(table *, cursor **);
	int (*close)(cursor *);
	int (*filter)(cursor *, int, const char *, int, sqlite3_value **);
	int (*next)(cursor *);
	int (*eof)(cursor *);
	int (*column)(cursor *, sqlite3_context *, int);
	int (*rowid)(cursor *, int64_t *);
	void *unused[12];
} module;

int sqlite3_create_module_v2(sqlite3 *, const char *, const module *, void *, destructor);

static int table_connect(sqlite3 *db, void *aux, int count, const char *const *args, table **out, char **error) {
	const table_def *def = aux;
	int rc = sqlite3_declare_vtab(db, def->schema);
	if (rc != SQLITE_OK) return rc;
	if (!(*out = calloc(1, sizeof **out))) return SQLITE_NOMEM;
	(*out)->def = def;
	return SQLITE_OK;
}

static int table_disconnect(table *t) {
	free(t);
	return SQLITE_OK;
}

// table_best_index accepts only plans in which every argument is known before the scan starts.
static int table_best_index(table *t, index_info *info) {
	unsigned given = 0, usable = 0;
	for (int i = 0; i < info->constraint_count; i++) {
		int arg = info->constraints[i].column - t->def->columns;
		if (arg < 0 || arg >= MAX_TABLE_ARGS || info->constraints[i].op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
		given |= 1u << arg;
		if (!info->constraints[i].usable || usable & 1u << arg) continue;
		usable |= 1u << arg;
		info->usage[i].position = arg + 1;
		info->usage[i].omit = 1;
	}
	if (usable != given || (given & (given + 1))) return SQLITE_CONSTRAINT;
	info->cost = 1000;
	info->rows = 100;
	return SQLITE_OK;
}

static int cursor_open(table *t, cursor **out) {
	*out = calloc(1, sizeof **out);
	return *out ? SQLITE_OK : SQLITE_NOMEM;
}

static int cursor_close(cursor *c) {
	if (c->rows) yodaCloseRows(c->table->def->handle, &c->rows);
	free(c->row.data);
	free(c);
	return SQLITE_OK;
}

static int cursor_filter(cursor *c, int index_number, const char *index_name, int count, sqlite3_value **values) {
	yoda_arg args[count + 1];
	read_args(args, count, values);
	c->position = 1;
	return yodaOpenRows(c->table->def->handle, &c->rows, args, count, &c->row) ? SQLITE_OK : SQLITE_ERROR;
}

static int cursor_next(cursor *c) {
	c->position++;
	return yodaNextRow(c->table->def->handle, &c->rows, &c->row) ? SQLITE_OK : SQLITE_ERROR;
}

static int cursor_eof(cursor *c) { return !c->rows; }

static int cursor_column(cursor *c, sqlite3_context *context, int column) {
	if (column < c->table->def->columns) set_result(context, &c->row, column);
	return SQLITE_OK;
}

static int cursor_rowid(cursor *c, int64_t *rowid) {
	*rowid = c->position;
	return SQLITE_OK;
}

static const module table_module = {
	.connect = table_connect, .best_index = table_best_index, .disconnect = table_disconnect,
	.open = cursor_open, .close = cursor_close, .filter = cursor_filter, .next = cursor_next,
	.eof = cursor_eof, .column = cursor_column, .rowid = cursor_rowid,
};

static void release_table(void *aux) {
	yodaRelease(((table_def *)aux)->handle);
	free(aux);
}

int yoda_create_table(sqlite3 *db, const char *name, const char *schema, int columns, uintptr_t handle) {
	table_def *def = malloc(sizeof *def + strlen(schema) + 1);
	if (!def) return SQLITE_NOMEM;
	def->handle = handle;
	def->columns = columns;
	strcpy(def->schema, schema);
	return sqlite3_create_module_v2(db, name, &table_module, def, release_table);
}
