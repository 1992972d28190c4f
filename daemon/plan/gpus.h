/* Whether a job will use GPUs, and beside which nodes. Pure. */
#pragma once

#include "daemon/topology/topology.h"
#include "lib/guess.h"

typedef struct JobGpus {
	GpuUse use; /* GPU_USE_NO where it can see none */
	IdSet nodes;
} JobGpus;

JobGpus job_gpus(const Topology *topology, const Request *request, const Guess *guess);
