/* Where a re-pin goes, and when it is refused. */
#pragma once

#include "daemon/plan/plan.h"

/* What is known of a job that is running already. */
typedef struct RunningJob {
	const Lease *lease;       /* may be NULL */
	const Lease *reservation; /* that it takes up; may be NULL */
	IdSet cpus;
	unsigned thread_count;
	int last_cpu;
	const uint64_t *resident; /* bytes that are to follow, by node number; may be NULL */
	bool follows;             /* all its busy threads follow the lease; valid if `counted` */
	bool force;
	bool changes_only_weight; /* the request has nothing but a weight */

	bool counted; /* the busy threads have been counted */
	unsigned busy_threads;
	IdSet busy_cpus;
} RunningJob;

/*
 * Fails as plan_place() does, with -ETXTBSY for too many busy threads, and with -EAGAIN when the
 * answer depends on those and they have not been counted.
 */
int plan_repin(const PlanInput *given, const RunningJob *job, Plan *plan, Error *error);
