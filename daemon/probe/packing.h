/* The most compact set of so many cores, which is what a job of that size gets on an idle host. */
#pragma once

#include "daemon/topology/topology.h"

typedef enum Domain {
	DOMAIN_PACKAGE,
	DOMAIN_NODE,
	DOMAIN_L3, /* as far as it lies in one node */
	DOMAIN_COUNT,
} Domain;

/* Takes the cores of the first package, node or L3 group out of a core set, and returns them. */
IdSet take_domain(const Topology *topology, IdSet *cores, Domain domain);

/* The fastest kinds first. It fills an L3 group, then a node, then a package. */
IdSet pack_cores(const Topology *topology, const IdSet *cores, unsigned count);

IdSet cores_of_kind(const Topology *topology, const IdSet *cores, unsigned kind);
