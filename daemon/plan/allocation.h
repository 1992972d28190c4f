/*
 * The allocator: which cores each lease has, from the leases as they are and their use. Pure.
 *
 * 1. Firm leases stay as they are. One that is short of cores takes those that nobody owns.
 * 2. The elastic leases divide the rest into shares: see deal.h. One that gets none is shared.
 * 3. A job's mask is its share, and of the other cores in its reach as many as it can use. Jobs
 *    that work steadily keep off each other's shares.
 * 4. Background jobs divide the cores that no job has lately needed, and those for which they can
 *    wait at each operation.
 *
 * Shares are disjoint, floors and limits hold, and a second run on the result changes nothing.
 */
#pragma once

#include "daemon/model/lease.h"
#include "lib/board.h"

typedef struct AllocationInput {
	const Topology *topology;
	const Leases *leases;
	IdSet reserved_cpus;
	IdSet busy_cpus;    /* of other programs */
	IdSet resting_cpus; /* that a firm lease has only just left; no mask grows onto them */
	CoreLimits limits;
} AllocationInput;

/* A lease, and the placement that it is to have. */
typedef struct Allotment {
	const Lease *lease;
	Placement placement;
} Allotment;

/* Zeroed, it is empty. */
typedef struct Allocation {
	Allotment *changes;
	size_t change_count;
	Seat *seats; /* of the jobs whose masks overlap */
	size_t seat_count;
} Allocation;

/* Adds the changes for the leases nested in `parent`, or for top-level leases if it is NULL. */
int allocate(const AllocationInput *input, const Lease *parent, Allocation *allocation);
void allocation_clear(Allocation *allocation);

/* Whether the lease loses a core of its share or of its mask. */
bool allotment_takes_cores(const Allotment *allotment);
