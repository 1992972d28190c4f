/*
 * Once a second, the service looks at what it has leased: it follows each job's processes, puts
 * back threads that have left their lease, reacts to cpusets and hotplug, pins workers, and
 * reconciles.
 */
#pragma once

#include "daemon/allocate/lookout.h"
#include "daemon/history/history.h"

typedef struct Monitor {
	Allocator *allocator;
	/* The allocator's topology. The monitor replaces its contents when a CPU comes or goes. */
	Topology *topology;
	History *history;

	sd_event_source *timer;
	MonitorStates states;
	Sampler sampler;
	Lookout lookout;
	IdSet online;
	IdSet just_left; /* the CPUs that firm leases have freed since the last look */

	/* A look is taken in slices, between which callers are served. */
	uint64_t look_began; /* 0 between looks */
	size_t leases_done;
	bool has_members;
	Claims claims;
} Monitor;

int monitor_start(Monitor *monitor);
void monitor_clear(Monitor *monitor);
