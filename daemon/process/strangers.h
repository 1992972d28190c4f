/* Programs without a lease that keep cores busy which elastic jobs run on, or could. */
#pragma once

#include "daemon/process/table.h"

/*
 * Load is steady after STRANGER_LOOKS looks in a row find it, and gone after STRANGER_MISSES do
 * not.
 */
#define STRANGER_LOOKS 5
#define STRANGER_MISSES 3

/* Core sets. Zeroed, there are none. */
typedef struct Strangers {
	IdSet looks[STRANGER_LOOKS]; /* the latest first */
	IdSet cores;                 /* ceded to strangers */

	/* The look that is under way. */
	IdSet found;
	pid_t pid;       /* the process being read */
	PidList threads; /* of that process, yet to be read */
} Strangers;

/* Goes on with a look. Returns -EAGAIN once `deadline` has passed. */
int strangers_look(Strangers *strangers, ProcessTable *processes, const Topology *topology,
		   const Leases *leases, uint64_t deadline);

/* Ends the look, and brings `cores` up to date. Pure. */
void strangers_end_look(Strangers *strangers, const Topology *topology);
