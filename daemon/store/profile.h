/* The winner of numapin tune for one command: a shape, never CPU numbers. */
#pragma once

#include "lib/request.h"

/* What the planner needs of a profile. */
typedef struct ProfileShape {
	char name[PROFILE_NAME_MAX];
	bool named; /* by --profile, so that its precision applies */
	unsigned cores, threads, instances;
	unsigned nodes; /* spread each instance over this many; 0 or 1 packs it */
	bool smt;
	MemPolicy mem_policy;
	Dtype dtype;
	uint64_t measured_at;
} ProfileShape;
