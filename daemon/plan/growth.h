/* A lease without a size grows: when its processes fill it, and when its limit is raised. Pure. */
#pragma once

#include "daemon/plan/homes.h"

/* Whether the user gave no size, and the job's processes allocate memory on their own nodes. */
bool lease_may_spread(const Lease *lease, const Leases *leases);

/*
 * If several processes want more CPUs than the job has, adds nodes to its reach, nearest first. If
 * that gains no core, adds the SMT siblings. A single team of threads does not grow.
 */
bool plan_spread(const Topology *topology, const Lease *lease, const Residents *residents,
		 Placement *ret_placement);

/* The size that suits a lease once its budget has changed from `before` to the present one. */
unsigned plan_best_cores_since(const Topology *topology, const Lease *lease, const Budget *before);
