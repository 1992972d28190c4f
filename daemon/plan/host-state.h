/* The planner's working copy of the host, which changes as instances are placed. */
#pragma once

#include "daemon/plan/choose.h"
#include "daemon/plan/plan.h"

/* Why a core is second best, in rising order. */
enum {
	PENALTY_AWAY = 1, /* from the lease that is replaced */
	PENALTY_USED =
		2, /* by a job that would give way; between nodes, their load counts instead */
	PENALTY_SLOW_NODE = 4,
	PENALTY_SLOW_KIND = 8, /* times the kind, up to the third */
	PENALTY_BUSY = 32,
	PENALTY_END = 64,
};

typedef struct CoreState {
	uint16_t penalty;
	uint16_t lease_count;
} CoreState;

typedef struct NodeState {
	uint64_t room;     /* bytes */
	unsigned decoding; /* cores of bandwidth-bound leases that draw on its memory */
	unsigned jobs;     /* elastic ones with a share there */
	double load;       /* the cores that the jobs which would give way keep busy */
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
	IdSet elastic;  /* the shares of the `yielding` leases */
	IdSet own, own_elastic, others_firm;
	IdSet planned; /* of this plan's instances, and of jobs that cannot be moved */

	CoreState *cores;
	Leases yielding; /* the elastic and shared leases that the allocator may change */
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

/* With `idle`, ignores all leases and load. Returns -ERANGE when the input leaves no core. */
int host_state_build(const PlanInput *input, bool idle, HostState *host, Error *error);
void host_state_clear(HostState *host);

/* A copy to try placements on, on which no lease yields. Clear it even after a failure. */
int host_state_copy(const HostState *host, HostState *ret_copy);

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

/* The smallest domain that holds a worker of `cores` cores and its share of the memory. */
Domain host_state_worker_domain(const HostState *host, unsigned cores);

/* The bandwidth-bound cores that this request would compete with there. 0 if it is not spread. */
typedef struct Pressure {
	unsigned on_node, on_socket;
} Pressure;
Pressure host_state_pressure(const HostState *host, unsigned node);

/* The smallest domain (node, socket or host) that can hold `count` cores of `within`. */
Domain host_state_domain_for(const HostState *host, const IdSet *within, unsigned count);

/* The cores of `within` that an elastic newcomer could use: the free ones, and others' shares. */
IdSet host_state_open_to_elastic(const HostState *host, const IdSet *within);

/*
 * The cores of `within` that a firm newcomer may take. Elastic leases keep their floors. If the
 * newcomer has no exact size, they also keep an even share.
 */
IdSet host_state_open_to_firm(const HostState *host, const IdSet *within);

/* Up to `count` of `within` to run on beside other jobs, where that disturbs least. */
IdSet host_state_pick_shared(const HostState *host, const IdSet *within, unsigned count);

/*
 * Returns another user's firm lease whose cores the plan would share, although the job's budget has
 * other cores. Otherwise NULL.
 */
const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan);
