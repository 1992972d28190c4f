/* Leases never change node by themselves, so their users are told when a re-pin would pay. */
#pragma once

#include "daemon/model/lease.h"

/*
 * For each lease, finds a node with clearly more free cores than the lease can get where it is.
 * Stores the kernel's number of that node, or -1. The smallest lease chooses first, and no core is
 * promised twice.
 */
void plan_better_nodes(const Topology *topology, const Leases *leases, const IdSet *reserved_cpus,
		       int *ret_nodes);
