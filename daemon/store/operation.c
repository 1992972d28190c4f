#include "daemon/store/operation.h"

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
	"ALTER TABLE records ADD COLUMN method",
};

const Schema store_schema = { steps, ELEMENTSOF(steps), .readable_from = 1 };

static void operation_free(Operation *operation)
{
	records_clear(&operation->records);
	profiles_clear(&operation->profiles);
	free(operation);
}
DEFINE_CLEANUP(Operation *, operation_free)

static void run_operation(WorkerTask *task)
{
	Operation *operation = (Operation *)task;
	const OperationKind *kind = operation->kind;
	Database database = { .directory = operation->store->directory, .schema = &store_schema };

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

	LIST_REMOVE(operation, link);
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

int operation_start(Store *store, const Operation *draft, StoreDone done, void *userdata)
{
	Operation *operation = malloc(sizeof(*operation));
	int r;

	if (!operation)
		return -ENOMEM;
	*operation = *draft;
	operation->task = (WorkerTask){ run_operation, finish_operation };
	operation->store = store;
	operation->done = done;
	operation->userdata = userdata;
	operation->records = (Records){};
	operation->profiles = (Profiles){};
	r = records_put_all(&operation->records, &draft->records, NULL);
	if (r >= 0)
		r = profiles_put_all(&operation->profiles, &draft->profiles);
	if (r >= 0)
		r = worker_submit(&store->worker, store->event, &operation->task);
	if (r < 0)
		operation_free(operation);
	else
		LIST_INSERT_HEAD(&store->operations, operation, link);
	return r;
}

void store_cancel(Store *store, const void *userdata)
{
	Operation *operation, *next;
	size_t count = 0;

	LIST_FOREACH(operation, &store->operations, link)
		count++;
	for (operation = LIST_FIRST(&store->operations); operation; operation = next) {
		next = LIST_NEXT(operation, link);
		if (operation->userdata != userdata)
			continue;
		operation->done = NULL;
		operation->listed = NULL;
		if (count > BACKLOG_MAX && !operation->kind->for_the_host &&
		    worker_withdraw(store->worker, &operation->task))
			finish_operation(&operation->task, true);
	}
}
