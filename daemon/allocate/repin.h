/* Moves a running job to other cores, under a lease. These need a transaction of the table. */
#pragma once

#include "daemon/allocate/change.h"
#include "daemon/process/demand.h"

/* It can outlast a transaction. */
typedef struct Repin {
	PlacementRequest wanted;
	ProcessId target;
	ProcStat stat;
	bool force;
	uint64_t *resident; /* bytes that are to follow, by node number; may be NULL */

	Demand demand;
	Move move;
	char lease[LEASE_ID_MAX]; /* once it is done */
} Repin;

void repin_clear(Repin *repin);

/*
 * Plans and moves the job, or changes nothing. After -EAGAIN, finish the look that `demand` has
 * begun, and call it again. `lease` is the target's and may be NULL, as may `reservation`.
 */
int repin_run(Allocator *allocator, Repin *repin, const Lease *lease, const Lease *reservation,
	      Plan *plan, Error *error);

/* Gives the threads the masks that they had before numapin. The lease stays, and is left alone. */
int repin_undo(Allocator *allocator, Repin *repin, const Lease *lease, Error *error);
