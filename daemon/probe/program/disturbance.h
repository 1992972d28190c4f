/* Whether a measurement had its cores to itself. Each check returns -EBUSY, and says why, if not.
 */
#pragma once

#include "lib/cgroup.h"
#include "lib/error.h"

/* What the calling process's threads have had to put up with so far. */
typedef struct Waiting {
	uint64_t time;
	uint64_t queued;    /* runnable without a CPU, all threads together */
	uint64_t throttled; /* of the cgroup with the tightest quota */
} Waiting;

Waiting waiting_read(void);
int waiting_check(const Waiting *before, unsigned threads, Error *error);

/* What the threads cannot feel: work on the cores' other hardware threads, and the hypervisor. */
typedef struct Neighbours {
	IdSet cpus, siblings;
	uint64_t time, sibling_busy, stolen;
} Neighbours;

Neighbours neighbours_read(const IdSet *cpus);
int neighbours_check(const Neighbours *before, Error *error);
