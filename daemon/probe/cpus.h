/* Where a probe may run. */
#pragma once

#include "daemon/probe/context.h"

typedef struct ProbeCpus {
	IdSet cpus;
	unsigned cpu_limit; /* of the quotas */
	unsigned cores;     /* at a time */
} ProbeCpus;

/* Inside `budget` and the daemon's own cgroup, on cores that are neither leased nor reserved. */
ProbeCpus probe_cpus_find(const ProbeContext *context, const Budget *budget);

/* The part of `budget` on the request's nodes and CPUs. Returns false where there is none. */
bool probe_budget_of(const Topology *topology, const Request *request, const Budget *budget,
		     Budget *ret_budget);

/* The free cores that no background job runs on. */
IdSet probe_idle_cores(const ProbeContext *context);

/* What a measurement on these CPUs may take, of the daemon's cgroups and of the free memory. */
uint64_t probe_memory_allowed(const Topology *topology, const IdSet *cpus);
