/* Cores, and any stated memory, held for a job. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/model/thread-masks.h"
#include "lib/budget.h"
#include "lib/proc.h"

#define LEASE_ID_MAX 13
#define LEASE_NAME_MAX 64
#define LEASE_KEY_MAX 128

typedef enum LeaseKind {
	LEASE_FIRM,
	LEASE_ELASTIC,
	LEASE_SHARED,
	LEASE_KIND_COUNT,
} LeaseKind;

typedef enum LeaseState {
	LEASE_RUNNING,  /* a job is on it */
	LEASE_RESERVED, /* for a job to come: until it expires, or the process that asked exits */
	LEASE_POOL,
	LEASE_WAITING, /* only a place in the queue: it has no cores */
	LEASE_STATE_COUNT,
} LeaseState;

typedef enum Basis {
	BASIS_TOPOLOGY,
	BASIS_PROBE,
	BASIS_PROFILE,
	BASIS_COUNT,
} Basis;

/* Where and how one instance runs. */
typedef struct Placement {
	LeaseKind kind;
	IdSet cores; /* a core set: the same as `cpus`, in the topology's terms */
	IdSet cpus, mems;
	IdSet spare_cpus; /* those of `cpus` that belong to no worker */
	unsigned threads; /* of each worker */
	unsigned workers;
	uint64_t memory; /* booked evenly on `mems` */
	bool smt;
	Dtype dtype;
	MemPolicy mem_policy; /* never auto */
} Placement;

/* A pid alone is reused. */
typedef struct ProcessId {
	pid_t pid;
	uint64_t start_time;
} ProcessId;

static inline bool process_id_equal(ProcessId a, ProcessId b)
{
	return a.pid == b.pid && a.start_time == b.start_time;
}

/* What the keeper knows of a lease. Times are CLOCK_MONOTONIC. */
typedef struct LeaseCare {
	bool unsaved;           /* its descendants have changed */
	bool unseen;            /* none of its processes can be found */
	bool root_is_elsewhere; /* its own process has exited, or is in a younger lease */
	bool leaving;           /* it is being unpinned */
	bool stranded, skipped; /* the log has been told so */
	PidList threads;        /* at the last look */
	IdSet reach;            /* their masks together */

	pid_t stray; /* the thread that was put back last, and how often in a row */
	unsigned strikes;
	uint64_t look_after, pause;

	uint64_t grown_at, grow_after, grow_pause;
} LeaseCare;

typedef struct Lease {
	char id[LEASE_ID_MAX];
	char parent[LEASE_ID_MAX]; /* empty unless it is nested */
	LeaseState state;
	uid_t uid;
	char name[LEASE_NAME_MAX]; /* of the program or the pool, without arguments */
	char key[LEASE_KEY_MAX];   /* of a reservation */
	Placement placement;
	Basis basis;
	unsigned max_cores; /* what it started with, and never grows past */
	unsigned instance, instances;
	Request request;
	Budget budget;
	uint64_t created, expires; /* CLOCK_BOOTTIME; expires is 0 for never */

	ProcessId process;      /* pid 0 where there is none */
	uint64_t pid_namespace; /* that the pids are in */
	ProcessId *descendants; /* that have been seen: they keep the lease too */
	size_t descendant_count;

	bool adopted;            /* by repin, so it was not started with bounded spinning */
	ThreadMasks first_masks; /* from before its first re-pin, for unpin */
	uint64_t repairs, migrated_bytes;

	/* Not stored. */
	bool foreign; /* its pids are those of another namespace */
	LeaseCare care;
	int pidfd; /* of `process` while the service watches it, else negative */
} Lease;

/* Whether its job would follow it to other cores. */
static inline bool lease_is_movable(const Lease *lease)
{
	return !lease->foreign && !lease->care.unseen && !lease->care.leaving;
}

/* Something keeps undoing its repairs. */
static inline bool lease_is_contested(const Lease *lease)
{
	return lease->care.pause > 0;
}

/* Oldest first. */
typedef struct Leases {
	Lease **items;
	size_t count;
} Leases;

#define LEASES_FOREACH(lease, leases)                                                              \
	for (Lease **item_ = (leases)->items, *lease;                                              \
	     item_ && item_ < (leases)->items + (leases)->count && ((lease) = *item_); item_++)
