/* Which node or socket each process of a job that has spread keeps to. Pure. */
#pragma once

#include "daemon/model/lease.h"
#include "lib/demand.h"

/* A team's demand is taken as this multiple of its CPU time, since it could use more cores. */
#define TEAM_DEMAND_FACTOR 1.25

typedef struct Resident {
	ProcessId process;
	double demand; /* in CPUs */
	int cpu;       /* where it ran last, and so where its pages are */
	bool is_parent;
	IdSet mask; /* of its first thread */

	IdSet home; /* the result: CPUs, or none to leave it as it is */
} Resident;

typedef struct Residents {
	Resident *items;
	size_t count;
} Residents;

/*
 * A process that starts has the whole mask, so the kernel puts it where a CPU is idle. Once it is
 * busy it stays on that node. With `may_move`, the youngest leave a crowded node for one with room,
 * and leave their pages behind. Returns whether any would do so. It reorders the residents.
 */
bool plan_homes(const Topology *topology, const IdSet *mask, Residents *residents, bool may_move);
