/* Looks for strangers some times a second, while there is a job that would step aside. */
#pragma once

#include "daemon/allocate/sampler.h"
#include "daemon/process/strangers.h"

typedef struct Lookout {
	Sampler *sampler;

	sd_event_source *timer;
	Strangers strangers;
	uint64_t cost; /* of the look that is under way */
} Lookout;

int lookout_start(Lookout *lookout);
void lookout_clear(Lookout *lookout);
