/* What becomes of a thread's mask when its job gets other CPUs. Pure. */
#pragma once

#include "daemon/topology/topology.h"

typedef struct Remap {
	IdSet from, to; /* the job's CPUs */
	IdSet pinned;   /* those of threads that have one core, and are to have one again */
	IdSet kept;     /* a mask that is part of these, and not all, stays as it is */
	bool by_node;   /* one that has all of the job's CPUs on its nodes stays on those */
} Remap;

/* Takes note of a mask that one of the job's threads has, in `pinned`. */
void remap_add_pinned(Remap *remap, const Topology *topology, const IdSet *mask);

/*
 * A mask that is all of the job's cores, or leaves them, becomes all of `to`. Pinned cores get one
 * core each, where there are enough. Any other part becomes the same part of `to`, rounded
 * outwards, so that no series of shrinking and growing leaves two parts stuck on one core.
 */
IdSet remap_mask(const Remap *remap, const Topology *topology, const IdSet *mask);
