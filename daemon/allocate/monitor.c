#include "daemon/allocate/monitor.h"

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/plan/bounds.h"
#include "lib/file.h"

#define INTERVAL USEC_PER_SEC
#define INTERVAL_SLACK (100 * USEC_PER_MSEC)
#define ONLINE_CPUS "/sys/devices/system/cpu/online"

/* Between the counts of a job's busy threads, each of which takes two looks. */
#define COUNT_PAUSE (4 * USEC_PER_SEC)
/* Multiplied by the number of leases: the time between readings of priority and budget. */
#define SETTINGS_PAUSE (100 * USEC_PER_MSEC)

/*
 * Keeps masks from growing onto freed CPUs until the second look from now. Waiting requests then
 * get the first pick, and short firm jobs do not make an elastic job flap.
 */
static void hold_back_freed_cpus(Monitor *monitor, const IdSet *cpus)
{
	id_set_unite(&monitor->just_left, cpus);
	id_set_unite(&monitor->allocator->resting_cpus, cpus);
}

static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	Monitor *monitor = userdata;
	const Placement *after = &change->lease->placement;
	const Placement *before = change->before ? &change->before->placement : after;
	IdSet mask_before = placement_mask(before), mask_after = placement_mask(after);
	MonitorState *state;

	if (before->kind == LEASE_FIRM && !change->lease->parent[0] &&
	    (change->event == LEASE_REMOVED || !id_set_equal(&before->cpus, &after->cpus)))
		hold_back_freed_cpus(monitor, &before->cpus);
	if (change->event == LEASE_REMOVED || change->requested) {
		state = monitor_state_of(&monitor->states, change->lease);
		if (state)
			(change->requested ? history_look : history_end)(
				monitor->history, change->lease, &state->meter);
		monitor_state_forget(&monitor->states, change->lease);
		return;
	}
	state = change->before ? monitor_state_of(&monitor->states, change->lease) : NULL;
	if (!state)
		return;
	/*
	 * Restart the count: threads that were busy before the change would look like a thread pool
	 * that has not resized.
	 */
	if (!id_set_equal(&mask_before, &mask_after)) {
		demand_clear(&state->demand);
		state->reading = false;
	}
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
	hold_back_freed_cpus(monitor, &monitor->topology->cpus);
}

/*
 * Counts the busy threads of a job that has hooks, or whose count the allocator needs. Returns
 * -EAGAIN after `deadline`.
 */
static int count_threads(Monitor *monitor, const Lease *lease, MonitorState *state,
			 uint64_t deadline)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	bool counts = sampler_needs_count(&monitor->sampler, lease);
	Allocator *allocator = monitor->allocator;
	Demand *demand = &state->demand;

	if (!state->reading) {
		if (now_usec() < state->count_after && (lease->use.counted || !counts))
			return 0;
		/* An idle job cannot have installed a hook since the last look. */
		if (!lease->following.hooks && !counts && lease->use.known &&
		    lease->use.average == 0)
			return 0;
		allocator_read_reports(allocator, lease, NULL);
		if (!(lease->following.hooks || counts) || tasks_list(lease, &tasks) < 0 ||
		    demand_look(demand, &tasks) < 0) {
			state->meter.use.counted = false;
			demand_clear(demand);
			return 0;
		}
	}
	state->reading = demand_read(demand, deadline) == -EAGAIN;
	if (demand->finished) {
		allocator_read_reports(allocator, lease, demand);
		meter_note_demand(&state->meter, demand);
		demand_clear(demand);
		state->count_after = now_usec() + COUNT_PAUSE;
	}
	return state->reading ? -EAGAIN : 0;
}

static void look_at(Monitor *monitor, const Lease *lease, MonitorState *state)
{
	Allocator *allocator = monitor->allocator;

	meter_note_claim(&state->meter, monitor->claims.incomplete ||
						claims_have(&monitor->claims, lease_seat(lease)));
	sampler_measure(&monitor->sampler, lease);
	history_look(monitor->history, lease, &state->meter);
	if (now_usec() >= state->settings_after) {
		allocator_read_priority(allocator, lease);
		if (lease->placement.kind != LEASE_FIRM || lease_lacks_cores(lease))
			allocator_read_budget(allocator, lease);
		state->settings_after =
			now_usec() + SETTINGS_PAUSE * lease_table_leases(allocator->table)->count;
	}
	allocator->repairs += drift_repair(allocator, lease, &state->drift);
	if (lease_has_workers(lease))
		workers_pin(&state->workers, allocator->topology, &allocator->processes, lease);
	spreading_look(allocator, lease, &state->spreading);
}

/* On an idle host, the allocator would only find what it found a second ago. */
static void reconcile_if_due(Monitor *monitor)
{
	Allocator *allocator = monitor->allocator;
	IdSet busy = load_contested_cpus(allocator->load);
	bool due = allocator->has_news || !id_set_is_empty(&allocator->resting_cpus) ||
		   !id_set_equal(&busy, &allocator->busy_cpus);

	allocator->resting_cpus = monitor->just_left;
	monitor->just_left = (IdSet){};
	if (due)
		sampler_reconcile(&monitor->sampler);
}

/* Scans /proc even when there are no leases, so that no caller waits for the first full scan. */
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
	if (!monitor->has_members)
		lease_table_read_claims(allocator->table, &monitor->claims);
	monitor->has_members = true;
	while (monitor->leases_done < leases->count) {
		const Lease *lease = leases->items[monitor->leases_done];
		MonitorState *state = monitor_state_of(&monitor->states, lease);

		if (state && lease_has_local_job(lease) &&
		    count_threads(monitor, lease, state, deadline) < 0)
			return -EAGAIN;
		monitor->leases_done++;
		if (state)
			look_at(monitor, lease, state);
		if (now_usec() > deadline)
			return -EAGAIN;
	}
	reconcile_if_due(monitor);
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

	monitor->sampler = (Sampler){ allocator, &monitor->states };
	if (r >= 0)
		r = sampler_start(&monitor->sampler);
	monitor->lookout = (Lookout){ &monitor->sampler };
	if (r >= 0)
		r = lookout_start(&monitor->lookout);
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
	lookout_clear(&monitor->lookout);
	sampler_clear(&monitor->sampler);
	monitor_states_clear(&monitor->states);
}
