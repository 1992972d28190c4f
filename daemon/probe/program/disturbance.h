/* Whether a measurement had its cores to itself. If not, a check returns -EBUSY and says why. */
#pragma once

#include "lib/cgroup.h"
#include "lib/error.h"

/* How long the calling process's threads have waited so far. */
typedef struct Waiting {
	uint64_t time;
	uint64_t queued;    /* runnable without a CPU, all threads together */
	uint64_t throttled; /* of the cgroup with the tightest quota */
} Waiting;

Waiting waiting_read(void);
int waiting_check(const Waiting *before, unsigned threads, Error *error);

/* What shows in no wait: work on the cores' other hardware threads, and the hypervisor. */
typedef struct Neighbours {
	IdSet cpus, siblings;
	uint64_t time, sibling_busy, stolen;
} Neighbours;

Neighbours neighbours_read(const IdSet *cpus);
Neighbours neighbours_update(const Neighbours *before);

/* A busy program holds up only the instance beside it, so each of them has an allowance. */
int neighbours_check(const Neighbours *before, const Neighbours *after, unsigned instances,
		     Error *error);
