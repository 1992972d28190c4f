/* One look at one lease. */
#pragma once

#include "daemon/allocate/change.h"

/* What the last looks saw. Zeroed, there were none. Times are CLOCK_MONOTONIC. */
typedef struct Drift {
	bool stranded, skipped; /* the log has been told so */
	PidList threads;
	IdSet reach; /* their masks together */

	pid_t stray; /* the thread that was put back last, and how often in a row */
	unsigned strikes;
	uint64_t look_after, pause;
} Drift;

/*
 * Puts back threads that have left the lease, and places it anew if it has lost a CPU. Returns
 * whether it repaired anything. It needs a transaction, and members that were found just now.
 */
bool drift_repair(Allocator *allocator, const Lease *lease, Drift *drift);
