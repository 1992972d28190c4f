/*
 * Looks for strangers (busy programs without a lease) a few times a second, while some job could
 * leave cores to them.
 */
#pragma once

#include "daemon/allocate/sampler.h"
#include "daemon/process/strangers.h"

typedef struct Lookout {
	Sampler *sampler;

	sd_event_source *timer;
	Strangers strangers;
	uint64_t cost; /* CPU time of the current look, in microseconds */
} Lookout;

int lookout_start(Lookout *lookout);
void lookout_clear(Lookout *lookout);
