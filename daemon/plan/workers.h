/* Which processes of a job with --workers are the workers, and which part each gets. Pure. */
#pragma once

#include "daemon/model/lease.h"

#define NO_PART (-1)

/* A process of the job whose parent is one too. */
typedef struct Child {
	ProcessId process;
	pid_t parent;
	uint64_t used;   /* CPU time */
	IdSet mask;      /* of its first thread */
	int former_part; /* or NO_PART */
	char name[32];   /* of its program */

	int part; /* the result */
} Child;

/*
 * The workers are the busiest children of one process that run the same program, so a helper or the
 * rest of a pipeline is none. A worker that is on a part already stays there. It reorders
 * `children`.
 */
void plan_workers(const Topology *topology, const Placement *placement, Child *children,
		  size_t count);
