/* The planner: a pure function of topology, records, leases, load and a request. */
#pragma once

#include "daemon/model/profile.h"
#include "daemon/model/record.h"
#include "daemon/plan/allocation.h"
#include "lib/guess.h"

#define NO_LIMIT ID_SET_SIZE

typedef struct PlanInput {
	const Topology *topology;
	const Records *records;
	const Leases *leases;
	IdSet reserved_cpus;
	double tolerance;
	CoreLimits limits;

	IdSet busy_cpus;           /* kept busy by programs without a lease */
	IdSet resting_cpus;        /* see AllocationInput */
	const uint64_t *node_free; /* bytes, by node index; NULL for an idle machine */

	Request request; /* with the defaults filled in */
	Guess guess;     /* the part that still applies; its class is in `request` too */
	Budget budget;
	Priority priority; /* of the caller */
	bool weight_by_admin;
	const ProfileShape *profile; /* may be NULL */
	uid_t uid;                   /* or CONTAINERS_ACCOUNT */
	unsigned user_limit;         /* on the cores of all this account's leases; 0 for none */
	unsigned container_limit;    /* on the cores of this one job, a container; 0 for none */
	const Lease *parent;         /* that it draws on; may be NULL */
	const Lease *replaced;       /* counts as gone, and its cores are preferred; may be NULL */
	IdSet preferred_nodes;       /* the kernel's numbers */
	int current_cpu;             /* breaks ties; -1 for none */
	unsigned ranks;              /* the local ranks that split this budget evenly; else 0 */
	unsigned inherited_threads;  /* OMP_NUM_THREADS; else 0 */
	bool count_jobs;             /* fill in Plan.jobs, and shrink nothing */
	const char *size_reason;     /* where the size is not the user's own; else NULL */
	bool class_is_assumed;       /* neither the request nor [defaults] names one */
	ProcessSpread spread;        /* as the guess has it */
	bool for_gpus;
	bool share_if_full;
	bool always_firm; /* choose a size if need be, but then hold it, and never share */
	bool keep_others; /* shrink no elastic lease */
	bool is_running;  /* the job has sized its thread pools already */
	bool is_steady;   /* plan the job as it is once it works all the time, for --with */
	bool has_monitor; /* the monitor runs, and measures what jobs use */
} PlanInput;

/* Whether its workers or ranks need not share a node with each other. */
static inline bool plan_has_many_processes(const PlanInput *input)
{
	return input->request.workers > 1 || input->ranks || input->spread;
}

/*
 * Whether a job without an exact size gets firm cores. A server that is given a CPU list for each
 * rank needs firm cores.
 */
static inline bool plan_holds_cores(const PlanInput *input)
{
	return input->always_firm || (input->guess.ranks && input->request.workers &&
				      !request_is_elastic(&input->request));
}

#define PLAN_NOTES_MAX 4
#define FIRM_WEIGHT_NOTE "a firm job has its cores to itself, so its weight changes nothing"

typedef struct Plan {
	Placement *placements;
	size_t placement_count;
	Allotment *shrinks; /* the leases that lose cores of their shares or masks */
	size_t shrink_count;

	/* For the leases. */
	Request request;
	const Lease *parent;
	Basis basis;

	double gflops;        /* expected of all instances; 0 where it is unknown */
	uint64_t measured_at; /* 0 without records */
	bool disturbed;       /* none of the records is clean */
	bool precisions_compared;
	bool laid_out;        /* the planner chose the number of instances */
	bool widened, capped; /* see Slots */
	unsigned jobs;        /* that fit, this one included, where they were counted */
	double jobs_gflops;   /* of them all together; 0 where it is unknown */
	char reason[1024];
	char notes[PLAN_NOTES_MAX][256]; /* what the user should hear even without asking */
	size_t note_count;
} Plan;

/*
 * Returns -EBUSY if the request would fit an idle host, and -ERANGE if it never can. Past the
 * user's limit it returns -EUSERS if the user's other leases are the cause, and else -EDQUOT.
 */
int plan_place(const PlanInput *given, Plan *ret_plan, Error *error);
/* The same, without the counts and the GPUs of the guess. */
int plan_place_stated(const PlanInput *input, Plan *ret_plan, Error *error);
void plan_clear(Plan *plan);

/* A note that is already there, or one too many, is dropped. */
void plan_note(Plan *plan, const char *format, ...) _printf_(2);

int plan_add(Plan *plan, const Placement *placement);

/* Gives a lease one of the placements, and all else that the plan has decided. */
void plan_apply(const Plan *plan, size_t index, Lease *lease);
