#include "daemon/allocate/monitor.h"

#include "daemon/allocate/drift.h"
#include "daemon/allocate/resize.h"
#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/lease/table.h"
#include "daemon/plan/regrow.h"
#include "daemon/process/load.h"
#include "daemon/process/table.h"
#include "lib/clock.h"
#include "lib/file.h"

#define INTERVAL USEC_PER_SEC
#define INTERVAL_SLACK (100 * USEC_PER_MSEC)
#define ONLINE_CPUS "/sys/devices/system/cpu/online"

/* A lease that is shrunk this soon after it grew waits before it grows again, each time longer. */
#define FLAP_TIME (10 * USEC_PER_SEC)
#define GROW_PAUSE_MIN (2 * USEC_PER_SEC)
#define GROW_PAUSE_MAX (32 * USEC_PER_SEC)

struct Keeper {
	Manager *manager;
	sd_event_source *timer;
	Census census;
	IdSet online;
	IdSet stirred; /* since the last look */
	KeeperTotals totals;
};

void keeper_stir(Keeper *keeper, const IdSet *cpus)
{
	id_set_unite(&keeper->stirred, cpus);
}

int keeper_take_census(Keeper *keeper, Lease *draft)
{
	Ledger *ledger = keeper->manager->ledger;
	int r;

	r = census_refresh(&keeper->census)
		    ?: census_assign(&keeper->census, ledger_leases(ledger), draft);
	LEASES_FOREACH(lease, ledger_leases(ledger))
		if (lease->care.unsaved)
			lease->care.unsaved = ledger_save(ledger, lease, NULL) < 0;
	return r;
}

void keeper_note_resize(Keeper *keeper, Lease *lease, const Placement *before)
{
	unsigned size = id_set_count(&lease->placement.cores);
	LeaseCare *care = &lease->care;
	uint64_t now = now_usec();

	keeper_stir(keeper, &before->cpus);
	if (size > id_set_count(&before->cores)) {
		care->grown_at = now;
	} else if (size < id_set_count(&before->cores) && care->grown_at) {
		care->grow_pause =
			now - care->grown_at > FLAP_TIME
				? 0
				: MIN(MAX(2 * care->grow_pause, GROW_PAUSE_MIN), GROW_PAUSE_MAX);
		care->grow_after = now + care->grow_pause;
		care->grown_at = 0;
	}
}

void keeper_count_migration(Keeper *keeper, Lease *lease, uint64_t bytes)
{
	/* The sums have to fit JSON's integers, whatever a caller says. */
	lease->migrated_bytes = MIN(lease->migrated_bytes + bytes, (uint64_t)INT64_MAX);
	keeper->totals.migrated_bytes =
		MIN(keeper->totals.migrated_bytes + bytes, (uint64_t)INT64_MAX);
	(void)ledger_save(keeper->manager->ledger, lease, NULL);
}

KeeperTotals keeper_totals(const Keeper *keeper)
{
	KeeperTotals totals = keeper->totals;

	if (keeper->manager->options.embedded) {
		totals = (KeeperTotals){};
		LEASES_FOREACH(lease, ledger_leases(keeper->manager->ledger))
			totals.migrated_bytes += lease->migrated_bytes;
	}
	return totals;
}

static void follow_hotplug(Keeper *keeper)
{
	Manager *manager = keeper->manager;
	Topology *topology;
	Error error = {};
	IdSet online;
	int r;

	if (file_read_id_set(ONLINE_CPUS, &online) < 0 || id_set_equal(&online, &keeper->online))
		return;
	r = topology_load(NULL, &topology, &error);
	if (r < 0) {
		log_message(LOG_ERR, "%s", error_message(&error, r));
		return;
	}
	log_message(LOG_NOTICE, "the online CPUs are now %s", ID_SET_TEXT(&topology->cpus));
	keeper->online = online;
	topology_free(manager->topology);
	manager->topology = topology;
	/* Cores are numbered anew. */
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		lease->placement.cores = topology_cores_of(topology, &lease->placement.cpus);
	/* Those who wait get the first pick of new cores. */
	keeper_stir(keeper, &topology->cpus);
	(void)sd_event_source_set_enabled(manager->settle, SD_EVENT_ONESHOT);
}

static bool may_grow(const Lease *lease, uint64_t now)
{
	return lease_wants_cores(lease) && lease_is_movable(lease) && now >= lease->care.grow_after;
}

static void apply_growth(Manager *manager, const Grower *grower)
{
	Lease *lease = grower->lease;
	bool shared = lease->placement.kind == LEASE_SHARED;
	Placement placement;

	if (id_set_is_empty(&grower->cores) ||
	    (!shared && id_set_equal(&grower->cores, &lease->placement.cores)))
		return;
	placement =
		placement_on_cores(manager->topology, lease, &grower->cores, &grower->budget.cpus);
	placement.kind = lease_own_kind(lease);
	if (lease_resize(manager, lease, &placement, shared ? "got cores of its own" : "grown",
			 NULL) >= 0)
		lease_replan_nested(manager, lease);
}

/* On a full host there is nothing to hand out, and no need to read any cgroup. */
static bool has_vacant_core(const Manager *manager, const IdSet *withheld, const Lease *lease)
{
	const Lease *parent = ledger_find(manager->ledger, lease->parent);
	const Topology *topology = manager->topology;
	IdSet vacant =
		topology_cores_of(topology, parent ? &parent->placement.cpus : &topology->cpus);
	IdSet cores = topology_cores_of(topology, withheld);

	id_set_subtract(&vacant, &cores);
	LEASES_FOREACH(other, ledger_leases(manager->ledger))
		if (other->placement.kind != LEASE_SHARED && streq(other->parent, lease->parent))
			id_set_subtract(&vacant, &other->placement.cores);
	return !id_set_is_empty(&vacant);
}

static void grow(Keeper *keeper)
{
	Manager *manager = keeper->manager;
	_cleanup_(freep) Grower *growers = NULL;
	RegrowInput input = {
		.topology = manager->topology,
		.leases = ledger_leases(manager->ledger),
		.withheld_cpus = keeper->stirred,
		.user_limit = manager->config.max_cores,
	};
	uint64_t now = now_usec();
	int vacant = -1;
	size_t count = 0;

	keeper->stirred = (IdSet){};
	id_set_unite(&input.withheld_cpus, &manager->config.reserved_cpus);
	LEASES_FOREACH(lease, input.leases) {
		Budget budget;

		if (!may_grow(lease, now))
			continue;
		if (vacant < 0 && !lease->parent[0])
			vacant = has_vacant_core(manager, &input.withheld_cpus, lease);
		if (!(lease->parent[0] ? has_vacant_core(manager, &input.withheld_cpus, lease)
				       : vacant) ||
		    !ARRAY_GROW(growers, count))
			continue;
		budget = lease_budget_now(manager, lease);
		if (id_set_overlaps(&budget.cpus, &lease->request.on_cpus))
			id_set_intersect(&budget.cpus, &lease->request.on_cpus);
		growers[count++] = (Grower){ lease, budget };
	}
	if (count == 0)
		return;
	input.busy_cpus = load_busy_cpus(manager->load);
	plan_regrow(&input, growers, count);
	ARRAY_FOREACH(grower, growers, count)
		apply_growth(manager, grower);
}

static int on_look_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Keeper *keeper = userdata;
	Manager *manager = keeper->manager;

	timer_wake_in(source, INTERVAL);
	if (ledger_begin(manager->ledger, &ledger, NULL) < 0)
		return 0;
	follow_hotplug(keeper);
	if (ledger_leases(ledger)->count == 0 || keeper_take_census(keeper, NULL) < 0)
		return 0;
	LEASES_FOREACH(lease, ledger_leases(ledger))
		keeper->totals.repairs += drift_repair(manager, lease);
	grow(keeper);
	return 0;
}

int keeper_new(Manager *manager, Keeper **ret_keeper)
{
	_cleanup_(freep) Keeper *keeper = calloc(1, sizeof(*keeper));
	int r;

	if (!keeper)
		return -ENOMEM;
	keeper->manager = manager;
	keeper->online = manager->topology->cpus;
	if (!manager->options.embedded && !manager->topology->simulated) {
		r = sd_event_add_time_relative(manager->event, &keeper->timer, CLOCK_MONOTONIC,
					       INTERVAL, INTERVAL_SLACK, on_look_due, keeper);
		if (r < 0)
			return r;
	}
	*ret_keeper = TAKE_PTR(keeper);
	return 0;
}

void keeper_free(Keeper *keeper)
{
	if (!keeper)
		return;
	sd_event_source_disable_unref(keeper->timer);
	census_clear(&keeper->census);
	free(keeper);
}
