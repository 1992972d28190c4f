/* The bounds of one lease: how few cores it may have, how many, and which. Pure. */
#pragma once

#include "daemon/model/lease.h"

/* The kind that a lease has once its cores are its own. */
LeaseKind lease_own_kind(const Lease *lease);

/* Whether it leaves cores to other programs that keep them busy. */
static inline bool lease_steps_aside(const Lease *lease)
{
	return lease_own_kind(lease) == LEASE_ELASTIC && lease_follows(lease);
}

/* The smallest share that an elastic lease is left. */
unsigned lease_floor(const Lease *lease);

/* The most cores that the lease has had. Unless it is firm, its best size if that is larger. */
unsigned lease_best_cores(const Lease *lease);
/* lease_best_cores(), limited by the CPU quota. */
unsigned lease_most_cores(const Topology *topology, const Lease *lease);

/* Whether more cores of its own would serve it. */
bool lease_lacks_cores(const Lease *lease);

/* The cores that give each of its threads a CPU, if it cannot lower their number. Else 0. */
unsigned lease_cores_for_threads(const Topology *topology, const Lease *lease);

/* How many cores it has lately needed; ID_SET_SIZE where that is all it can get, or is not known.
 */
unsigned lease_cores_in_use(const Lease *lease);

/* The CPUs and the cores that its budget and its request allow. */
IdSet lease_cpus_allowed(const Topology *topology, const Lease *lease);
IdSet lease_cores_allowed(const Topology *topology, const Lease *lease);

/* The allowed cores that are on the lease's nodes. */
IdSet lease_cores_in_reach(const Topology *topology, const Lease *lease);
