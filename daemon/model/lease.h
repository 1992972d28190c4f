/* Cores, and any stated memory, held for a job. */
#pragma once

#include "daemon/model/placement.h"
#include "daemon/model/priority.h"
#include "daemon/model/thread-masks.h"
#include "lib/budget.h"
#include "lib/report.h"

#define LEASE_ID_MAX 13
#define PAGE_NAME_MAX 17
#define LEASE_KEY_MAX 128
#define LEASE_CGROUP_MAX 320

/* No user has this id. */
#define CONTAINERS_ACCOUNT ((uid_t)-1)

typedef enum LeaseState {
	LEASE_RUNNING,  /* a job is on it */
	LEASE_RESERVED, /* for a job to come: until it expires, or the process that asked exits */
	LEASE_POOL,
	LEASE_WAITING, /* a ticket: a place in the queue, without cores */
	LEASE_STATE_COUNT,
} LeaseState;

typedef enum Basis {
	BASIS_TOPOLOGY,
	BASIS_PROBE,
	BASIS_PROFILE,
	BASIS_COUNT,
} Basis;

extern const char *const lease_state_names[LEASE_STATE_COUNT];
extern const char *const basis_names[BASIS_COUNT];

/* Pids are reused, so the start time is part of a process's identity. */
typedef struct ProcessId {
	pid_t pid;
	uint64_t start_time;
} ProcessId;

static inline bool process_id_equal(ProcessId a, ProcessId b)
{
	return a.pid == b.pid && a.start_time == b.start_time;
}

typedef struct ProcessIds {
	ProcessId *items;
	size_t count;
} ProcessIds;

int process_ids_add(ProcessIds *list, ProcessId process);
void process_ids_clear(ProcessIds *list);

/* What a job reports of its hooks, and what was seen of its threads. Nothing in it is trusted. */
typedef struct Following {
	uint8_t hooks; /* a bit for each Hook that is active in any of its processes */
	bool stopped;  /* a hook has given up, because of the untested library in `stopped_by` */
	char stopped_by[REPORT_NAME_MAX];
	bool grows;
	bool claims;  /* every hook says on the board when it works */
	bool bounded; /* it has an OpenMP runtime whose spinning numapin has bounded */
	bool working; /* a hook has run in the last seconds */
	bool counted;
	unsigned threads;       /* that the hooks set to work */
	unsigned fixed_threads; /* busy ones, in pools that no hook resizes */
} Following;

/* A job's CPU use. A zeroed Use means that nothing is known, and the job lends no CPUs. */
typedef struct Use {
	bool known;
	bool settled;          /* it has been measured for long enough, and has not just woken */
	bool steady;           /* it has worked without a break for a second */
	bool is_claimed;       /* it held a claim on the board at the last look */
	bool claims_are_false; /* it claims its cores on the board, and does not use them */
	bool counted;          /* `busy_threads` is up to date */
	bool found_busy;       /* the last count found busy threads */
	unsigned peak;         /* the most CPUs that it has lately kept busy */
	unsigned busy_threads; /* when it last worked, with those that waited for a CPU */
	IdSet busy_cpus;       /* where those ran */
	double average;        /* in CPUs, over the last second */
} Use;

#define BOUND_PROCESSES_MAX 16

/* What an elastic job has bound itself to: see process/binding.h. */
typedef struct OwnBindings {
	IdSet outside;  /* the CPUs that are not in its mask */
	bool displaced; /* a firm lease has taken some of the CPUs */
	/*
	 * Checksums of each bound process's pid and mask. They identify a binding even if the lease
	 * later gets the same mask.
	 */
	uint64_t checksums[BOUND_PROCESSES_MAX];
	unsigned count;
} OwnBindings;

typedef struct Lease {
	char id[LEASE_ID_MAX];     /* empty in a draft, which is in no table */
	char parent[LEASE_ID_MAX]; /* empty unless it is nested */
	LeaseState state;
	uid_t uid;
	bool exempt;               /* from its user's limits, since an administrator asked for it */
	char name[LEASE_NAME_MAX]; /* as given, or of the program or the pool */
	char key[LEASE_KEY_MAX];   /* of a reservation */
	/* The name of its page, or empty. Whoever knows it can report for the job. */
	char page[PAGE_NAME_MAX];
	char container[LEASE_KEY_MAX]; /* its engine's id, or a unit's name; else empty */
	char cgroup[LEASE_CGROUP_MAX]; /* of a container that has one to itself; else empty */

	Placement placement;
	Basis basis;
	unsigned max_cores; /* the most cores that it has had */
	unsigned instance, instances;
	Request request;
	/* An administrator set the weight, so it counts against other users. */
	bool weight_by_admin;
	Budget budget;
	uint64_t created, expires; /* CLOCK_BOOTTIME; expires is 0 for never */

	ProcessId process;      /* pid 0 where there is none */
	uint64_t pid_namespace; /* the namespace that the pids belong to */
	/*
	 * The job's processes at the last scan. `process` is first, unless it has exited or belongs
	 * to a younger lease.
	 */
	ProcessIds members;
	bool marked;  /* its descendants carry the mark of `process`: see proc_mark_self() */
	bool adopted; /* by repin, so it was not started with bounded spinning */
	bool bare;    /* it was started during a pause, so its threads are sized for the host */
	ThreadMasks first_masks; /* from before its first re-pin, for unpin */
	uint64_t repairs, migrated_bytes;

	/* Not stored. */
	Following following;
	Use use;
	bool has_priority;
	Priority priority;
	bool has_present_budget;
	Budget present_budget; /* as its cpuset and its quota were last read */
	IdSet former_mask;     /* before its last change; a new thread may still have copied it */
	OwnBindings bound;
	bool foreign;   /* its pids are those of another namespace */
	bool contested; /* something keeps undoing its repairs */
	bool leaving;   /* it is being unpinned */
	bool paused;    /* as the whole table is */
} Lease;

/* Gives the lease's page a random name, unless it has one. */
void lease_name_page(Lease *lease);

/* The lease's number on the board: a hash of the page's name, which does not reveal the name. */
uint32_t lease_seat(const Lease *lease);

/* Gives it other cores, as the allocator has decided. */
void lease_set_placement(Lease *lease, const Placement *placement);

static inline const Budget *lease_budget(const Lease *lease)
{
	return lease->has_present_budget ? &lease->present_budget : &lease->budget;
}

/* Whether its busy threads were counted, and hooks can lower the number of them all. */
static inline bool lease_follows(const Lease *lease)
{
	const Following *following = &lease->following;

	return following->hooks && !following->stopped && following->counted &&
	       following->fixed_threads == 0;
}

/* Whether all its work passes through hooks that say so on the board, and can wait there. */
static inline bool lease_claims(const Lease *lease)
{
	const Following *following = &lease->following;

	return following->claims && !following->stopped && !following->fixed_threads;
}

/* A copy with lists of its own. */
int lease_copy(const Lease *lease, Lease *ret_copy);
void lease_clear(Lease *lease);
void lease_free(const Lease *lease);
DEFINE_CLEANUP(Lease *, lease_free)

/* A systemd unit is placed as a container is, but it is as trusted as whoever manages it. */
static inline bool is_container(const char *id)
{
	return id[0] && !streq(strrchr(id, '.') ?: "", ".service");
}

/* The account that cores count against. Containers that administrators start share one account. */
static inline uid_t account_of(uid_t uid, bool exempt, const char *container)
{
	return exempt && is_container(container) ? CONTAINERS_ACCOUNT : uid;
}

static inline uid_t lease_account(const Lease *lease)
{
	return account_of(lease->uid, lease->exempt, lease->container);
}

/* Whether the lease's owner trusts a job of that account. No container trusts another. */
static inline bool lease_is_own(const Lease *lease, uid_t account)
{
	return account != CONTAINERS_ACCOUNT && lease_account(lease) == account;
}

/* Limits on an account's total cores, borrowed ones included. 0 means no limit. */
typedef struct CoreLimits {
	unsigned of_user, of_containers;
} CoreLimits;

static inline unsigned lease_core_limit(const Lease *lease, CoreLimits limits)
{
	return lease_account(lease) == CONTAINERS_ACCOUNT ? limits.of_containers
	       : lease->exempt                            ? 0
							  : limits.of_user;
}

/* Whether a job runs on it whose processes this daemon can see. */
static inline bool lease_has_local_job(const Lease *lease)
{
	return lease->state == LEASE_RUNNING && !lease->foreign;
}

/* Whether numapin sets the masks of its job. */
static inline bool lease_is_enforced(const Lease *lease)
{
	return !lease->paused && !lease->bare;
}

static inline bool lease_has_workers(const Lease *lease)
{
	return lease->placement.workers > 1 && lease->placement.spread != SPREAD_SELF &&
	       lease_has_local_job(lease) && !lease->leaving && lease_is_enforced(lease);
}

/* Whether its job would follow it to other cores. */
static inline bool lease_is_movable(const Lease *lease)
{
	return !lease->foreign && !lease->leaving &&
	       (lease->state != LEASE_RUNNING || lease->members.count > 0);
}

/* Whether it draws on `parent`, or on no lease where that is NULL. */
static inline bool lease_is_child_of(const Lease *lease, const Lease *parent)
{
	return streq(lease->parent, parent ? parent->id : "");
}

bool lease_has_member(const Lease *lease, ProcessId process);

/* The fields that the interface and the lease files have in common. */
json_t *lease_to_json(const Lease *lease);

/* Oldest first. */
typedef struct Leases {
	const Lease **items;
	size_t count;
} Leases;

#define LEASES_FOREACH(lease, leases)                                                              \
	for (const Lease **item_ = (leases)->items, *lease;                                        \
	     item_ && item_ < (leases)->items + (leases)->count && ((lease) = *item_); item_++)

int leases_add(Leases *leases, const Lease *lease);
/* Frees the list, and not the leases. */
void leases_clear(Leases *leases);

/* These return NULL where there is none. */
const Lease *leases_find(const Leases *leases, const char *id);
const Lease *leases_find_member(const Leases *leases, ProcessId process);
const Lease *leases_find_child(const Leases *leases, const Lease *parent);

/* The mask that its job would have without numapin. */
const IdSet *lease_bare_cpus(const Lease *lease, const Leases *leases, const Topology *topology);

/* Adds to `parents` each lease that has nested leases, once. */
int leases_list_parents(const Leases *leases, Leases *parents);

/* Counts a user's tickets if `tickets` is set, and otherwise all their other leases. */
unsigned leases_count_of_user(const Leases *leases, uid_t uid, bool tickets);

/* The cores that the children of `parent`, or for NULL the host's leases, have borrowed. */
IdSet leases_borrowed_cores(const Leases *leases, const Topology *topology, const Lease *parent);

/* Core sets. */
typedef struct FreeCores {
	IdSet unowned; /* in no firm or elastic lease: the planner can hand them out */
	IdSet unused;  /* in no shared lease either: users are told that they are free */
} FreeCores;

/*
 * Of the cores of `parent`, or of the host where that is NULL, those that have none of the
 * `withheld` CPUs. `ignored` counts as gone, and may be NULL.
 */
FreeCores leases_free_cores(const Leases *leases, const Topology *topology, const Lease *parent,
			    const IdSet *withheld, const Lease *ignored);
