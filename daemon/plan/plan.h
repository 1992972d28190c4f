/* The planner: a pure function of topology, records, leases, load and a request. */
#pragma once

#include "daemon/model/lease.h"
#include "daemon/model/profile.h"
#include "daemon/model/record.h"

#define NO_LIMIT ID_SET_SIZE

typedef struct PlanInput {
	const Topology *topology;
	const Records *records;
	const Leases *leases;
	IdSet reserved_cpus;
	double tolerance;

	IdSet busy_cpus;           /* kept busy by programs without a lease */
	const uint64_t *node_free; /* bytes, by node index; NULL for an idle machine */

	Request request; /* with the defaults filled in */
	Budget budget;
	const ProfileShape *profile; /* may be NULL */
	uid_t uid;
	unsigned user_limit;        /* on the cores of all this user's leases; 0 for none */
	const Lease *parent;        /* that it draws on; may be NULL */
	const Lease *replaced;      /* counts as gone, and its cores are preferred; may be NULL */
	IdSet preferred_nodes;      /* the kernel's numbers */
	int current_cpu;            /* breaks ties; -1 for none */
	unsigned ranks;             /* the local ranks that split this budget evenly; else 0 */
	unsigned inherited_threads; /* OMP_NUM_THREADS; else 0 */
	bool count_jobs;            /* fill in Plan.jobs, and shrink nothing */
	const char *size_reason;    /* where the size is not the user's own; else NULL */
	bool share_if_full;
	bool always_firm; /* choose a size if need be, but then hold it, and never share */
	bool may_shrink;  /* elastic leases can be moved */
} PlanInput;

/* An elastic lease that gives up cores, and those that it keeps. */
typedef struct Shrink {
	Lease *lease;
	IdSet cores;
} Shrink;

#define PLAN_NOTES_MAX 4

typedef struct Plan {
	Placement *placements;
	size_t placement_count;
	Shrink *shrinks;
	size_t shrink_count;

	Basis basis;
	double gflops;        /* expected of all instances; 0 where it is unknown */
	uint64_t measured_at; /* 0 without records */
	bool disturbed;       /* none of them is clean */
	bool precisions_compared;
	unsigned jobs;      /* that fit, this one included, where they were counted */
	double jobs_gflops; /* of them all together; 0 where it is unknown */
	char reason[768];
	char notes[PLAN_NOTES_MAX][256]; /* what the user should hear even without asking */
	size_t note_count;
} Plan;

/*
 * Returns -EBUSY if the request would fit an idle host, -ERANGE if it never can, and -EDQUOT past
 * the user's limit.
 */
int plan_place(const PlanInput *input, Plan *ret_plan, Error *error);
void plan_clear(Plan *plan);

/* A note that is already there, or one too many, is dropped. */
void plan_note(Plan *plan, const char *format, ...) _printf_(2);

/* The CPUs of one of the placement's workers. */
IdSet placement_worker_cpus(const Topology *topology, const Placement *placement, unsigned worker);
