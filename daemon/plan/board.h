/* The planner's working copy of the host, which changes as instances are placed. */
#pragma once

#include "daemon/plan/plan.h"

/* Why a core is second best, in rising order. */
enum {
	PENALTY_AWAY = 1, /* from the lease that is replaced */
	PENALTY_SLOW_NODE = 2,
	PENALTY_SLOW_KIND = 4, /* times the kind, up to the third */
	PENALTY_BUSY = 16,
	PENALTY_END = 32,
};

typedef struct BoardCore {
	uint16_t penalty;
	uint16_t lease_count;
	int donor; /* index into Board.donors, or -1 */
} BoardCore;

typedef struct Donor {
	Lease *lease;
	unsigned size;
} Donor;

typedef struct Board {
	const PlanInput *input;
	const Topology *topology;
	IdSet allowed_cpus;
	IdSet allowed_nodes; /* for memory, by index */

	/* Core sets. */
	IdSet allowed;
	IdSet free;     /* allowed, and in no firm or elastic lease */
	IdSet busy;     /* used by shared leases or by other programs */
	IdSet isolated; /* a last resort */
	IdSet own, others_firm;

	BoardCore *cores;
	Donor *donors;
	size_t donor_count;
	uint64_t *node_room, *node_size; /* bytes, by index */

	unsigned siblings;    /* CPUs that one core adds to a mask, at most */
	unsigned quota_cores; /* what the CPU quota allows */
	unsigned user_cores;  /* what is left of the user's limit */
	bool on_reserved;     /* the budget has nothing but reserved CPUs */
} Board;

/* Returns -ERANGE when the budget and the request leave no core. */
int board_build(const PlanInput *input, Board *board, Error *error);
void board_clear(Board *board);

/* The same board with no lease and no load on it. */
int board_build_idle(const PlanInput *input, Board *board, Error *error);

void board_take(Board *board, const Placement *placement);

/* The part of a core set that lies in a node or a package, by index. */
IdSet board_in_node(const Board *board, const IdSet *cores, unsigned node);
IdSet board_in_package(const Board *board, const IdSet *cores, unsigned package);

/* The most cores of the set that any one node, or package, holds. */
unsigned board_most_in_node(const Board *board, const IdSet *cores);
unsigned board_most_in_package(const Board *board, const IdSet *cores);

/* The bytes that can still be booked on these nodes, by index. */
uint64_t board_room(const Board *board, const IdSet *nodes);

/* What one instance needs. */
typedef struct Need {
	unsigned cores, spare;
	unsigned part;   /* each node gives a multiple of this many `cores` */
	unsigned spread; /* over at least this many nodes, where there are that many */
	uint64_t memory;
} Need;

/*
 * Chooses the best of the `offered` cores, and the nodes for memory, by the kernel's numbers.
 * Returns -EBUSY when there are too few cores, -ENOSPC when there is too little memory.
 */
int board_pick(const Board *board, const IdSet *offered, const Need *need, IdSet *ret_cores,
	       IdSet *ret_mems);

/*
 * Frees cores of elastic leases until `wanted` of `within` are free, in as small a part of the host
 * as that takes. If `fair`, no lease is left smaller than the newcomer, and fewer may do.
 * Returns how many are free there, and changes nothing if that is less than `least`.
 */
unsigned board_shrink_donors(Board *board, const IdSet *within, unsigned least, unsigned wanted,
			     bool fair);

/* Up to `count` of `within` to run on beside other jobs, where that disturbs least. */
IdSet board_pick_shared(const Board *board, const IdSet *within, unsigned count);

/* Another user's firm lease that the plan shares cores with, although its budget has others. */
const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan);
