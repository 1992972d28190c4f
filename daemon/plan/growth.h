/* A lease without a size grows: when its processes fill it, and when its limit is raised. Pure. */
#pragma once

#include "daemon/plan/homes.h"

/* Whether it has no size of the user's, and its processes would allocate on their own nodes. */
bool lease_may_spread(const Lease *lease, const Leases *leases);

/*
 * Where several processes want more CPUs than the job has, adds nodes to its reach, the nearest
 * first, or in the end the cores' other threads. One team of threads gets nothing.
 */
bool plan_spread(const Topology *topology, const Lease *lease, const Residents *residents,
		 Placement *ret_placement);

/* The size that suits a lease once its budget has changed from `before` to the present one. */
unsigned plan_best_cores_since(const Topology *topology, const Lease *lease, const Budget *before);
