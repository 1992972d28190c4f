/* Records as rows of the database. */
#include <math.h>

#include "daemon/store/operation.h"
#include "lib/text.h"

/* Returns false for a value that is none that we write. */
static bool read_column(sqlite3_stmt *statement, int column, Record *record)
{
	const Field *field = &record_fields[column];
	void *member = field_in(field, record);
	int64_t value;

	switch (field->type) {
	case FIELD_TEXT:
		snprintf(member, field->size, "%s", column_text(statement, column));
		return true;
	case FIELD_COUNT:
	case FIELD_ID:
		value = sqlite3_column_int64(statement, column);
		*(int *)member = (int)value;
		return value >= (field->type == FIELD_ID ? -1 : !field->takes_zero) &&
		       value <= ID_SET_SIZE;
	case FIELD_INTEGER:
		*(int64_t *)member = sqlite3_column_int64(statement, column);
		return true;
	case FIELD_NUMBER:
		*(double *)member = sqlite3_column_double(statement, column);
		return isfinite(*(double *)member) && *(double *)member >= 0;
	default:
		return field_parse(field, column_text(statement, column), record) >= 0;
	}
}

int record_table_load(sqlite3 *db, const char *fingerprint, Records *records,
		      size_t *ret_unreadable)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db,
				   fingerprint ? "SELECT * FROM records WHERE fingerprint = ?"
					       : "SELECT * FROM records",
				   -1, &statement, NULL);
	size_t unreadable = 0;

	if (r != SQLITE_OK)
		return r;
	if (fingerprint)
		sqlite3_bind_text(statement, 1, fingerprint, -1, SQLITE_STATIC);
	records_clear(records);
	while ((r = sqlite3_step(statement)) == SQLITE_ROW) {
		Record record = {};
		/* An older file ends before the last fields. */
		int column = 0, columns = MIN(sqlite3_column_count(statement), RECORD_FIELD_COUNT);

		while (column < columns && read_column(statement, column, &record))
			column++;
		if (column < columns)
			unreadable++;
		else if (records_append(records, &record) < 0)
			return SQLITE_NOMEM;
	}
	if (ret_unreadable)
		*ret_unreadable = unreadable;
	return r == SQLITE_DONE ? SQLITE_OK : r;
}

static int write_column(sqlite3_stmt *statement, int column, const Record *record)
{
	const Field *field = &record_fields[column];
	_cleanup_(json_decrefp) json_t *value = field_to_json(field, record);

	if (field->type == FIELD_NUMBER)
		return sqlite3_bind_double(statement, column + 1, json_real_value(value));
	if (field->type == FIELD_ID || json_is_integer(value))
		return sqlite3_bind_int64(statement, column + 1,
					  value ? json_integer_value(value) : -1);
	return sqlite3_bind_text(statement, column + 1, json_string_value(value) ?: "", -1,
				 SQLITE_TRANSIENT);
}

static int prepare_save(sqlite3 *db, sqlite3_stmt **ret_statement)
{
	/* The rule of records_put() again, since the clean record may be another process's. */
	static const char sql[] =
		"REPLACE INTO records SELECT ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"
		" WHERE ?13 IN ('ok', 'unsupported') OR NOT EXISTS (SELECT 1 FROM records"
		" WHERE (fingerprint, workload, shape, dtype, cores, threads, instances, core_kind,"
		" nodes, checked_node) = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
		" AND status IN ('ok', 'unsupported'))";

	return sqlite3_prepare_v2(db, sql, -1, ret_statement, NULL);
}

static int save_one(sqlite3_stmt *statement, const Record *record)
{
	int r = SQLITE_OK;

	for (int column = 0; column < RECORD_FIELD_COUNT && r == SQLITE_OK; column++)
		r = write_column(statement, column, record);
	return r == SQLITE_OK ? statement_run(statement) : r;
}

int record_table_save(sqlite3 *db, const Records *records, size_t *ret_count)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = prepare_save(db, &statement);
	size_t count = 0;

	for (size_t i = 0; i < records->count && r == SQLITE_OK; i++) {
		r = save_one(statement, &records->items[i]);
		count += sqlite3_changes(db);
	}
	*ret_count = count;
	return r;
}

int record_table_refill(sqlite3 *db, Store *store)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = prepare_save(db, &statement);
	Record record;

	for (size_t i = 0; r == SQLITE_OK && store_copy_record(store, i, &record); i++)
		r = save_one(statement, &record);
	return r;
}

int record_table_forget(sqlite3 *db, const RecordFilter *filter, size_t *ret_count)
{
	static const char sql[] =
		"DELETE FROM records WHERE ?1 IN ('', fingerprint) AND ?3 IN ('', workload)"
		" AND (?2 = '' OR ?2 != fingerprint) AND ?4 IN ('', shape) AND (?5 = '' OR "
		"instr(?5, dtype))";
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	char dtypes[DTYPE_TEXT_MAX] = "";
	const char *values[] = { filter->fingerprint, filter->other_than,
				 workload_names[filter->workload],
				 filter->shape.m ? SHAPE_TEXT(filter->shape) : NULL, dtypes };

	DTYPE_FOREACH(dtype, filter->dtype)
		text_append(dtypes, sizeof(dtypes), "%s ", dtype_names[dtype]);
	for (int i = 0; i < (int)ELEMENTSOF(values) && r == SQLITE_OK; i++)
		r = sqlite3_bind_text(statement, i + 1, values[i] ?: "", -1, SQLITE_STATIC);
	if (r == SQLITE_OK)
		r = statement_run(statement);
	*ret_count = sqlite3_changes(db);
	return r;
}
