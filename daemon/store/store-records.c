/* The store's operations on records. */
#include "daemon/base/timer.h"
#include "daemon/store/operation.h"

/* A first launch waits for its probe, and a probe can be repeated. */
#define PROBE_PATIENCE_MS 500

const Records *store_records(Store *store)
{
	return &store->records;
}

bool store_copy_record(Store *store, size_t index, Record *ret_record)
{
	bool found;

	pthread_mutex_lock(&store->mutex);
	found = index < store->records.count;
	if (found)
		*ret_record = store->records.items[index];
	pthread_mutex_unlock(&store->mutex);
	return found;
}

bool records_merge_slice(Operation *operation)
{
	uint64_t deadline = now_usec() + SLICE_TIME;
	size_t count = operation->kind->merges ? operation->records.count : 0;
	Store *store = operation->store;

	pthread_mutex_lock(&store->mutex);
	while (operation->result >= 0 && operation->merged < count && now_usec() < deadline) {
		const Record *record = &operation->records.items[operation->merged++];

		if (streq(record->fingerprint, store->fingerprint) &&
		    records_put(&store->records, record) < 0)
			operation->result = -ENOMEM;
	}
	pthread_mutex_unlock(&store->mutex);
	return operation->result >= 0 && operation->merged < count;
}

static int save(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_save(db, &operation->records, &operation->count);
}

static void keep_unsaved(Operation *operation)
{
	Store *store = operation->store;
	int r;

	pthread_mutex_lock(&store->mutex);
	r = records_put_all(&store->unsaved, &operation->records, NULL);
	pthread_mutex_unlock(&store->mutex);
	operation->count = MAX(r, 0);
}

static void added(Operation *operation)
{
	if (operation->result < 0 || !operation->store->directory)
		keep_unsaved(operation);
}

int store_add_records(Store *store, const Records *records, StoreDone done, void *userdata)
{
	static const OperationKind kind = { PROBE_PATIENCE_MS, save, added, .merges = true,
					    .for_the_host = true };
	Operation draft = { .kind = &kind };
	int r;

	pthread_mutex_lock(&store->mutex);
	if (store->directory) {
		draft.records = store->unsaved;
		store->unsaved = (Records){};
	}
	r = records_put_all(&store->records, records, store->fingerprint);
	pthread_mutex_unlock(&store->mutex);
	if (r < 0 || records_put_all(&draft.records, records, NULL) < 0) {
		records_clear(&draft.records);
		return -ENOMEM;
	}
	return operation_start(store, &draft, done, userdata);
}

static void imported(Operation *operation)
{
	if (!operation->store->directory)
		keep_unsaved(operation);
}

int store_import_records(Store *store, Records *records, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, save, imported, .merges = true };
	Operation draft = { .kind = &kind, .records = *records };

	*records = (Records){};
	return operation_start(store, &draft, done, userdata);
}

static int forget(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_forget(db, &operation->filter, &operation->count);
}

static void forgotten(Operation *operation)
{
	Store *store = operation->store;

	if (operation->result < 0)
		return;
	pthread_mutex_lock(&store->mutex);
	records_remove(&store->records, &operation->filter);
	operation->count += records_remove(&store->unsaved, &operation->filter);
	pthread_mutex_unlock(&store->mutex);
}

int store_forget_records(Store *store, const RecordFilter *filter, StoreDone done, void *userdata)
{
	static const OperationKind kind = { COMMAND_PATIENCE_MS, forget, forgotten };
	Operation draft = { .kind = &kind, .filter = *filter };

	return operation_start(store, &draft, done, userdata);
}

static int load_own(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_load(db, operation->store->fingerprint, &operation->records, NULL);
}

int store_refresh_records(Store *store, StoreDone done, void *userdata)
{
	static const OperationKind kind = { 0, load_own, .merges = true };

	return operation_start(store, &(Operation){ .kind = &kind }, done, userdata);
}

static int load_all(sqlite3 *db, void *userdata)
{
	Operation *operation = userdata;

	return record_table_load(db, NULL, &operation->records, &operation->listing->unreadable);
}

static void list(Operation *operation)
{
	RecordListing *listing = operation->listing;
	Records *records = &operation->records;
	Store *store = operation->store;
	Record record;

	operation_transact(operation);
	if (operation->result <= 0) {
		records_clear(records);
		for (size_t i = 0; store_copy_record(store, i, &record); i++)
			(void)records_append(records, &record);
	}
	pthread_mutex_lock(&store->mutex);
	(void)records_put_all(records, &store->unsaved, NULL);
	pthread_mutex_unlock(&store->mutex);

	operation->count = records->count;
	ARRAY_FOREACH(item, records->items, records->count)
		listing->unused += !streq(item->fingerprint, store->fingerprint);
	records_keep_only(records, &listing->filter);
	listing->digest(listing, records);
	records_clear(records);
}

static void listed(Operation *operation)
{
	if (operation->count > 0)
		operation->result = 0;
}

int store_list_records(Store *store, RecordListing *listing, StoreDone done, void *userdata)
{
	static const OperationKind kind = { 0, load_all, listed, list };
	Operation draft = { .kind = &kind, .listing = listing };

	return operation_start(store, &draft, done, userdata);
}
