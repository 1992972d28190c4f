/* Moves a running job to other cores, under a lease. All of these need a turn of the ledger. */
#pragma once

#include "daemon/allocate/order.h"
#include "daemon/process/demand.h"
#include "daemon/process/move.h"

/* It holds no pointer into the ledger, so it can wait from one turn to the next. */
typedef struct Repin {
	Order order; /* as the caller gave it */
	ProcessId target;
	ProcStat stat;
	bool force;
	const json_t *resident; /* bytes that are to follow, by node; may be NULL */
	Busy busy;
	Move move;
	char lease[LEASE_ID_MAX]; /* once it is done */
} Repin;

void repin_clear(Repin *repin);

/* The lease that a process runs in, by a new census. Returns -ENOENT when there is none. */
int lease_find_of_process(Manager *manager, ProcessId process, Lease **ret_lease);

/*
 * `job` is the target's lease or a draft of one, and `reservation` may be NULL. Returns -EAGAIN
 * when the answer depends on how many threads are busy, and that has not been counted.
 */
int repin_plan(Manager *manager, const Repin *repin, const Lease *job, const Lease *reservation,
	       Order *ret_order, Plan *ret_plan, Error *error);

/*
 * Plans, moves the threads and stores the lease, or changes nothing. After -EAGAIN, call it again
 * once BUSY_WINDOW has passed. `lease` is the target's and may be NULL, as may `reservation`.
 */
int repin_run(Manager *manager, Repin *repin, Lease *lease, Lease *reservation, json_t **ret_reply,
	      Error *error);

/* Gives the threads the masks that they had before numapin. The lease stays. */
int unpin_run(Manager *manager, Lease *lease, Move *move, Error *error);

/* Adds to a reply what became of the threads. */
void move_describe(const Move *move, const Lease *job, json_t *reply);
