/* The planner's working copy of the host, which changes as instances are placed. */
#pragma once

#include "daemon/plan/choose.h"
#include "daemon/plan/plan.h"

/* Why a core is second best, in rising order. */
enum {
	PENALTY_AWAY = 1, /* from the lease that is replaced; without one, a borrower is on it */
	PENALTY_SLOW_NODE = 2,
	PENALTY_SLOW_KIND = 4, /* times the kind, up to the third */
	PENALTY_BUSY = 16,
	PENALTY_END = 32,
};

/* An elastic lease that may be shrunk. */
typedef struct Donor {
	const Lease *lease;
	unsigned size, floor;
	unsigned left, here; /* while a shrink is tried: its size, and its cores in that domain */
} Donor;

typedef struct CoreState {
	uint16_t penalty;
	uint16_t lease_count;
	Donor *donor; /* may be NULL */
} CoreState;

typedef struct NodeState {
	uint64_t room;     /* bytes */
	unsigned decoding; /* cores of bandwidth-bound leases that draw on its memory */
} NodeState;

typedef struct HostState {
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
	IdSet in_background; /* of this plan's instances */

	CoreState *cores;
	Donor *donors;
	size_t donor_count;
	NodeState *nodes;
	EvidenceCache *evidence; /* not its own; may be NULL */

	uint64_t memory;       /* of each instance: stated, or else guessed */
	uint64_t largest_node; /* the bytes of the largest that has cores, as far as they are known
				*/

	/* Before any instance was placed, for refusals. */
	unsigned free_at_start;
	uint64_t room_at_start;

	bool smt;
	unsigned siblings;    /* CPUs that one core adds to a mask, at most */
	unsigned quota_cores; /* what the CPU quota allows */
	unsigned user_cores;  /* what is left of the user's limit */
	bool may_span;        /* a worker that is too large for a node may lie in two sockets */
	bool on_reserved;     /* the budget has nothing but reserved CPUs */
} HostState;

/* With `idle`, no lease and no load count. Returns -ERANGE when the input leaves no core. */
int host_state_build(const PlanInput *input, bool idle, HostState *host, Error *error);
void host_state_clear(HostState *host);

/* A copy to try placements on, which has no donors. Clear it even after a failure. */
int host_state_copy(const HostState *host, HostState *ret_copy);

/* The CPUs that one core would add to a mask with SMT, at most. */
unsigned host_state_count_siblings(const HostState *host);
void host_state_set_smt(HostState *host, bool smt);

/* The cores of `within` that are not isolated, or all where there are no others. */
IdSet host_state_without_isolated(const HostState *host, const IdSet *within);

void host_state_take(HostState *host, const Placement *placement);

/* The bytes that can still be booked on these nodes, by index. */
uint64_t host_state_room(const HostState *host, const IdSet *nodes);

/* Adds the kernel's numbers of all the nodes that the job may use. */
void host_state_add_all_memory(const HostState *host, IdSet *mems);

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
int host_state_pick(const HostState *host, const IdSet *offered, const Need *need, IdSet *ret_cores,
		    IdSet *ret_mems);

/* The same for workers that each have to lie in one `domain`, and are dealt out evenly to those. */
int host_state_pick_parts(const HostState *host, const IdSet *offered, const Need *need,
			  Domain domain, IdSet *ret_cores, IdSet *ret_mems);

/* What a worker of `cores` has to lie in: the smallest that holds them, and its share of memory. */
Domain host_state_worker_domain(const HostState *host, unsigned cores);

/* The bandwidth-bound cores that this request would compete with there. 0 if it is not spread. */
typedef struct Pressure {
	unsigned on_node, on_socket;
} Pressure;
Pressure host_state_pressure(const HostState *host, unsigned node);

/* A node, a socket or the host: the smallest of which one has `count` cores of `within`. */
Domain host_state_domain_for(const HostState *host, const IdSet *within, unsigned count);

/*
 * Frees cores of elastic leases until `wanted` of `within` are free, in as small a part of the host
 * as their floors allow. Beyond `least`, no lease is left smaller than the newcomer.
 * Returns how many are free there, and changes nothing if that is less than `least`.
 */
unsigned host_state_shrink_donors(HostState *host, const IdSet *within, unsigned least,
				  unsigned wanted);

/*
 * The cores of `within` that the account holds, and as many more as its limit leaves. A job that is
 * placed there passes no limit, since it gets the rest from the account's own elastic leases.
 */
IdSet host_state_within_limit(const HostState *host, const IdSet *within);

/* Up to `count` of `within` to run on beside other jobs, where that disturbs least. */
IdSet host_state_pick_shared(const HostState *host, const IdSet *within, unsigned count);

/* Another user's firm lease that the plan shares cores with, although its budget has others. */
const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan);
