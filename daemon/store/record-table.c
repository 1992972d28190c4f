#include "daemon/store/record-table.h"

#include <math.h>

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
		int column = 0;

		while (column < RECORD_FIELD_COUNT && read_column(statement, column, &record))
			column++;
		if (column == RECORD_FIELD_COUNT && records_append(records, &record) < 0)
			return SQLITE_NOMEM;
	}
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
		for (int column = 0; column < RECORD_FIELD_COUNT && r == SQLITE_OK; column++)
			r = write_column(statement, column, &records->items[i]);
		if (r == SQLITE_OK)
			r = statement_run(statement);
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
	const char *values[] = { filter->fingerprint, filter->other_than,
				 workload_names[filter->workload],
				 filter->shape.m ? SHAPE_TEXT(filter->shape) : NULL,
				 dtype_names[filter->dtype] };

	for (int i = 0; i < (int)ELEMENTSOF(values) && r == SQLITE_OK; i++)
		r = sqlite3_bind_text(statement, i + 1, values[i] ?: "", -1, SQLITE_STATIC);
	if (r == SQLITE_OK)
		r = statement_run(statement);
	if (r == SQLITE_OK)
		*ret_count = sqlite3_changes(db);
	return r;
}
