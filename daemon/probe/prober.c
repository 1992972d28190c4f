#include "daemon/probe/prober.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "daemon/lease/ledger.h"
#include "daemon/load.h"
#include "daemon/probe/background.h"
#include "daemon/probe/child.h"
#include "daemon/probe/ration.h"
#include "daemon/probe/retry.h"
#include "daemon/probe/room.h"
#include "daemon/probe/turn.h"
#include "daemon/timer.h"
#include "lib/clock.h"

/* Nothing tells an embedded daemon of another's leases, or that another's probe has ended. */
#define POLL_INTERVAL (25 * USEC_PER_MSEC)

struct Prober {
	Manager *manager;
	Software software;
	Background *background;
	Ration ration;
	IdSet used_cpus;

	Campaign **campaigns; /* oldest first */
	size_t campaign_count;
	sd_event_source *timer;

	Child *child;
	Campaign *running; /* NULL once the child's result is not wanted */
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

static void hand_back(Prober *prober, Campaign *campaign)
{
	/* By now the disk has the records, for the daemon whose turn is next. */
	if (prober->campaign_count == 0)
		turn_end(&prober->turn);
	campaign->done(campaign);
}

static void on_stored(int result, const Error *error, void *userdata)
{
	Campaign *campaign = userdata;

	hand_back(campaign->prober, campaign);
}

/* Returns whether the store will call back. */
static bool let_go(Prober *prober, Campaign *campaign, StoreDone stored)
{
	_cleanup_(records_clear) Records records = {};
	size_t kept = 0;

	ARRAY_FOREACH(other, prober->campaigns, prober->campaign_count)
		if (*other != campaign)
			prober->campaigns[kept++] = *other;
	if (kept == prober->campaign_count)
		return false;
	prober->campaign_count = kept;
	if (prober->running == campaign)
		abandon_child(prober);
	if (campaign->limited && campaign->left + campaign->measured > 0)
		ration_spend(&prober->ration, campaign->uid, now_usec(),
			     prober->manager->config.probe_interval);
	timer_wake_in(prober->timer, 0);
	return campaign_records(campaign, &records) >= 0 && records.count > 0 &&
	       store_add_records(prober->manager->store, &records, stored, campaign) >= 0 && stored;
}

static void finish(Prober *prober, Campaign *campaign, Ending ending)
{
	/* The service's records are in force at once, and a launch does not wait for its disk. */
	bool waits = campaign->occasion != OCCASION_LAUNCH || prober->manager->options.embedded;

	campaign->ending = ending;
	if (!let_go(prober, campaign, waits ? on_stored : NULL))
		hand_back(prober, campaign);
}

static void fail(Prober *prober, Campaign *campaign, int code)
{
	if (!campaign->error.message[0])
		error_format(&campaign->error, "cannot probe: %s", strerror(-code));
	finish(prober, campaign, ENDING_ERROR);
}

static void on_result(const Record *result, bool overdue, void *userdata)
{
	Prober *prober = userdata;
	Campaign *campaign = TAKE_PTR(prober->running);
	int r;

	child_free(TAKE_PTR(prober->child));
	timer_wake_in(prober->timer, 0);
	if (!campaign || (overdue && prober->cut_by_limit))
		return;
	if (result->onednn[0])
		memcpy(prober->software.onednn, result->onednn, sizeof(result->onednn));
	r = campaign_add(campaign, result, prober->software.kernel, clock_usec(CLOCK_REALTIME));
	if (r < 0)
		fail(prober, campaign, r);
}

static int begin(Prober *prober, Campaign *campaign)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Manager *manager = prober->manager;
	int r;

	if (ledger_begin(manager->ledger, &ledger, NULL) >= 0)
		campaign->busy_cpus = load_busy_cpus(manager->load);
	r = campaign_begin(campaign, store_records(manager->store), &prober->software,
			   clock_usec(CLOCK_REALTIME));
	if (campaign->occasion == OCCASION_LAUNCH && campaign->doubtful.count > 0)
		retry_note(manager->options.lease_directory, &campaign->scope);
	return r;
}

static uint64_t time_left(const Campaign *campaign)
{
	return campaign->time_limit - MIN(now_usec() - campaign->submitted, campaign->time_limit);
}

static int measure_next(Prober *prober, Campaign *campaign)
{
	Manager *manager = prober->manager;
	Room room = room_for_probe(manager, &campaign->budget);
	uint64_t left = time_left(campaign), patience = campaign_patience(campaign);
	int r = campaign->begun ? 0 : begin(prober, campaign);

	if (r >= 0)
		r = campaign_next(campaign, manager->topology, &room.cpus, room.cpu_limit,
				  manager->config.tie_tolerance);
	if (r < 0 || campaign->ending)
		return r;
	r = child_start(manager->event, &campaign->setup, MIN(left, patience), on_result, prober,
			&prober->child, &campaign->error);
	if (r < 0)
		return r;
	prober->running = campaign;
	prober->cut_by_limit = left < patience;
	prober->child_cpus = campaign->setup.record.cpus;
	id_set_unite(&prober->used_cpus, &prober->child_cpus);
	return 0;
}

static bool is_rationed(const Prober *prober, const Campaign *campaign)
{
	return campaign->limited && !campaign->begun &&
	       !ration_allows(&prober->ration, campaign->uid, now_usec());
}

/* One that is over, or else the most urgent. */
static Campaign *pick(const Prober *prober)
{
	Campaign *best = NULL;

	ARRAY_FOREACH(campaign, prober->campaigns, prober->campaign_count) {
		if (time_left(*campaign) == 0)
			return *campaign;
		if (!best || (*campaign)->occasion < best->occasion)
			best = *campaign;
	}
	return best;
}

static void advance(Prober *prober, Campaign *campaign)
{
	int r;

	if (time_left(campaign) == 0) {
		finish(prober, campaign, ENDING_OUT_OF_TIME);
	} else if (is_rationed(prober, campaign)) {
		finish(prober, campaign, ENDING_COMPLETE);
	} else if (!turn_take(&prober->turn, prober->manager)) {
		if (now_usec() - campaign->submitted > campaign_patience(campaign))
			finish(prober, campaign, ENDING_LOCKED_OUT);
		else
			timer_wake_in(prober->timer, POLL_INTERVAL);
	} else if ((r = measure_next(prober, campaign)) < 0) {
		fail(prober, campaign, r);
	} else if (campaign->ending) {
		finish(prober, campaign, campaign->ending);
	}
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Prober *prober = userdata;
	Campaign *campaign = prober->child ? NULL : pick(prober);

	if (campaign)
		advance(prober, campaign);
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

int prober_submit(Prober *prober, Campaign *campaign)
{
	if (!ARRAY_GROW(prober->campaigns, prober->campaign_count))
		return -ENOMEM;
	prober->campaigns[prober->campaign_count++] = campaign;
	campaign->prober = prober;
	campaign->submitted = now_usec();
	if (prober->running && prober->running->occasion == OCCASION_BACKGROUND)
		abandon_child(prober);
	timer_wake_in(prober->timer, 0);
	return 0;
}

void prober_withdraw(Prober *prober, Campaign *campaign)
{
	store_cancel(prober->manager->store, campaign);
	(void)let_go(prober, campaign, NULL);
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
	if (!request->shape.m && !ration_allows(&prober->ration, uid, now_usec()))
		return false;
	return room_narrow(topology, request, budget, &narrowed) &&
	       is_worth_a_wait(prober, &scope, room_for_probe(manager, &narrowed).cores);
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
	ration_clear(&prober->ration);
	free(prober->campaigns);
	free(prober);
}
