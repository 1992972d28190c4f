/* Programs without a lease that keep cores busy which elastic jobs run on, or could. */
#pragma once

#include "daemon/process/table.h"

/* Load is steady once so many looks in a row have found it, and gone once so many have not. */
#define STRANGER_LOOKS 5
#define STRANGER_MISSES 3

/* Core sets. Zeroed, there are none. */
typedef struct Strangers {
	IdSet looks[STRANGER_LOOKS]; /* the latest first */
	IdSet cores;                 /* that are left to them */

	/* The look that is under way. */
	IdSet found;
	pid_t pid;       /* that it has come to */
	PidList threads; /* of that process, yet to be read */
} Strangers;

/* Goes on with a look. Returns -EAGAIN once `deadline` has passed. */
int strangers_look(Strangers *strangers, ProcessTable *processes, const Topology *topology,
		   const Leases *leases, uint64_t deadline);

/* Ends the look, and brings `cores` up to date. Pure. */
void strangers_end_look(Strangers *strangers, const Topology *topology);
