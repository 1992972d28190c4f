#include "daemon/store/operation.h"

static int load(sqlite3 *db, void *userdata)
{
	Store *store = userdata;
	int r = record_table_load(db, store->fingerprint, &store->records);

	return r == SQLITE_OK ? profile_table_load(db, &store->profiles) : r;
}

int store_open(sd_event *event, const char *directory, const char *fingerprint, Store **ret_store)
{
	_cleanup_(store_freep) Store *store = calloc(1, sizeof(*store));
	Database database = { .directory = directory, .schema = &store_schema };

	if (!store)
		return -ENOMEM;
	store->event = sd_event_ref(event);
	snprintf(store->fingerprint, sizeof(store->fingerprint), "%s", fingerprint);
	if (directory) {
		store->directory = strdup(directory);
		if (!store->directory)
			return -ENOMEM;
		if (database_read(&database, load, store, &store->problem) <= 0) {
			records_clear(&store->records);
			profiles_clear(&store->profiles);
		}
		store->unread = store->problem.message[0];
		store->notice = database.notice;
	}
	*ret_store = TAKE_PTR(store);
	return 0;
}

void store_free(Store *store)
{
	if (!store)
		return;
	worker_free(store->worker);
	records_clear(&store->records);
	records_clear(&store->unsaved);
	profiles_clear(&store->profiles);
	sd_event_unref(store->event);
	free(store->directory);
	free(store);
}

const char *store_problem(const Store *store)
{
	if (store->problem.message[0])
		return store->problem.message;
	return store->notice.message[0] ? store->notice.message : NULL;
}

bool store_is_unreadable(const Store *store)
{
	return store->unread && store->problem.message[0];
}
