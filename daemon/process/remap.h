/* What becomes of a thread's mask when its job gets other CPUs. Pure. */
#pragma once

#include "daemon/topology/topology.h"

typedef struct Remap {
	IdSet from, to; /* the job's CPUs */
	IdSet pinned;   /* the CPUs of threads that are pinned to one core */
	IdSet kept;     /* a proper subset of these CPUs is left unchanged */
	bool by_node;   /* a mask of all the job's CPUs on some nodes stays on those nodes */
} Remap;

/* Takes note of a mask that one of the job's threads has, in `pinned`. */
void remap_add_pinned(Remap *remap, const Topology *topology, const IdSet *mask);

/*
 * A mask that has all of the job's cores, or any core outside them, becomes all of `to`. Pinned
 * cores get one core each, if there are enough. Any other mask is scaled: the first half of `from`
 * becomes the first half of `to`. It is rounded outwards, so that repeated shrinking and growing
 * cannot leave two masks stuck on one core.
 */
IdSet remap_mask(const Remap *remap, const Topology *topology, const IdSet *mask);
