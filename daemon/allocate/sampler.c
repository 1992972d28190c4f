#include "daemon/allocate/sampler.h"

#include "daemon/allocate/reconcile.h"
#include "daemon/base/timer.h"

/*
 * A background job must leave within 100 ms of the lender waking. Seeing that the lender has woken
 * takes up to three readings.
 */
#define LENDER_INTERVAL (25 * USEC_PER_MSEC)
#define INTERVAL_SLACK (2 * USEC_PER_MSEC)
/* Rest this many times as long as a round took, which caps the cost at 1% of a core. */
#define REST_PER_ROUND 100

static bool is_lending(const Sampler *sampler, const Lease *lease)
{
	return id_set_overlaps(&sampler->lent, &lease->placement.cpus);
}

/* Whether the job's CPU use affects its neighbours' masks, or where background jobs run. */
static bool is_watched(const Sampler *sampler, const Lease *lease)
{
	return lease->use.peak && (lease->placement.kind != LEASE_FIRM || sampler->has_background);
}

/* How often the job's clocks are read; 0 where the monitor's own look is enough. */
static uint64_t interval_of(const Sampler *sampler, const Lease *lease)
{
	if (!lease_has_local_job(lease))
		return 0;
	if (sampler->has_background && is_lending(sampler, lease))
		return LENDER_INTERVAL;
	return is_watched(sampler, lease) ? SAMPLE_TIME : 0;
}

bool sampler_needs_count(const Sampler *sampler, const Lease *lease)
{
	return lease->placement.kind == LEASE_BACKGROUND ||
	       (is_watched(sampler, lease) &&
		lease_table_leases(sampler->allocator->table)->count > 1);
}

/* Samples the job's CPU use. Returns whether the result may change the allocation. */
static bool measure(Sampler *sampler, const Lease *lease, uint64_t interval)
{
	MonitorState *state = monitor_state_of(sampler->states, lease);
	const Use *before = &lease->use, *after;
	uint64_t now = now_usec();
	bool changed;

	if (!state || !lease_has_local_job(lease))
		return false;
	if (!state->meter.read_at)
		meter_start(&state->meter, lease, false, now);
	if (now + INTERVAL_SLACK >= state->meter.read_at + interval)
		meter_sample(&state->meter, lease, is_lending(sampler, lease),
			     MAX(sampler->sampled, 1U), now);
	after = &state->meter.use;
	changed = after->steady != before->steady ||
		  (sampler->has_background &&
		   (after->peak != before->peak || after->settled != before->settled));
	allocator_set_use(sampler->allocator, lease, after);
	return changed;
}

void sampler_measure(Sampler *sampler, const Lease *lease)
{
	(void)measure(sampler, lease, LENDER_INTERVAL);
}

static void arm(Sampler *sampler)
{
	uint64_t due = UINT64_MAX;

	sampler->sampled = 0;
	LEASES_FOREACH(lease, lease_table_leases(sampler->allocator->table)) {
		uint64_t interval = interval_of(sampler, lease);
		const MonitorState *state =
			interval ? monitor_state_of(sampler->states, lease) : NULL;

		sampler->sampled += state != NULL;
		/* Round up to a multiple of the interval, so that one wake-up serves all jobs. */
		if (state)
			due = MIN(due, roundup(state->meter.read_at + interval - INTERVAL_SLACK,
					       interval));
	}
	(void)sd_event_source_set_time(sampler->timer, MAX(due, sampler->rest_until));
	(void)sd_event_source_set_enabled(sampler->timer, SD_EVENT_ONESHOT);
}

void sampler_reconcile(Sampler *sampler)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;

	if (lease_table_begin(sampler->allocator->table, &transaction, NULL) < 0)
		return;
	allocator_reconcile(sampler->allocator);
	sampler->lent = (IdSet){};
	sampler->has_background = false;
	LEASES_FOREACH(lease, lease_table_leases(transaction))
		if (lease->placement.kind == LEASE_BACKGROUND) {
			sampler->has_background = true;
			if (!lease->placement.starved)
				id_set_unite(&sampler->lent, &lease->placement.borrowed_cpus);
		}
	arm(sampler);
}

static int on_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	uint64_t began = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	Sampler *sampler = userdata;
	Allocator *allocator = sampler->allocator;
	bool changed = false;

	if (lease_table_begin(allocator->table, &transaction, NULL) < 0)
		return 0;
	/* A lender may wake by starting a process. */
	if (!id_set_is_empty(&sampler->lent) && process_table_is_behind(&allocator->processes))
		(void)allocator_find_members(allocator, NULL);
	LEASES_FOREACH(lease, lease_table_leases(allocator->table)) {
		uint64_t interval = interval_of(sampler, lease);

		changed |= interval && measure(sampler, lease, interval);
	}
	sampler->rest_until =
		now_usec() + REST_PER_ROUND * (clock_usec(CLOCK_THREAD_CPUTIME_ID) - began);
	if (changed)
		sampler_reconcile(sampler);
	else
		arm(sampler);
	return 0;
}

static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	const Lease *lease = change->lease;
	bool starts = change->event == LEASE_ADDED ||
		      (change->before && change->before->state == LEASE_RESERVED);
	Sampler *sampler = userdata;
	MonitorState *state;

	if (starts && lease_has_local_job(lease) && !lease->adopted &&
	    (state = monitor_state_of(sampler->states, lease))) {
		meter_start(&state->meter, lease, true, now_usec());
		allocator_set_use(sampler->allocator, lease, &state->meter.use);
	}
}

static void on_settled(void *sampler)
{
	sampler_reconcile(sampler);
}

int sampler_start(Sampler *sampler)
{
	Allocator *allocator = sampler->allocator;
	int r = timer_new(allocator->event, 1, on_due, sampler, &sampler->timer);

	if (r < 0)
		return r;
	return lease_table_subscribe(allocator->table, (Subscriber){ .changed = on_lease_changed,
								     .settled = on_settled,
								     .userdata = sampler });
}

void sampler_stop(Sampler *sampler)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Allocator *allocator = sampler->allocator;

	if (lease_table_begin(allocator->table, &transaction, NULL) < 0)
		return;
	LEASES_FOREACH(lease, lease_table_leases(transaction))
		allocator_set_use(allocator, lease, &(Use){});
	allocator->load->strangers = allocator->load->busy = (IdSet){};
	allocator_reconcile(allocator);
}

void sampler_clear(Sampler *sampler)
{
	sd_event_source_disable_unref(sampler->timer);
}
