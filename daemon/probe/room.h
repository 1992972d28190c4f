/* Where a probe may run. */
#pragma once

#include "daemon/manager.h"

typedef struct Room {
	IdSet cpus;
	unsigned cpu_limit; /* of the quotas */
	unsigned cores;     /* at a time */
} Room;

/* Inside `budget` and the daemon's own cgroup, on cores that are neither leased nor reserved. */
Room room_for_probe(Manager *manager, const Budget *budget);

/* The part of `budget` on the request's nodes and CPUs. Returns false where there is none. */
bool room_narrow(const Topology *topology, const Request *request, const Budget *budget,
		 Budget *ret_budget);
