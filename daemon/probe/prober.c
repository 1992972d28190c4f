#include "daemon/probe/prober.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "daemon/base/timer.h"
#include "daemon/lease/table.h"
#include "daemon/probe/background.h"
#include "daemon/probe/child.h"
#include "daemon/probe/cpus.h"
#include "daemon/probe/lock.h"
#include "daemon/probe/ration.h"
#include "daemon/probe/retry.h"
#include "daemon/process/load.h"
#include "lib/clock.h"

/* Nothing tells an embedded daemon of another's leases, or that another's probe has ended. */
#define POLL_INTERVAL (25 * USEC_PER_MSEC)

struct Prober {
	Manager *manager;
	Software software;
	Background *background;
	RateLimit rate_limit;
	IdSet used_cpus;

	ProbeRun **runs; /* oldest first */
	size_t run_count;
	sd_event_source *timer;

	Child *child;
	ProbeRun *running; /* NULL once the child's result is not wanted */
	IdSet child_cpus;
	bool cut_by_limit; /* the child's deadline is the probe's time limit */

	Turn turn;
};

static void abandon_child(Prober *prober)
{
	prober->running = NULL;
	if (prober->child)
		child_kill(prober->child);
}

static void hand_back(Prober *prober, ProbeRun *run)
{
	/* By now the disk has the records, for the daemon whose turn is next. */
	if (prober->run_count == 0)
		turn_end(&prober->turn);
	run->done(run);
}

static void on_stored(int result, const Error *error, void *userdata)
{
	ProbeRun *run = userdata;

	hand_back(run->prober, run);
}

/* Returns whether the store will call back. */
static bool let_go(Prober *prober, ProbeRun *run, StoreDone stored)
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
	if (run->limited && run->left + run->measured > 0)
		rate_limit_spend(&prober->rate_limit, run->uid, now_usec(),
				 prober->manager->config.probe_interval);
	timer_wake_in(prober->timer, 0);
	return probe_run_records(run, &records) >= 0 && records.count > 0 &&
	       store_add_records(prober->manager->store, &records, stored, run) >= 0 && stored;
}

static void finish(Prober *prober, ProbeRun *run, ProbeResult result)
{
	/* The service's records are in force at once, and a launch does not wait for its disk. */
	bool waits = run->priority != PROBE_PRIORITY_LAUNCH || prober->manager->options.embedded;

	run->result = result;
	if (!let_go(prober, run, waits ? on_stored : NULL))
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
	timer_wake_in(prober->timer, 0);
	if (!run || (overdue && prober->cut_by_limit))
		return;
	if (result->onednn[0])
		memcpy(prober->software.onednn, result->onednn, sizeof(result->onednn));
	r = probe_run_add(run, result, prober->software.kernel, clock_usec(CLOCK_REALTIME));
	if (r < 0)
		fail(prober, run, r);
}

static int begin(Prober *prober, ProbeRun *run)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Manager *manager = prober->manager;
	int r;

	if (ledger_begin(manager->ledger, &ledger, NULL) >= 0)
		run->busy_cpus = load_busy_cpus(manager->load);
	r = probe_run_begin(run, store_records(manager->store), &prober->software,
			    clock_usec(CLOCK_REALTIME));
	if (run->priority == PROBE_PRIORITY_LAUNCH && run->doubtful.count > 0)
		retry_note(manager->options.lease_directory, &run->scope);
	return r;
}

static uint64_t time_left(const ProbeRun *run)
{
	return run->time_limit - MIN(now_usec() - run->submitted, run->time_limit);
}

static int measure_next(Prober *prober, ProbeRun *run)
{
	Manager *manager = prober->manager;
	ProbeCpus room = probe_cpus_find(manager, &run->budget);
	uint64_t left = time_left(run), patience = probe_run_patience(run);
	int r = run->begun ? 0 : begin(prober, run);

	if (r >= 0)
		r = probe_run_next(run, manager->topology, &room.cpus, room.cpu_limit,
				   manager->config.tie_tolerance);
	if (r < 0 || run->result)
		return r;
	r = child_start(manager->event, &run->setup, MIN(left, patience), on_result, prober,
			&prober->child, &run->error);
	if (r < 0)
		return r;
	prober->running = run;
	prober->cut_by_limit = left < patience;
	prober->child_cpus = run->setup.record.cpus;
	id_set_unite(&prober->used_cpus, &prober->child_cpus);
	return 0;
}

static bool is_rate_limited(const Prober *prober, const ProbeRun *run)
{
	return run->limited && !run->begun &&
	       !rate_limit_allows(&prober->rate_limit, run->uid, now_usec());
}

/* One that is over, or else the most urgent. */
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
	} else if (is_rate_limited(prober, run)) {
		finish(prober, run, PROBE_COMPLETE);
	} else if (!turn_take(&prober->turn, prober->manager)) {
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

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Prober *prober = userdata;
	ProbeRun *run = prober->child ? NULL : pick(prober);

	if (run)
		advance(prober, run);
	if (prober->running && prober->manager->options.embedded) {
		_cleanup_(ledger_endp) Ledger *ledger = NULL;

		if (ledger_begin(prober->manager->ledger, &ledger, NULL) >= 0)
			prober_yield(prober);
		timer_wake_in(prober->timer, POLL_INTERVAL);
	}
	if (prober->running && prober->running->progress)
		prober->running->progress(prober->running);
	return 0;
}

int prober_submit(Prober *prober, ProbeRun *run)
{
	if (!ARRAY_GROW(prober->runs, prober->run_count))
		return -ENOMEM;
	prober->runs[prober->run_count++] = run;
	run->prober = prober;
	run->submitted = now_usec();
	if (prober->running && prober->running->priority == PROBE_PRIORITY_BACKGROUND)
		abandon_child(prober);
	timer_wake_in(prober->timer, 0);
	return 0;
}

void prober_withdraw(Prober *prober, ProbeRun *run)
{
	store_cancel(prober->manager->store, run);
	(void)let_go(prober, run, NULL);
}

void prober_yield(Prober *prober)
{
	IdSet cores;

	if (!prober || !prober->running)
		return;
	cores = topology_cores_of(prober->manager->topology, &prober->child_cpus);
	LEASES_FOREACH(lease, ledger_leases(prober->manager->ledger))
		if (id_set_overlaps(&lease->placement.cores, &cores))
			abandon_child(prober);
}

void prober_collect_cpus(Prober *prober, IdSet *cpus)
{
	if (!prober)
		return;
	id_set_unite(cpus, &prober->used_cpus);
	prober->used_cpus = prober->child ? prober->child_cpus : (IdSet){};
}

static bool is_worth_a_wait(const Prober *prober, const Scope *scope, unsigned cores)
{
	const Manager *manager = prober->manager;
	const Records *records = store_records(manager->store);
	uint64_t now = clock_usec(CLOCK_REALTIME);

	if (scope_is_lacking(scope, records, cores))
		return true;
	if (background_is_on(manager) && scope->workload != WORKLOAD_CUSTOM)
		return false;
	return scope_has_doubts(scope, records, cores, &prober->software, now) &&
	       retry_is_due(manager->options.lease_directory, scope, now);
}

bool prober_is_needed(Prober *prober, const Request *request, const Budget *budget, uid_t uid)
{
	Manager *manager = prober->manager;
	const Topology *topology = manager->topology;
	Scope scope = scope_for_launch(request);
	Budget narrowed;

	/* The usual answer comes before the work of finding the free cores. */
	if (topology->simulated || !is_worth_a_wait(prober, &scope, topology->core_count))
		return false;
	/* A shape is the caller's own to probe. */
	if (!request->shape.m && !rate_limit_allows(&prober->rate_limit, uid, now_usec()))
		return false;
	return probe_budget_of(topology, request, budget, &narrowed) &&
	       is_worth_a_wait(prober, &scope, probe_cpus_find(manager, &narrowed).cores);
}

void prober_refresh(Prober *prober)
{
	background_start(prober->background);
}

Software *prober_software(Prober *prober)
{
	return &prober->software;
}

int prober_new(Manager *manager, Prober **ret_prober)
{
	Prober *prober = malloc(sizeof(*prober));
	struct utsname system;
	int r;

	if (!prober)
		return -ENOMEM;
	*prober = (Prober){ .manager = manager };
	if (uname(&system) == 0)
		snprintf(prober->software.kernel, sizeof(prober->software.kernel), "%s",
			 system.release);
	/* The service keeps CAP_SYS_NICE, and what it starts never has it. */
	(void)prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	r = sd_event_add_time(manager->event, &prober->timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
			      on_timer, prober);
	if (r >= 0)
		r = background_new(manager, &prober->background);
	if (r < 0) {
		prober_free(prober);
		return r;
	}
	*ret_prober = prober;
	return 0;
}

void prober_free(Prober *prober)
{
	if (!prober)
		return;
	background_free(prober->background);
	child_free(prober->child);
	sd_event_source_disable_unref(prober->timer);
	turn_end(&prober->turn);
	rate_limit_clear(&prober->rate_limit);
	free(prober->runs);
	free(prober);
}
