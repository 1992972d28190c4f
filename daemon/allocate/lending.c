#include "daemon/allocate/lending.h"

#include "daemon/allocate/rebalance.h"
#include "daemon/base/timer.h"
#include "daemon/plan/loans.h"

/* A waking takes up to three readings to show, and the borrower has 100 ms to leave. */
#define LENDER_INTERVAL (25 * USEC_PER_MSEC)
/* For a job that could lend or borrow: often enough to see bursts that an average hides. */
#define CANDIDATE_INTERVAL (100 * USEC_PER_MSEC)
#define INTERVAL_SLACK (2 * USEC_PER_MSEC)

static bool is_lending(const Lending *lending, const Lease *lease)
{
	const Leases *leases = lease_table_leases(lending->allocator->table);
	IdSet lent = lease->parent[0] && !id_set_is_empty(&lending->watched)
			     ? leases_borrowed_cores(leases, lending->allocator->topology,
						     leases_find(leases, lease->parent))
			     : lending->lent;

	return id_set_overlaps(&lent, &lease->placement.cores);
}

/* How often the job's clocks are read; 0 where the monitor's own look is enough. */
static uint64_t interval_of(const Lending *lending, const Lease *lease)
{
	const IdSet *cores = &lease->placement.cores;

	if (!lease_has_local_job(lease))
		return 0;
	if (is_lending(lending, lease))
		return LENDER_INTERVAL;
	return id_set_overlaps(&lending->watched, cores) &&
			       lease->use.average < id_set_count(cores) - 1 + CORE_DEMAND
		       ? CANDIDATE_INTERVAL
		       : 0;
}

bool lending_needs_count(const Lending *lending, const Lease *lease)
{
	return lease->placement.kind == LEASE_BACKGROUND ||
	       (lease->use.peak && id_set_overlaps(&lending->watched, &lease->placement.cores));
}

/* Returns whether that may change a loan. */
static bool measure(Lending *lending, const Lease *lease, uint64_t interval)
{
	MonitorState *state = monitor_state_of(lending->states, lease);
	bool lends = is_lending(lending, lease), changed;
	uint64_t now = now_usec();
	unsigned cpus;
	Meter *meter;

	if (!state || !lease_has_local_job(lease))
		return false;
	meter = &state->meter;
	if (!meter->read_at)
		meter_start(meter, lease, false, now);
	if (now + INTERVAL_SLACK >= meter->read_at + interval) {
		cpus = meter_read(meter, lease, now);
		if (lends) {
			unsigned runnable =
				meter_count_runnable(meter, lease, lending->lenders, now);

			cpus = MAX(cpus, runnable);
		}
		meter_note(meter, cpus, lends, lease_cores_kept(lease), now);
	}
	changed = meter->use.peak != lease->use.peak || meter->use.may_lend != lease->use.may_lend;
	allocator_set_use(lending->allocator, lease, &meter->use);
	return changed;
}

void lending_measure(Lending *lending, const Lease *lease)
{
	(void)measure(lending, lease, LENDER_INTERVAL);
}

static void arm(Lending *lending)
{
	const Leases *leases = lease_table_leases(lending->allocator->table);
	uint64_t due = UINT64_MAX;

	lending->lenders = 0;
	LEASES_FOREACH(lease, leases) {
		uint64_t interval = interval_of(lending, lease);
		const MonitorState *state =
			interval ? monitor_state_of(lending->states, lease) : NULL;

		lending->lenders += interval == LENDER_INTERVAL;
		/* On a grid, so that one waking of the service serves all. */
		if (state)
			due = MIN(due, roundup(state->meter.read_at + interval - INTERVAL_SLACK,
					       LENDER_INTERVAL));
	}
	(void)sd_event_source_set_time(lending->timer, due);
	(void)sd_event_source_set_enabled(lending->timer, SD_EVENT_ONESHOT);
}

void lending_settle(Lending *lending)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Allocator *allocator = lending->allocator;
	const Leases *leases = lease_table_leases(allocator->table);
	bool has_borrowers = false;

	LEASES_FOREACH(lease, leases)
		has_borrowers |= lease_may_borrow(lease);
	lending->watched = (IdSet){};
	if (has_borrowers && lease_table_begin(allocator->table, &transaction, NULL) >= 0) {
		/* A job that a launch has just shrunk may never have been measured. */
		LEASES_FOREACH(lease, leases)
			(void)measure(lending, lease,
				      lease->use.known || !lease_may_borrow(lease)
					      ? UINT32_MAX
					      : LENDER_INTERVAL);
		lending->watched = allocator_lend(allocator);
	}
	lending->lent = leases_borrowed_cores(leases, allocator->topology, NULL);
	arm(lending);
}

static int on_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Lending *lending = userdata;
	Allocator *allocator = lending->allocator;
	bool changed = false;

	if (lease_table_begin(allocator->table, &transaction, NULL) < 0)
		return 0;
	/* An owner may wake by starting a process. */
	if (lending->lenders && process_table_is_behind(&allocator->processes))
		(void)allocator_find_members(allocator, NULL);
	LEASES_FOREACH(lease, lease_table_leases(allocator->table)) {
		uint64_t interval = interval_of(lending, lease);

		changed |= interval && measure(lending, lease, interval);
	}
	if (changed)
		lending_settle(lending);
	else
		arm(lending);
	return 0;
}

static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	const Lease *lease = change->lease;
	bool starts = change->event == LEASE_ADDED ||
		      (change->before && change->before->state == LEASE_RESERVED);
	Lending *lending = userdata;
	MonitorState *state;

	if (starts && lease_has_local_job(lease) && !lease->adopted &&
	    (state = monitor_state_of(lending->states, lease)))
		meter_start(&state->meter, lease, true, now_usec());
}

static void on_settled(void *lending)
{
	lending_settle(lending);
}

int lending_start(Lending *lending)
{
	Allocator *allocator = lending->allocator;
	int r = timer_new(allocator->event, 1, on_due, lending, &lending->timer);

	if (r < 0)
		return r;
	return lease_table_subscribe(allocator->table, (Subscriber){ .changed = on_lease_changed,
								     .settled = on_settled,
								     .userdata = lending });
}

void lending_stop(Lending *lending)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Allocator *allocator = lending->allocator;

	if (lease_table_begin(allocator->table, &transaction, NULL) < 0)
		return;
	LEASES_FOREACH(lease, lease_table_leases(transaction))
		allocator_set_use(allocator, lease, &(Use){});
	(void)allocator_lend(allocator);
}

void lending_clear(Lending *lending)
{
	sd_event_source_disable_unref(lending->timer);
}
