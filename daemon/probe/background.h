/* The probe that the service starts by itself, when records are missing or stale. */
#pragma once

#include "daemon/probe/prober.h"

typedef struct Background {
	Prober *prober;

	sd_event_source *timer;
	Child *child; /* that tells the version of oneDNN */
	bool knows_version;
	ProbeRun run;
	bool submitted;
	uint64_t rest;
} Background;

/* It looks at the records at once, and from time to time. */
int background_start(Background *background);
void background_clear(Background *background);
