/* The free part of the host, as the sizes that are worth measuring on it. Pure. */
#pragma once

#include "daemon/topology/topology.h"

typedef struct SizeLadder {
	IdSet cores, fast_cores;
	unsigned budget; /* how many cores may be used at a time */
	unsigned fast_kind;
	unsigned sizes[DOMAIN_HOST]; /* of the largest of each */
	IdSet ends;                  /* the ladder's rungs: one core, and the budget */
	IdSet edges;                 /* then the sizes that fill a domain or the fastest kind */
	IdSet powers;                /* then powers of two */
	bool smt;
} SizeLadder;

/* `ladder` must be zeroed. */
void size_ladder_build(SizeLadder *ladder, const Topology *topology, const IdSet *cpus,
		       unsigned max_cores);
