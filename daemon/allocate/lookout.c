#include "daemon/allocate/lookout.h"

#include "daemon/allocate/change.h"
#include "daemon/base/timer.h"
#include "daemon/plan/bounds.h"

#define INTERVAL (250 * USEC_PER_MSEC)
#define INTERVAL_SLACK (10 * USEC_PER_MSEC)
/* Rest this many times as long as a look took, which caps the cost at 2% of a core. */
#define REST_PER_LOOK 50

static bool is_needed(const Allocator *allocator)
{
	if (allocator->config->avoid_busy_cpus && !allocator->topology->simulated)
		LEASES_FOREACH(lease, lease_table_leases(allocator->table))
			if (lease_steps_aside(lease))
				return load_others_running() > 0;
	return false;
}

static int look(Lookout *lookout)
{
	Allocator *allocator = lookout->sampler->allocator;
	Strangers *strangers = &lookout->strangers;

	if (!is_needed(allocator))
		return 0;
	/* Update the members first, so that a job's new child is not taken for a stranger. */
	if (!strangers->pid && process_table_is_behind(&allocator->processes))
		(void)allocator_find_members(allocator, NULL);
	return strangers_look(strangers, &allocator->processes, allocator->topology,
			      lease_table_leases(allocator->table), now_usec() + SLICE_TIME);
}

static int on_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	uint64_t began = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	Lookout *lookout = userdata;
	Allocator *allocator = lookout->sampler->allocator;
	bool more = lease_table_begin(allocator->table, &transaction, NULL) >= 0 &&
		    look(lookout) == -EAGAIN;
	IdSet cpus;

	lookout->cost += clock_usec(CLOCK_THREAD_CPUTIME_ID) - began;
	(void)sd_event_source_set_time_accuracy(source, more ? 1 : INTERVAL_SLACK);
	timer_wake_in(source, more ? 0 : MAX(INTERVAL, REST_PER_LOOK * lookout->cost));
	if (more)
		return 0;
	lookout->cost = 0;
	strangers_end_look(&lookout->strangers, allocator->topology);
	cpus = topology_cpus_of(allocator->topology, &lookout->strangers.cores, NULL, true);
	if (!id_set_equal(&cpus, &allocator->load->strangers)) {
		load_set_strangers(allocator->load, &cpus);
		sampler_reconcile(lookout->sampler);
	}
	return 0;
}

int lookout_start(Lookout *lookout)
{
	int r = timer_new(lookout->sampler->allocator->event, INTERVAL_SLACK, on_due, lookout,
			  &lookout->timer);

	if (r >= 0)
		timer_wake_in(lookout->timer, INTERVAL);
	return r;
}

void lookout_clear(Lookout *lookout)
{
	sd_event_source_disable_unref(lookout->timer);
	pid_list_clear(&lookout->strangers.threads);
}
