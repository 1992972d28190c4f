/* Finds damage to the file while the memory can still make up for it. */
#include "daemon/base/timer.h"
#include "daemon/store/operation.h"

#define CHECK_INTERVAL (2 * USEC_PER_SEC)

static int verify(sqlite3 *db, void *userdata)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
	int r = sqlite3_exec(db, "SELECT * FROM records, profiles LIMIT 0", NULL, NULL, NULL);

	if (r == SQLITE_OK)
		r = sqlite3_prepare_v2(db, "PRAGMA quick_check(1)", -1, &statement, NULL);
	if (r == SQLITE_OK)
		r = sqlite3_step(statement);
	if (r != SQLITE_ROW)
		return r;
	return streq(column_text(statement, 0), "ok") ? SQLITE_OK : SQLITE_CORRUPT;
}

/* Zeroed where there is no file. */
static struct stat status_of_file(const Store *store)
{
	struct stat status;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" DATABASE_NAME, store->directory);
	return stat(path, &status) < 0 ? (struct stat){} : status;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void check(Operation *operation)
{
	Store *store = operation->store;
	struct stat status = status_of_file(store);

	if (!operation->may_refill || is_unchanged(&status, &store->checked))
		return;
	operation_transact(operation);
	if (operation->result > 0)
		store->checked = status;
}

void store_check(Store *store)
{
	static const OperationKind kind = { 0, verify, .run = check, .for_the_host = true,
					    .quiet = true };

	(void)operation_start(store, &(Operation){ .kind = &kind }, NULL, NULL);
}

static int on_timer(sd_event_source *timer, uint64_t now, void *userdata)
{
	Store *store = userdata;

	if (store->on_disk && TAILQ_EMPTY(&store->operations))
		store_check(store);
	timer_wake_in(timer, CHECK_INTERVAL);
	return 0;
}

int store_watch(Store *store)
{
	int r = timer_new(store->event, USEC_PER_SEC, on_timer, store, &store->check_timer);

	if (r >= 0)
		timer_wake_in(store->check_timer, CHECK_INTERVAL);
	return r;
}
