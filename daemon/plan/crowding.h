/* Leases never change node by themselves, so their users are told when a re-pin would pay. */
#pragma once

#include "daemon/model/lease.h"

/*
 * For each lease, the kernel's number of a node with clearly more free cores than it has and can
 * grow to where it is, or -1. The smallest lease comes first, and no core is promised twice.
 */
void plan_better_nodes(const Topology *topology, const Leases *leases, const IdSet *reserved_cpus,
		       int *ret_nodes);
