#include "daemon/probe/prober.h"

#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "daemon/base/timer.h"
#include "daemon/probe/cpus.h"
#include "daemon/probe/need.h"

/* Nothing tells an embedded daemon of another's leases, or that another's probe has ended. */
#define POLL_INTERVAL (25 * USEC_PER_MSEC)

static void on_caught_up(int result, const Error *error, void *userdata)
{
	((Prober *)userdata)->lock.catching_up = false;
}

/* Never blocks: ask again until it returns true. By then the store has what the others measured. */
static bool lock_take(Prober *prober)
{
	ProbeLock *lock = &prober->lock;

	if (!lease_table_is_shared(prober->context->table) || lock->held)
		return !lock->catching_up;
	lock->folder = lock->folder ?: opendir(prober->context->folder);
	lock->held = !lock->folder || flock(dirfd(lock->folder), LOCK_EX | LOCK_NB) == 0 ||
		     errno != EWOULDBLOCK;
	lock->was_refused |= !lock->held;
	if (lock->held && lock->was_refused)
		lock->catching_up =
			store_refresh_records(prober->context->store, on_caught_up, prober) >= 0;
	return lock->held && !lock->catching_up;
}

static void lock_release(Prober *prober)
{
	if (prober->lock.catching_up)
		store_cancel(prober->context->store, prober);
	closedirp(&prober->lock.folder);
	prober->lock = (ProbeLock){};
}

static void abandon_child(Prober *prober)
{
	prober->running = NULL;
	if (prober->child)
		child_kill(prober->child);
}

static void hand_back(Prober *prober, ProbeRun *run)
{
	/* By now the disk has the records, for the daemon that probes next. */
	if (prober->run_count == 0)
		lock_release(prober);
	run->done(run);
}

static void on_stored(int result, const Error *error, void *userdata)
{
	ProbeRun *run = userdata;

	hand_back(run->prober, run);
}

/* Takes the run off the list, and stores its records. Returns whether `stored` will be called. */
static bool remove_run(Prober *prober, ProbeRun *run, StoreDone stored)
{
	_cleanup_(records_clear) Records records = {};
	size_t kept = 0;

	ARRAY_FOREACH(other, prober->runs, prober->run_count)
		if (*other != run)
			prober->runs[kept++] = *other;
	if (kept == prober->run_count)
		return false;
	prober->run_count = kept;
	if (prober->running == run)
		abandon_child(prober);
	if (run->left + run->measured > 0)
		rate_limit_spend(prober->context, run->uid, run->exempt);
	timer_wake_in(prober->timer, 0);
	return probe_run_records(run, &records) >= 0 && records.count > 0 &&
	       store_add_records(prober->context->store, &records, stored, run) >= 0 && stored;
}

static void finish(Prober *prober, ProbeRun *run, ProbeResult result)
{
	/* The service's records are in force at once, and a launch does not wait for its disk. */
	bool waits = run->priority != PROBE_PRIORITY_LAUNCH ||
		     lease_table_is_shared(prober->context->table);

	run->result = result;
	if (!remove_run(prober, run, waits ? on_stored : NULL))
		hand_back(prober, run);
}

static void fail(Prober *prober, ProbeRun *run, int code)
{
	if (!run->error.message[0])
		error_format(&run->error, "cannot probe: %s", strerror(-code));
	finish(prober, run, PROBE_ERROR);
}

static void on_result(const Record *result, bool overdue, void *userdata)
{
	Prober *prober = userdata;
	ProbeRun *run = TAKE_PTR(prober->running);
	int r;

	child_free(TAKE_PTR(prober->child));
	load_set_probe_cpus(prober->context->load, &(IdSet){});
	timer_wake_in(prober->timer, 0);
	if (!run || (overdue && prober->cut_by_limit))
		return;
	if (result->onednn[0])
		memcpy(prober->context->software.onednn, result->onednn, sizeof(result->onednn));
	r = probe_run_add(run, result, prober->context->software.kernel,
			  clock_usec(CLOCK_REALTIME));
	if (r < 0)
		fail(prober, run, r);
}

static int begin(Prober *prober, ProbeRun *run)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	ProbeContext *context = prober->context;
	int r;

	if (lease_table_begin(context->table, &transaction, NULL) >= 0)
		run->busy_cpus = load_busy_cpus(context->load);
	r = probe_run_begin(run, store_records(context->store), &prober->context->software,
			    clock_usec(CLOCK_REALTIME));
	if (run->priority == PROBE_PRIORITY_LAUNCH && run->doubtful.count > 0)
		probe_note_retry(context, &run->scope);
	return r;
}

static uint64_t time_left(const ProbeRun *run)
{
	return run->time_limit - MIN(now_usec() - run->submitted, run->time_limit);
}

static int measure_next(Prober *prober, ProbeRun *run)
{
	ProbeContext *context = prober->context;
	ProbeCpus free_cpus = probe_cpus_find(context, &run->budget);
	uint64_t left = time_left(run), patience = probe_run_patience(run);
	int r = run->begun ? 0 : begin(prober, run);

	run->memory = probe_memory_allowed(context->topology, &free_cpus.cpus) ?: 1;
	if (r >= 0)
		r = probe_run_next(run, context->topology, &free_cpus.cpus, free_cpus.cpu_limit,
				   context->config->tie_tolerance);
	if (r < 0 || run->result)
		return r;
	r = child_start(context->event, &run->setup, MIN(left, patience), on_result, prober,
			&prober->child, &run->error);
	if (r < 0)
		return r;
	prober->running = run;
	prober->cut_by_limit = left < patience;
	load_set_probe_cpus(context->load, &run->setup.record.cpus);
	return 0;
}

/* A run that is out of time, or else the most urgent. */
static ProbeRun *pick(const Prober *prober)
{
	ProbeRun *best = NULL;

	ARRAY_FOREACH(run, prober->runs, prober->run_count) {
		if (time_left(*run) == 0)
			return *run;
		if (!best || (*run)->priority < best->priority)
			best = *run;
	}
	return best;
}

static void advance(Prober *prober, ProbeRun *run)
{
	int r;

	if (time_left(run) == 0) {
		finish(prober, run, PROBE_OUT_OF_TIME);
	} else if (!run->begun && !rate_limit_allows(prober->context, run->uid, run->exempt)) {
		finish(prober, run, PROBE_COMPLETE);
	} else if (!lock_take(prober)) {
		if (now_usec() - run->submitted > probe_run_patience(run))
			finish(prober, run, PROBE_LOCKED_OUT);
		else
			timer_wake_in(prober->timer, POLL_INTERVAL);
	} else if ((r = measure_next(prober, run)) < 0) {
		fail(prober, run, r);
	} else if (run->result) {
		finish(prober, run, run->result);
	}
}

/* Ends at once a measurement on any core that a lease now holds. */
static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	Prober *prober = userdata;
	IdSet cores, unused;

	if (!prober->running)
		return;
	cores = topology_cores_of(prober->context->topology, &prober->running->setup.record.cpus);
	unused = probe_idle_cores(prober->context);
	if (!id_set_contains(&unused, &cores))
		abandon_child(prober);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Prober *prober = userdata;
	ProbeRun *run = prober->child ? NULL : pick(prober);

	if (run)
		advance(prober, run);
	if (prober->running && lease_table_is_shared(prober->context->table)) {
		_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;

		if (lease_table_begin(prober->context->table, &transaction, NULL) >= 0)
			on_lease_changed(NULL, prober);
		timer_wake_in(prober->timer, POLL_INTERVAL);
	}
	if (prober->running && prober->running->progress)
		prober->running->progress(prober->running);
	return 0;
}

int prober_submit(Prober *prober, ProbeRun *run)
{
	if (ARRAY_APPEND(prober->runs, prober->run_count, run) < 0)
		return -ENOMEM;
	run->prober = prober;
	run->submitted = now_usec();
	if (prober->running && prober->running->priority == PROBE_PRIORITY_BACKGROUND)
		abandon_child(prober);
	timer_wake_in(prober->timer, 0);
	return 0;
}

void prober_withdraw(Prober *prober, ProbeRun *run)
{
	store_cancel(prober->context->store, run);
	(void)remove_run(prober, run, NULL);
}

int prober_start(Prober *prober)
{
	ProbeContext *context = prober->context;
	Subscriber subscriber = { .changed = on_lease_changed, .userdata = prober };
	struct utsname system;
	int r;

	if (uname(&system) == 0)
		snprintf(context->software.kernel, sizeof(context->software.kernel), "%s",
			 system.release);
	/* The service keeps CAP_SYS_NICE, and what it starts never has it. */
	(void)prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	r = timer_new(context->event, 1, on_timer, prober, &prober->timer);
	return r < 0 ? r : lease_table_subscribe(context->table, subscriber);
}

void prober_clear(Prober *prober)
{
	child_free(prober->child);
	sd_event_source_disable_unref(prober->timer);
	lock_release(prober);
	free(prober->runs);
}
