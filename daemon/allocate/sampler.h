/* Reads the clocks of the jobs whose use could change the allocation soon, between two looks. */
#pragma once

#include "daemon/allocate/monitor-state.h"

typedef struct Sampler {
	Allocator *allocator;
	MonitorStates *states;

	sd_event_source *timer;
	IdSet lent;          /* the CPUs that background jobs have borrowed */
	bool has_background; /* there are background jobs, starved or not */
	unsigned sampled;    /* how many jobs were sampled in the last round */
	uint64_t rest_until;
} Sampler;

/* Once started, the sampler also reconciles after any change of the leases. */
int sampler_start(Sampler *sampler);
void sampler_clear(Sampler *sampler);

/* Reads one job's clocks. The next sampler_reconcile() acts on that. */
void sampler_measure(Sampler *sampler, const Lease *lease);
void sampler_reconcile(Sampler *sampler);

/* Whether a count of the job's busy threads could change the allocation. */
bool sampler_needs_count(const Sampler *sampler, const Lease *lease);

/* Forgets every job's use and reconciles, since nobody will watch them. */
void sampler_stop(Sampler *sampler);
