/* Gathers what the planner needs to know. All of these need a transaction of the table. */
#pragma once

#include "daemon/plan/plan.h"
#include "daemon/process/load.h"
#include "daemon/process/table.h"
#include "daemon/store/store.h"

typedef struct Allocator {
	sd_event *event;
	const Config *config;
	const Topology *topology;
	Store *store;
	LeaseTable *table;
	HostLoad *load;

	ProcessTable processes;
	/* The monitor runs, and repairs threads that a move has missed. */
	bool monitored;
	IdSet resting_cpus; /* see AllocationInput */
	IdSet busy_cpus;    /* as the last reconcile saw them */
	/* Something about a job has changed since the last reconcile. */
	bool has_news;
	char last_unmoved[LEASE_ID_MAX];  /* the lease that a reconcile last failed to change */
	uint64_t repairs, migrated_bytes; /* since the daemon started */
} Allocator;

typedef enum IfFull {
	IF_FULL_FAIL,
	IF_FULL_WAIT,
	IF_FULL_SHARE,
	IF_FULL_COUNT,
} IfFull;

/* What a caller asks for. It holds no pointer into the table, so it can outlast a transaction. */
typedef struct PlacementRequest {
	Request given, request; /* without the defaults, and with them */
	Guess guess;
	Budget budget;
	Records records;      /* the caller's own, which stand in for the stored ones */
	ProfileMatch profile; /* its shape has no cores where none applies */
	uid_t uid;
	pid_t pid; /* of the caller, whose priority the job inherits; 0 for none */
	bool exempt;
	char name[LEASE_NAME_MAX];
	char key[LEASE_KEY_MAX];
	char container[LEASE_KEY_MAX];
	char parent[LEASE_ID_MAX]; /* the id of the lease to nest in, or empty */
	IdSet preferred_nodes;
	int current_cpu;
	unsigned ranks, inherited_threads;
	IfFull if_full;
	uint64_t wait_timeout;
	bool always_firm, count_jobs, has_records;
} PlacementRequest;

void placement_request_clear(PlacementRequest *wanted);

/* Whether the lease was reserved with the request's key. */
bool placement_request_has_key_of(const PlacementRequest *wanted, const Lease *lease);

/* A draft that is the caller's, with the request's name, key and budget. */
Lease placement_request_draft(const PlacementRequest *wanted, LeaseState state);

CoreLimits allocator_core_limits(const Allocator *allocator);

/* The planner's input, without the host's busy CPUs and free memory. */
PlanInput allocator_input(const Allocator *allocator, const PlacementRequest *wanted);

/* How many more leases, or tickets, the draft's owner may have. */
unsigned allocator_leases_left(const Allocator *allocator, const Lease *draft);
/* Returns -EDQUOT if `count` exceeds allocator_leases_left(). */
int allocator_check_leases_left(const Allocator *allocator, const Lease *draft, size_t count,
				Error *error);

/* The online CPUs of the job's cpuset, and its quota, as they are now. */
Budget allocator_job_cpuset(const Allocator *allocator, const Lease *lease);
