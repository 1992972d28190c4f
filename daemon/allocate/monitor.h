/*
 * Once a second, the service looks at what it has leased: it follows each job's processes, puts
 * back threads that have left their lease, reacts to cpusets and hotplug, and lets leases grow.
 */
#pragma once

#include "daemon/allocate/change.h"

typedef struct Monitor Monitor;

/* It replaces the contents of `topology`, the allocator's, when a CPU comes or goes. */
int monitor_new(Allocator *allocator, Topology *topology, Monitor **ret_monitor);
void monitor_free(Monitor *monitor);

/* Since it started. */
uint64_t monitor_repairs(const Monitor *monitor);
