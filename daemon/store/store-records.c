/* The store's operations on records. */
#include <math.h>

#include "daemon/store/operation.h"
#include "lib/text.h"

/* A first launch waits for its probe, and a probe can be repeated. */
#define PROBE_PATIENCE_MS 500

const Records *store_records(Store *store)
{
	return &store->records;
}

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
		/* An older file ends before the last fields. */
		int column = 0, columns = MIN(sqlite3_column_count(statement), RECORD_FIELD_COUNT);

		while (column < columns && read_column(statement, column, &record))
			column++;
		if (column == columns && records_append(records, &record) < 0)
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

static int save(sqlite3 *db, void *userdata)
{
	/* The rule of records_put() again, since the clean record may be another process's. */
	static const char sql[] =
		"REPLACE INTO records SELECT ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?"
		" WHERE ?13 IN ('ok', 'unsupported') OR NOT EXISTS (SELECT 1 FROM records"
		" WHERE (fingerprint, workload, shape, dtype, cores, threads, instances, core_kind,"
		" nodes, checked_node) = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
		" AND status IN ('ok', 'unsupported'))";
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	Operation *operation = userdata;

	operation->count = 0;
	for (size_t i = 0; i < operation->records.count && r == SQLITE_OK; i++) {
		for (int column = 0; column < RECORD_FIELD_COUNT && r == SQLITE_OK; column++)
			r = write_column(statement, column, &operation->records.items[i]);
		if (r == SQLITE_OK)
			r = statement_run(statement);
		operation->count += sqlite3_changes(db);
	}
	return r;
}

static void keep_unsaved(Operation *operation)
{
	int r = records_put_all(&operation->store->unsaved, &operation->records, NULL);

	operation->count = MAX(r, 0);
}

static void added(Operation *operation)
{
	if (operation->result < 0 || !operation->store->directory)
		keep_unsaved(operation);
}

int store_add_records(Store *store, const Records *records, StoreDone done, void *userdata)
{
	static const OperationKind kind = { PROBE_PATIENCE_MS, save, added, .for_the_host = true };
	Operation draft = { .kind = &kind };
	int r;

	if (records_put_all(&store->records, records, store->fingerprint) < 0 ||
	    (store->directory && records_put_all(&store->unsaved, records, NULL) < 0))
		return -ENOMEM;
	draft.records = store->directory ? store->unsaved : *records;
	r = operation_start(store, &draft, done, userdata);
	if (r >= 0 && store->directory)
		records_clear(&store->unsaved);
	return r;
}

static void imported(Operation *operation)
{
	Store *store = operation->store;

	if (operation->result < 0)
		return;
	if (!store->directory)
		keep_unsaved(operation);
	if (records_put_all(&store->records, &operation->records, store->fingerprint) < 0)
		operation->result = -ENOMEM;
}

int store_import_records(Store *store, const Records *records, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, save, imported };
	Operation draft = { .kind = &kind, .records = *records };

	return operation_start(store, &draft, done, userdata);
}

static int forget(sqlite3 *db, void *userdata)
{
	static const char sql[] =
		"DELETE FROM records WHERE ?1 IN ('', fingerprint) AND ?3 IN ('', workload)"
		" AND (?2 = '' OR ?2 != fingerprint) AND ?4 IN ('', shape) AND (?5 = '' OR "
		"instr(?5, dtype))";
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	Operation *operation = userdata;
	const RecordFilter *filter = &operation->filter;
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
	operation->count = sqlite3_changes(db);
	return r;
}

static void forgotten(Operation *operation)
{
	if (operation->result < 0)
		return;
	records_remove(&operation->store->records, &operation->filter);
	operation->count += records_remove(&operation->store->unsaved, &operation->filter);
}

int store_forget_records(Store *store, const RecordFilter *filter, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, forget, forgotten };
	Operation draft = { .kind = &kind, .filter = *filter };

	return operation_start(store, &draft, done, userdata);
}

static int list(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_load(db, NULL, &operation->records);
}

static void hand_list_over(Operation *operation)
{
	Records *records = &operation->records;
	Store *store = operation->store;

	if (operation->result <= 0) {
		records_clear(records);
		(void)records_put_all(records, &store->records, NULL);
	}
	(void)records_put_all(records, &store->unsaved, NULL);
	if (operation->listed)
		operation->listed(operation->result >= 0 || records->count ? records : NULL,
				  operation->userdata);
}

int store_list_records(Store *store, StoreListed listed, void *userdata)
{
	static const OperationKind kind = { 0, list, hand_list_over };
	Operation draft = { .kind = &kind, .listed = listed };

	return operation_start(store, &draft, NULL, userdata);
}
