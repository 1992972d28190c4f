/* Gives a lease other cores, and its job with it. All of these need a turn of the ledger. */
#pragma once

#include "daemon/manager.h"
#include "daemon/plan/plan.h"

/* The lease's placement on other cores, with the CPUs of each that `allowed` has; empty for all. */
Placement placement_on_cores(const Topology *topology, const Lease *lease, const IdSet *cores,
			     const IdSet *allowed);

/* Stores the placement and moves the threads. Nothing has changed after a failure. */
int lease_resize(Manager *manager, Lease *lease, const Placement *placement, const char *why,
		 Error *error);

/* The shrinks of a plan that are in force. Zeroed, there are none. */
typedef struct Shrunk {
	Manager *manager;
	const Plan *plan;
	Placement *before;
	size_t count;
} Shrunk;

/*
 * Use it as:
 *   _cleanup_(shrunk_undo) Shrunk shrunk = {};
 *   r = shrunk_apply(manager, plan, &shrunk, error);
 *   ... once the plan's own leases are stored: shrunk_keep(&shrunk);
 */
int shrunk_apply(Manager *manager, const Plan *plan, Shrunk *shrunk, Error *error);
void shrunk_keep(Shrunk *shrunk);
void shrunk_undo(Shrunk *shrunk);

/* The online CPUs of the job's cpuset, and its quota, as they are now. */
Budget lease_cpuset(const Manager *manager, const Lease *lease);

/* The same inside the mask that the job was launched from, if any of that is left. */
Budget lease_budget_now(const Manager *manager, const Lease *lease);

/* Places a lease anew, as much like before as can be, and then those that are nested in it. */
int lease_replan(Manager *manager, Lease *lease, const char *why, Error *error);

/* Places anew the leases nested in `parent` that are no longer inside it. */
void lease_replan_nested(Manager *manager, const Lease *parent);

/* What the job's cpuset leaves of `cpus`: a thread with all of those has not pinned itself. */
IdSet lease_cpus_left(const Manager *manager, const Lease *lease, const IdSet *cpus);
