/* Where and how one instance runs. */
#pragma once

#include "daemon/model/json.h"
#include "daemon/topology/topology.h"
#include "lib/page.h"
#include "lib/request.h"

typedef enum LeaseKind {
	LEASE_FIRM,
	LEASE_ELASTIC,
	LEASE_SHARED,
	LEASE_BACKGROUND, /* it has no `cores`, and runs on borrowed ones */
	LEASE_KIND_COUNT,
} LeaseKind;

extern const char *const lease_kind_names[LEASE_KIND_COUNT];

/* Where the processes of a job run, inside its mask. */
typedef enum ProcessSpread {
	SPREAD_PARTS, /* each worker on an equal part */
	SPREAD_NODES, /* each process on one node or socket, its home, with the others there */
	SPREAD_SELF,  /* wherever the job puts them */
	SPREAD_COUNT,
} ProcessSpread;

extern const char *const spread_names[SPREAD_COUNT];

typedef struct Placement {
	LeaseKind kind;
	IdSet cores; /* a core set: the same as `cpus`, in the topology's terms */
	IdSet cpus, mems;
	IdSet borrowed_cpus; /* the rest of its mask */
	bool starved;     /* a background job that could borrow nothing, and runs on a fallback */
	IdSet spare_cpus; /* those of `cpus` that belong to no worker */
	unsigned threads; /* of each worker */
	unsigned max_threads; /* that the user has set, by option or variable; else 0 */
	bool threads_asked;   /* by option, so that it limits a program's own choice too */
	unsigned best_cores;  /* its size on a host with enough room; 0 if no larger */
	unsigned knee_cores;  /* past which it gains little; 0 where that is unknown */
	unsigned workers;
	ProcessSpread spread;
	bool for_gpus;   /* so the job is given no thread counts */
	uint64_t memory; /* booked evenly on `mems` */
	bool smt;
	Dtype dtype;
	MemPolicy mem_policy; /* never auto */
} Placement;

/* All that the job runs on. */
static inline IdSet placement_mask(const Placement *placement)
{
	IdSet mask = placement->cpus;

	id_set_unite(&mask, &placement->borrowed_cpus);
	return mask;
}

IdSet placement_mask_cores(const Topology *topology, const Placement *placement);

/* How many CPUs it has of each core. */
unsigned placement_siblings(const Topology *topology, const Placement *placement);

/* The borrowed cores. A starved job's fallback core does not count as borrowed. */
IdSet placement_borrowed_cores(const Topology *topology, const Placement *placement);

/* As its job sees it: the borrowed cores are among its own. */
Placement placement_in_use(const Topology *topology, const Placement *placement);

/* The placement with these `cores` of its own inside this `mask`, on their `allowed` CPUs. */
Placement placement_on_cores(const Topology *topology, const Placement *placement,
			     const IdSet *cores, const IdSet *mask, const IdSet *allowed);

/* The first cores of each domain, as many as make parts of `size`. */
IdSet cores_in_whole_parts(const Topology *topology, const IdSet *cores, Domain domain,
			   unsigned size);

/* The CPUs of one of the placement's workers, borrowed ones included. */
IdSet placement_worker_cpus(const Topology *topology, const Placement *placement, unsigned worker);

/* All that the worker may run on: its part, or its home. */
IdSet placement_worker_reach(const Topology *topology, const Placement *placement, unsigned worker);

/* The most threads that a worker can come to use as the lease grows. */
unsigned placement_most_threads(const Topology *topology, const Placement *placement);

/* The page for a job with this placement. `moves` and the checksum are not filled in. */
Page placement_page(const Topology *topology, const Placement *placement);

/* The fields that the interface and the lease files have in common. */
json_t *placement_to_json(const Placement *placement);
