#include "daemon/store/operation.h"

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "lib/text.h"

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

static void operation_clear(Operation *operation)
{
	records_clear(&operation->records);
	profiles_clear(&operation->profiles);
	if (operation->listing)
		operation->listing->destroy(operation->listing);
}

static void operation_free(Operation *operation)
{
	operation_clear(operation);
	free(operation);
}

static int refill(sqlite3 *db, void *userdata)
{
	Store *store = ((Operation *)userdata)->store;
	int r = profile_table_save(db, &store->profiles);

	return r == SQLITE_OK ? record_table_refill(db, store) : r;
}

static void word_notice(const Database *database, Error *notice)
{
	*notice = database->notice;
	if (!database->refilled)
		return;
	if (!notice->message[0])
		error_format(notice, "the database in %s was gone, so a new one is begun",
			     database->directory);
	text_append(notice->message, sizeof(notice->message),
		    " (the new one has the profiles and this host's measurements, from memory)");
}

void operation_transact(Operation *operation)
{
	const OperationKind *kind = operation->kind;
	Database database = { operation->store->directory, &store_schema,
			      operation->may_refill ? refill : NULL };

	if (!database.directory)
		return;
	if (!kind->patience_ms)
		operation->result =
			database_read(&database, kind->work, operation, &operation->error);
	operation->wrote = kind->patience_ms || (operation->result == 0 && database.refill);
	if (operation->wrote)
		operation->result =
			database_write(&database, kind->patience_ms ?: COMMAND_PATIENCE_MS,
				       kind->work, operation, &operation->error);
	if (operation->wrote && !kind->patience_ms && operation->result == 0)
		operation->result = 1;
	word_notice(&database, &operation->notice);
}

static void run_operation(WorkerTask *task)
{
	Operation *operation = (Operation *)task;

	(operation->kind->run ?: operation_transact)(operation);
}

static void apply(Operation *operation)
{
	Store *store = operation->store;

	/* A write that succeeds ends a problem; a read that does proves too little. */
	if (operation->wrote || (operation->result < 0 && !operation->kind->quiet)) {
		if (operation->result < 0 &&
		    !streq(store->problem.message, operation->error.message))
			log_message(LOG_WARNING, "%s", operation->error.message);
		store->problem = operation->error;
	}
	store->on_disk |= operation->wrote && operation->result >= 0;
	if (operation->notice.message[0]) {
		store->notice = operation->notice;
		log_message(LOG_WARNING, "%s", store->notice.message);
	}
	if (operation->kind->apply)
		operation->kind->apply(operation);
}

static void prepare(Operation *operation)
{
	const Store *store = operation->store;

	operation->may_refill = store->on_disk && (store->records.count || store->profiles.count);
}

static int submit_first(Store *store)
{
	Operation *operation = TAILQ_FIRST(&store->operations);

	if (!operation)
		return 0;
	prepare(operation);
	return worker_submit(&store->worker, store->event, &operation->task);
}

/* The first operation is applied, but for its records, which go in between the loop's other work.
 */
static int on_merge(sd_event_source *source, uint64_t now, void *userdata)
{
	Store *store = userdata;
	Operation *operation = TAILQ_FIRST(&store->operations);

	while (records_merge_slice(operation))
		if (store->merge_timer ||
		    timer_new(store->event, 1, on_merge, store, &store->merge_timer) >= 0) {
			timer_wake_in(store->merge_timer, 0);
			return 0;
		}
	TAILQ_REMOVE(&store->operations, operation, link);
	/* The thread exists, so this cannot fail. */
	(void)submit_first(store);
	if (operation->done)
		operation->done(operation->result < 0 ? operation->result : (int)operation->count,
				&operation->error, operation->userdata);
	operation_free(operation);
	return 0;
}

static void finish_operation(WorkerTask *task, bool closing)
{
	Operation *operation = (Operation *)task;

	apply(operation);
	if (!closing)
		on_merge(NULL, 0, operation->store);
}

int operation_start(Store *store, Operation *draft, StoreDone done, void *userdata)
{
	Operation *operation = malloc(sizeof(*operation));
	bool is_first = TAILQ_EMPTY(&store->operations);
	int r;

	if (!operation) {
		operation_clear(draft);
		return -ENOMEM;
	}
	*operation = *draft;
	operation->task = (WorkerTask){ run_operation, finish_operation };
	operation->store = store;
	operation->done = done;
	operation->userdata = userdata;
	TAILQ_INSERT_TAIL(&store->operations, operation, link);
	r = is_first ? submit_first(store) : 0;
	if (r < 0) {
		TAILQ_REMOVE(&store->operations, operation, link);
		operation_free(operation);
	}
	return r;
}

void operations_drain(Store *store)
{
	/* This runs and applies the first. */
	worker_free(TAKE_PTR(store->worker));
	for (Operation *operation = TAILQ_FIRST(&store->operations), *next; operation;
	     operation = next) {
		next = TAILQ_NEXT(operation, link);
		while (next && records_merge_slice(operation))
			;
		operation_free(operation);
		if (next && !next->listing) {
			prepare(next);
			run_operation(&next->task);
			apply(next);
		}
	}
	TAILQ_INIT(&store->operations);
}

void store_cancel(Store *store, const void *userdata)
{
	Operation *first = TAILQ_FIRST(&store->operations), *operation, *next;
	size_t count = 0;

	TAILQ_FOREACH(operation, &store->operations, link)
		count++;
	for (operation = first; operation; operation = next) {
		next = TAILQ_NEXT(operation, link);
		if (operation->userdata != userdata)
			continue;
		operation->done = NULL;
		if (operation == first || operation->kind->for_the_host ||
		    (count <= BACKLOG_MAX && !operation->listing))
			continue;
		TAILQ_REMOVE(&store->operations, operation, link);
		operation_free(operation);
	}
}
