/*
 * Once a second, the service looks at what it has leased: it follows each job's processes, puts
 * back threads that have left their lease, reacts to cpusets and hotplug, pins workers, and lets
 * leases grow.
 */
#pragma once

#include "daemon/allocate/lending.h"

typedef struct Monitor {
	Allocator *allocator;
	/* The allocator's, whose contents it replaces when a CPU comes or goes. */
	Topology *topology;

	sd_event_source *timer;
	MonitorStates states;
	Lending lending;
	IdSet online;
	IdSet held_off; /* CPUs that changed hands since the last look: nothing grows onto them */

	/* A look is taken in slices, between which callers are served. */
	uint64_t look_began; /* 0 between looks */
	size_t leases_done;
	bool has_members;
} Monitor;

int monitor_start(Monitor *monitor);
void monitor_clear(Monitor *monitor);
