#include "daemon/store/operation.h"
#include "daemon/store/record-table.h"

/* Callers who hang up escape the limit on connections, so past this their work is dropped. */
#define BACKLOG_MAX 64

/* Every launch without the service parses this, so it is kept short. */
static const char *const steps[] = {
	"CREATE TABLE records (fingerprint, workload, shape, dtype, cores, threads, instances,"
	" core_kind, nodes, checked_node, cpus, budget_cores, status, detail, implementation,"
	" gflops, median_us, spread, create_us, parallel_us, measured_at, kernel, onednn,"
	" PRIMARY KEY (fingerprint, workload, shape, dtype, cores, threads, instances, core_kind,"
	" nodes, checked_node)) WITHOUT ROWID;"
	"CREATE TABLE profiles (uid, name, fingerprint, command_key, program_key, body,"
	" PRIMARY KEY (uid, name, fingerprint));",
};

static const Schema current_schema = { steps, ELEMENTSOF(steps) };

static int load(sqlite3 *db, void *userdata)
{
	Store *store = userdata;
	int r = record_table_load(db, store->fingerprint, &store->records);

	return r == SQLITE_OK ? profile_table_load(db, &store->profiles) : r;
}

int store_open(sd_event *event, const char *directory, const char *fingerprint, Store **ret_store)
{
	_cleanup_(store_freep) Store *store = calloc(1, sizeof(*store));
	Database database = { .directory = directory, .schema = &current_schema };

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

static void run_operation(WorkerTask *task)
{
	Operation *operation = (Operation *)task;
	const OperationKind *kind = operation->kind;
	Database database = { .directory = operation->store->directory, .schema = &current_schema };

	if (!database.directory)
		return;
	if (kind->patience_ms > 0)
		operation->result = database_write(&database, kind->patience_ms, kind->work,
						   operation, &operation->error);
	else
		operation->result =
			database_read(&database, kind->work, operation, &operation->error);
	operation->notice = database.notice;
}

static void finish_operation(WorkerTask *task, bool closing)
{
	_cleanup_(operation_freep) Operation *operation = (Operation *)task;
	Store *store = operation->store;
	Operation **link = &store->operations;

	while (*link != operation)
		link = &(*link)->next;
	*link = operation->next;
	if (closing)
		return;

	/* A write that succeeds ends a problem; a read that does proves too little. */
	if (operation->result < 0 || operation->kind->patience_ms > 0)
		store->problem = operation->error;
	if (operation->notice.message[0])
		store->notice = operation->notice;
	operation->kind->apply(operation);
	if (operation->done)
		operation->done(operation->result < 0 ? operation->result : (int)operation->count,
				&operation->error, operation->userdata);
}

Operation *operation_new(Store *store, const OperationKind *kind, StoreDone done, void *userdata)
{
	Operation *operation = malloc(sizeof(*operation));

	if (operation)
		*operation = (Operation){
			.task = { .run = run_operation, .finish = finish_operation },
			.kind = kind,
			.store = store,
			.done = done,
			.userdata = userdata,
		};
	return operation;
}

void operation_free(Operation *operation)
{
	if (!operation)
		return;
	records_clear(&operation->records);
	profiles_clear(&operation->profiles);
	free(operation);
}

int operation_start(Operation *operation)
{
	Store *store = operation->store;
	int r = store->worker ? 0 : worker_new(store->event, &store->worker);

	if (r < 0) {
		operation_free(operation);
		return r;
	}
	operation->next = store->operations;
	store->operations = operation;
	worker_submit(store->worker, &operation->task);
	return 0;
}

void store_cancel(Store *store, const void *userdata)
{
	size_t count = 0;

	for (const Operation *operation = store->operations; operation; operation = operation->next)
		count++;
	for (Operation *operation = store->operations, *next; operation; operation = next) {
		next = operation->next;
		if (operation->userdata != userdata)
			continue;
		operation->done = NULL;
		operation->listed = NULL;
		if (count > BACKLOG_MAX && !operation->kind->for_the_host &&
		    worker_withdraw(store->worker, &operation->task))
			finish_operation(&operation->task, true);
	}
}
