#include "daemon/store/record-table.h"

#include <math.h>

#include "lib/parse.h"

/* A statement, and the column or parameter that comes next: both go in the table's order. */
typedef struct Cursor {
	sqlite3_stmt *statement;
	int next;
	bool bad; /* a value was none that we write */
} Cursor;

static const char *take_text(Cursor *cursor)
{
	return column_text(cursor->statement, cursor->next++);
}

static void take_copy(Cursor *cursor, char *buffer, size_t size)
{
	const char *text = take_text(cursor);

	memcpy(buffer, text, strnlen(text, size - 1));
}

static int take_word(Cursor *cursor, const char *const *words, size_t count)
{
	int index = parse_word(take_text(cursor), words, count);

	cursor->bad |= index < 0;
	return MAX(index, 0);
}

static int take_count(Cursor *cursor, int minimum)
{
	int64_t value = sqlite3_column_int64(cursor->statement, cursor->next++);

	cursor->bad |= value < minimum || value > ID_SET_SIZE;
	return (int)value;
}

static double take_number(Cursor *cursor)
{
	double value = sqlite3_column_double(cursor->statement, cursor->next++);

	cursor->bad |= !isfinite(value) || value < 0;
	return value;
}

static bool read_row(sqlite3_stmt *statement, Record *record)
{
	Cursor cursor = { .statement = statement };

	take_copy(&cursor, record->fingerprint, sizeof(record->fingerprint));
	record->workload = take_word(&cursor, workload_names, WORKLOAD_COUNT);
	cursor.bad |= shape_parse(take_text(&cursor), &record->shape) < 0;
	record->dtype = take_word(&cursor, dtype_names, DTYPE_AUTO);
	record->cores = take_count(&cursor, 1);
	record->threads = take_count(&cursor, 1);
	record->instances = take_count(&cursor, 1);
	record->core_kind = take_count(&cursor, 0);
	record->nodes = take_count(&cursor, 0);
	record->checked_node = take_count(&cursor, -1);
	cursor.bad |= id_set_parse(take_text(&cursor), &record->cpus) < 0;
	record->budget_cores = take_count(&cursor, 0);
	record->status = take_word(&cursor, record_status_names, RECORD_STATUS_COUNT);
	take_copy(&cursor, record->detail, sizeof(record->detail));
	take_copy(&cursor, record->implementation, sizeof(record->implementation));
	record->gflops = take_number(&cursor);
	record->median_us = take_number(&cursor);
	record->spread = take_number(&cursor);
	record->create_us = take_number(&cursor);
	record->parallel_us = take_number(&cursor);
	record->measured_at = sqlite3_column_int64(statement, cursor.next++);
	take_copy(&cursor, record->kernel, sizeof(record->kernel));
	take_copy(&cursor, record->onednn, sizeof(record->onednn));
	return !cursor.bad;
}

int record_table_load(sqlite3 *db, const char *fingerprint, Records *records)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db,
				   fingerprint ? "SELECT * FROM records WHERE fingerprint = ?"
					       : "SELECT * FROM records",
				   -1, &statement, NULL);

	if (r != SQLITE_OK)
		return r;
	if (fingerprint)
		sqlite3_bind_text(statement, 1, fingerprint, -1, SQLITE_STATIC);
	records_clear(records);
	while ((r = sqlite3_step(statement)) == SQLITE_ROW) {
		Record record = {};

		if (read_row(statement, &record) && records_append(records, &record) < 0)
			return SQLITE_NOMEM;
	}
	return r == SQLITE_DONE ? SQLITE_OK : r;
}

static void give_text(Cursor *cursor, const char *text)
{
	cursor->bad |= sqlite3_bind_text(cursor->statement, ++cursor->next, text, -1,
					 SQLITE_TRANSIENT) != SQLITE_OK;
}

static void give_integer(Cursor *cursor, int64_t value)
{
	sqlite3_bind_int64(cursor->statement, ++cursor->next, value);
}

static void give_number(Cursor *cursor, double value)
{
	sqlite3_bind_double(cursor->statement, ++cursor->next, value);
}

static int write_row(sqlite3_stmt *statement, const Record *record)
{
	Cursor cursor = { .statement = statement };

	give_text(&cursor, record->fingerprint);
	give_text(&cursor, workload_names[record->workload]);
	give_text(&cursor, SHAPE_TEXT(record->shape));
	give_text(&cursor, dtype_names[record->dtype]);
	give_integer(&cursor, record->cores);
	give_integer(&cursor, record->threads);
	give_integer(&cursor, record->instances);
	give_integer(&cursor, record->core_kind);
	give_integer(&cursor, record->nodes);
	give_integer(&cursor, record->checked_node);
	give_text(&cursor, ID_SET_TEXT(&record->cpus));
	give_integer(&cursor, record->budget_cores);
	give_text(&cursor, record_status_names[record->status]);
	give_text(&cursor, record->detail);
	give_text(&cursor, record->implementation);
	give_number(&cursor, record->gflops);
	give_number(&cursor, record->median_us);
	give_number(&cursor, record->spread);
	give_number(&cursor, record->create_us);
	give_number(&cursor, record->parallel_us);
	give_integer(&cursor, (int64_t)record->measured_at);
	give_text(&cursor, record->kernel);
	give_text(&cursor, record->onednn);
	return cursor.bad ? SQLITE_NOMEM : statement_run(statement);
}

int record_table_save(sqlite3 *db, const Records *records, size_t *ret_count)
{
	/* The rule is applied here too, since the clean record may be another process's. */
	static const char sql[] =
		"REPLACE INTO records SELECT ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"
		" WHERE ?13 IN ('ok', 'unsupported') OR NOT EXISTS (SELECT 1 FROM records"
		" WHERE (fingerprint, workload, shape, dtype, cores, threads, instances, core_kind,"
		" nodes, checked_node) = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
		" AND status IN ('ok', 'unsupported'))";
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	size_t count = 0;

	for (size_t i = 0; i < records->count && r == SQLITE_OK; i++) {
		r = write_row(statement, &records->items[i]);
		count += sqlite3_changes(db);
	}
	if (r == SQLITE_OK)
		*ret_count = count;
	return r;
}

int record_table_delete(sqlite3 *db, const RecordFilter *filter, size_t *ret_count)
{
	static const char sql[] =
		"DELETE FROM records WHERE ?1 IN ('', fingerprint) AND (?2 = '' OR ?2 != "
		"fingerprint)"
		" AND ?3 IN ('', workload) AND ?4 IN ('', shape) AND ?5 IN ('', dtype)";
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	Cursor cursor = { .statement = statement };

	if (r != SQLITE_OK)
		return r;
	give_text(&cursor, filter->fingerprint);
	give_text(&cursor, filter->other_than);
	give_text(&cursor, workload_names[filter->workload] ?: "");
	give_text(&cursor, filter->shape.m ? SHAPE_TEXT(filter->shape) : "");
	give_text(&cursor, dtype_names[filter->dtype] ?: "");
	r = cursor.bad ? SQLITE_NOMEM : statement_run(statement);
	if (r == SQLITE_OK)
		*ret_count = sqlite3_changes(db);
	return r;
}
