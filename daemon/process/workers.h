/* Keeps each worker process of a job with --workers on its own part of the lease. */
#pragma once

#include "daemon/plan/workers.h"
#include "daemon/process/table.h"

/* Zeroed, none is pinned. */
typedef struct PinnedWorkers {
	Child *items;
	size_t count;
	IdSet cpus; /* of the whole job, when they were pinned */
} PinnedWorkers;

void pinned_workers_clear(PinnedWorkers *pinned);

/* A process that is a worker no longer gets the whole lease again. */
void workers_pin(PinnedWorkers *pinned, const Topology *topology, const ProcessTable *processes,
		 const Lease *lease);
