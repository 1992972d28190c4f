/* The store's operations on records. */
#include "daemon/store/operation.h"
#include "daemon/store/record-table.h"

/* A first launch waits for its probe, and a probe can be repeated. */
#define PROBE_PATIENCE_MS 500

/* Puts those of `fingerprint`, or all where that is NULL. Returns how many were taken. */
static int put_all(Records *records, const Records *more, const char *fingerprint)
{
	int count = 0;

	ARRAY_FOREACH(record, more->items, more->count) {
		int r = 0;

		if (!fingerprint || streq(record->fingerprint, fingerprint))
			r = records_put(records, record);
		if (r < 0)
			return r;
		count += r;
	}
	return count;
}

const Records *store_records(Store *store)
{
	return &store->records;
}

static int save(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_save(db, &operation->records, &operation->count);
}

static void keep_unsaved(Operation *operation)
{
	int r = put_all(&operation->store->unsaved, &operation->records, NULL);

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
	_cleanup_(operation_freep) Operation *operation =
		operation_new(store, &kind, done, userdata);

	if (!operation || put_all(&store->records, records, store->fingerprint) < 0)
		return -ENOMEM;
	if (store->directory) {
		operation->records = store->unsaved;
		store->unsaved = (Records){};
	}
	if (put_all(&operation->records, records, NULL) < 0)
		return -ENOMEM;
	return operation_start(TAKE_PTR(operation));
}

static void imported(Operation *operation)
{
	Store *store = operation->store;

	if (operation->result < 0)
		return;
	if (!store->directory)
		keep_unsaved(operation);
	if (put_all(&store->records, &operation->records, store->fingerprint) < 0)
		operation->result = -ENOMEM;
}

int store_import_records(Store *store, const Records *records, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, save, imported };
	_cleanup_(operation_freep) Operation *operation =
		operation_new(store, &kind, done, userdata);

	if (!operation || put_all(&operation->records, records, NULL) < 0)
		return -ENOMEM;
	return operation_start(TAKE_PTR(operation));
}

static int forget(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_delete(db, &operation->filter, &operation->count);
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
	Operation *operation = operation_new(store, &kind, done, userdata);

	if (!operation)
		return -ENOMEM;
	operation->filter = *filter;
	return operation_start(operation);
}

static int list(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_load(db, NULL, &operation->records);
}

static void hand_list_over(Operation *operation)
{
	Store *store = operation->store;

	if (operation->result <= 0) {
		records_clear(&operation->records);
		(void)put_all(&operation->records, &store->records, NULL);
	}
	(void)put_all(&operation->records, &store->unsaved, NULL);
	if (!operation->listed)
		return;
	if (operation->result < 0 && operation->records.count == 0)
		operation->listed(NULL, operation->userdata);
	else
		operation->listed(&operation->records, operation->userdata);
}

int store_list_records(Store *store, StoreListed listed, void *userdata)
{
	static const OperationKind kind = { 0, list, hand_list_over };
	Operation *operation = operation_new(store, &kind, NULL, userdata);

	if (!operation)
		return -ENOMEM;
	operation->listed = listed;
	return operation_start(operation);
}
