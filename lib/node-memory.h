/* How full the nodes are. */
#pragma once

#include "lib/id-set.h"

typedef struct NodeMemory {
	uint64_t bytes;
	uint64_t available; /* free, or clean cache that nobody maps */
} NodeMemory;

/* The sum over the nodes. */
int node_memory_read(const IdSet *nodes, NodeMemory *ret_memory);
