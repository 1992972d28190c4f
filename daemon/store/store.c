#include "daemon/store/operation.h"

static int load(sqlite3 *db, void *userdata)
{
	Store *store = userdata;
	int r = record_table_load(db, store->fingerprint, &store->records, NULL);

	return r == SQLITE_OK ? profile_table_load(db, &store->profiles) : r;
}

int store_open(sd_event *event, const char *directory, const char *fingerprint, Store **ret_store)
{
	_cleanup_(store_freep) Store *store = calloc(1, sizeof(*store));
	Database database = { .directory = directory, .schema = &store_schema };

	if (!store)
		return -ENOMEM;
	pthread_mutex_init(&store->mutex, NULL);
	TAILQ_INIT(&store->operations);
	store->event = sd_event_ref(event);
	snprintf(store->fingerprint, sizeof(store->fingerprint), "%s", fingerprint);
	if (directory) {
		store->directory = strdup(directory);
		if (!store->directory)
			return -ENOMEM;
		store->on_disk = database_read(&database, load, store, &store->problem) > 0;
		if (!store->on_disk) {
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
	if (store->check_timer && store->unsaved.count)
		(void)store_add_records(store, &(Records){}, NULL, NULL);
	if (store->check_timer)
		store_check(store);
	operations_drain(store);
	sd_event_source_disable_unref(store->check_timer);
	sd_event_source_disable_unref(store->merge_timer);
	records_clear(&store->records);
	records_clear(&store->unsaved);
	profiles_clear(&store->profiles);
	sd_event_unref(store->event);
	free(store->directory);
	free(store);
}

const char *store_problem(const Store *store)
{
	return store->problem.message[0] ? store->problem.message : store_notice(store);
}

const char *store_notice(const Store *store)
{
	return store->notice.message[0] ? store->notice.message : NULL;
}

bool store_is_unreadable(const Store *store)
{
	return store->unread && store->problem.message[0];
}
