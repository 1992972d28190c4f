/* The steps from hwloc's tree to a Topology. No other folder sees hwloc. */
#pragma once

#include <hwloc.h>

#include "daemon/topology/topology.h"

/* The kernel's own ceiling. */
#define NODES_MAX 1024

DEFINE_CLEANUP(hwloc_topology_t, hwloc_topology_destroy)

/* Without `find_kinds`, all of the host's cores are taken to be of one kind. */
int source_load(const char *source, bool find_kinds, hwloc_topology_t *ret_tree, Error *error);

/* Fills in the nodes' numbers and sizes. */
int nodes_load(hwloc_topology_t tree, Topology *topology, Error *error);

/* For each CPU, the index of the nearest ordinary memory. */
void nodes_find_homes(hwloc_topology_t tree, const Topology *topology,
		      uint16_t homes[static ID_SET_SIZE]);

/* Fills in the cores, and their packages, L3 groups and kinds. Needs nodes_load(). */
int cores_load(hwloc_topology_t tree, Topology *topology, Error *error);

/* Fills in the nodes' packages and distances. Needs cores_load(). */
int nodes_relate(hwloc_topology_t tree, Topology *topology);

/* Fills in the devices that the tree has. */
int devices_load(hwloc_topology_t tree, Topology *topology);

IdSet id_set_of_bitmap(hwloc_const_bitmap_t bitmap);
