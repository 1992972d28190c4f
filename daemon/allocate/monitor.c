#include "daemon/allocate/monitor.h"

#include <search.h>

#include "daemon/allocate/drift.h"
#include "daemon/allocate/replan.h"
#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/plan/regrow.h"
#include "daemon/plan/replan.h"
#include "lib/file.h"

#define INTERVAL USEC_PER_SEC
#define INTERVAL_SLACK (100 * USEC_PER_MSEC)
#define ONLINE_CPUS "/sys/devices/system/cpu/online"

/* A lease that is shrunk this soon after it grew waits before it grows again, each time longer. */
#define FLAP_TIME (10 * USEC_PER_SEC)
#define GROW_PAUSE_MIN (2 * USEC_PER_SEC)
#define GROW_PAUSE_MAX (32 * USEC_PER_SEC)

/* Between the counts of a job's busy threads, each of which takes two looks. */
#define COUNT_PAUSE (4 * USEC_PER_SEC)

typedef struct MonitorState {
	char id[LEASE_ID_MAX]; /* first, as the key */
	Drift drift;
	uint64_t grown_at, grow_after, grow_pause;
	Demand demand;
	bool reading; /* a look of `demand` is under way */
	uint64_t count_after;
} MonitorState;

static int by_id(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void state_free(void *state)
{
	pid_list_clear(&((MonitorState *)state)->drift.threads);
	demand_clear(&((MonitorState *)state)->demand);
	free(state);
}

/* NULL when out of memory. */
static MonitorState *state_of(Monitor *monitor, const Lease *lease)
{
	MonitorState **node = tfind(lease->id, &monitor->states, by_id), *state;

	if (node || !(state = calloc(1, sizeof(*state))))
		return node ? *node : NULL;
	strcpy(state->id, lease->id);
	if (!tsearch(state, &monitor->states, by_id))
		free(TAKE_PTR(state));
	return state;
}

static void forget_state(Monitor *monitor, const Lease *lease)
{
	MonitorState **node = tfind(lease->id, &monitor->states, by_id),
		     *state = node ? *node : NULL;

	if (state && tdelete(state, &monitor->states, by_id))
		state_free(state);
}

static void hold_off_growth(Monitor *monitor, const IdSet *cpus)
{
	id_set_unite(&monitor->held_off, cpus);
}

static void note_resize(MonitorState *state, unsigned before, unsigned after)
{
	uint64_t now = now_usec();

	/* Threads that were busy before the change would look like a pool that has not followed. */
	if (after != before) {
		demand_clear(&state->demand);
		state->reading = false;
	}
	if (after > before) {
		state->grown_at = now;
	} else if (after < before && state->grown_at) {
		state->grow_pause =
			now - state->grown_at > FLAP_TIME
				? 0
				: MIN(MAX(2 * state->grow_pause, GROW_PAUSE_MIN), GROW_PAUSE_MAX);
		state->grow_after = now + state->grow_pause;
		state->grown_at = 0;
	}
}

static void on_lease_changed(const LeaseChange *change, void *monitor)
{
	const Placement *after = &change->lease->placement;
	const Placement *before = change->before ? &change->before->placement : after;
	MonitorState *state;

	if (!change->before || !id_set_equal(&before->cpus, &after->cpus))
		hold_off_growth(monitor, &before->cpus);
	if (change->event == LEASE_REMOVED || change->requested)
		forget_state(monitor, change->lease);
	else if (change->before && (state = state_of(monitor, change->lease)))
		note_resize(state, id_set_count(&before->cores), id_set_count(&after->cores));
}

static void follow_hotplug(Monitor *monitor)
{
	_cleanup_(topology_freep) Topology *topology = NULL;
	Topology old = *monitor->topology;
	Error error = {};
	IdSet online;
	int r;

	if (file_read_id_set(ONLINE_CPUS, &online) < 0 || id_set_equal(&online, &monitor->online))
		return;
	r = topology_load(NULL, &topology, &error);
	if (r < 0) {
		log_message(LOG_ERR, "%s", error_message(&error, r));
		return;
	}
	log_message(LOG_NOTICE, "the online CPUs are now %s", ID_SET_TEXT(&topology->cpus));
	monitor->online = online;
	*monitor->topology = *topology;
	*topology = old;
	allocator_renumber_cores(monitor->allocator);
	/* Those who wait get the first pick of new cores. */
	hold_off_growth(monitor, &monitor->topology->cpus);
}

static bool may_grow(Monitor *monitor, const Lease *lease)
{
	const MonitorState *state = lease_wants_cores(lease) ? state_of(monitor, lease) : NULL;

	return state && lease_is_movable(lease) && now_usec() >= state->grow_after;
}

static void apply_growth(Allocator *allocator, const Grower *grower)
{
	const Lease *lease = grower->lease;
	const char *why = lease->placement.kind == LEASE_SHARED ? "got cores of its own" : "grown";
	Lease next = *lease;

	next.placement = grower->placement;
	next.max_cores = MAX(next.max_cores, id_set_count(&next.placement.cores));
	if (allocator_move(allocator, lease, &next, NULL, NULL, why, &(Error){}) >= 0)
		allocator_replan_nested(allocator, lease);
}

static void grow(Monitor *monitor)
{
	Allocator *allocator = monitor->allocator;
	_cleanup_(freep) Grower *growers = NULL;
	RegrowInput input = {
		.topology = allocator->topology,
		.leases = lease_table_leases(allocator->table),
		.withheld_cpus = monitor->held_off,
		.user_limit = config_limits(allocator->config, false)->max_cores,
	};
	bool host_has_cores;
	size_t count = 0;

	monitor->held_off = (IdSet){};
	id_set_unite(&input.withheld_cpus, &allocator->config->reserved_cpus);
	host_has_cores = regrow_has_cores(&input, NULL);
	LEASES_FOREACH(lease, input.leases) {
		const Lease *parent = leases_find(input.leases, lease->parent);
		Budget cpuset;

		/* With nothing to hand out, there is no need to read any cgroup. */
		if (!may_grow(monitor, lease) ||
		    !(parent ? regrow_has_cores(&input, parent) : host_has_cores) ||
		    !ARRAY_GROW(growers, count))
			continue;
		cpuset = allocator_job_cpuset(allocator, lease);
		growers[count++] = (Grower){ lease, lease_budget_in(lease, input.leases, &cpuset) };
	}
	if (count == 0)
		return;
	input.busy_cpus = load_busy_cpus(allocator->load);
	plan_regrow(&input, growers, count);
	ARRAY_FOREACH(grower, growers, count)
		if (grower->grows)
			apply_growth(allocator, grower);
}

/* Returns -EAGAIN once `deadline` has passed. */
static int check_following(Allocator *allocator, const Lease *lease, MonitorState *state,
			   uint64_t deadline)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	Demand *demand = &state->demand;

	if (!state->reading) {
		if (now_usec() < state->count_after)
			return 0;
		allocator_read_reports(allocator, lease, NULL);
		if (!lease->following.hooks || tasks_list(lease, &tasks) < 0 ||
		    demand_look(demand, &tasks) < 0) {
			demand_clear(demand);
			return 0;
		}
	}
	state->reading = demand_read(demand, deadline) == -EAGAIN;
	if (demand->finished) {
		allocator_read_reports(allocator, lease, demand);
		demand_clear(demand);
		state->count_after = now_usec() + COUNT_PAUSE;
	}
	return state->reading ? -EAGAIN : 0;
}

/* It scans without leases too, so that no caller has to wait for a whole first scan. */
static int look(Monitor *monitor)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Allocator *allocator = monitor->allocator;
	const Leases *leases = lease_table_leases(allocator->table);
	uint64_t deadline;
	int r;

	r = lease_table_begin(allocator->table, &transaction, NULL);
	if (r < 0)
		return r;
	follow_hotplug(monitor);
	deadline = now_usec() + SLICE_TIME;
	if (allocator->processes.scanned_at < monitor->look_began)
		r = process_table_scan(&allocator->processes, leases, deadline);
	if (r >= 0 && !monitor->has_members)
		r = allocator_assign_members(allocator, NULL);
	if (r < 0)
		return r;
	monitor->has_members = true;
	while (monitor->leases_done < leases->count) {
		const Lease *lease = leases->items[monitor->leases_done];
		MonitorState *state = state_of(monitor, lease);

		if (state && lease->page[0] &&
		    check_following(allocator, lease, state, deadline) < 0)
			return -EAGAIN;
		monitor->leases_done++;
		allocator->repairs += state && drift_repair(allocator, lease, &state->drift);
		if (now_usec() > deadline)
			return -EAGAIN;
	}
	grow(monitor);
	return 0;
}

static int on_look_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	Monitor *monitor = userdata;
	uint64_t now = now_usec(), began = monitor->look_began ?: now;
	bool more;

	if (!monitor->look_began)
		monitor->leases_done = monitor->has_members = 0;
	monitor->look_began = began;
	more = look(monitor) == -EAGAIN;
	monitor->look_began = more ? began : 0;
	(void)sd_event_source_set_time_accuracy(source, more ? 1 : INTERVAL_SLACK);
	timer_wake_in(source, more ? 0 : INTERVAL - MIN(now - began, INTERVAL / 2));
	return 0;
}

int monitor_start(Monitor *monitor)
{
	Allocator *allocator = monitor->allocator;
	int r = sd_event_add_time(allocator->event, &monitor->timer, CLOCK_MONOTONIC, 1, 1,
				  on_look_due, monitor);

	if (r < 0)
		return r;
	monitor->online = monitor->topology->cpus;
	allocator->monitored = true;
	return lease_table_subscribe(
		allocator->table, (Subscriber){ .changed = on_lease_changed, .userdata = monitor });
}

void monitor_clear(Monitor *monitor)
{
	sd_event_source_disable_unref(monitor->timer);
	tdestroy(monitor->states, state_free);
}
