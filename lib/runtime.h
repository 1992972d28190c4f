/* The known runtimes: their files, and the variables that size and bind their thread pools. */
#pragma once

#include "lib/base.h"

/* How long the idle threads of a job that may be shrunk spin: in rounds, and in milliseconds. */
#define BOUND_SPIN_COUNT 1000
#define BOUND_BLOCKTIME 1

/* joblib sets these in its workers: a thread limit that numapin never sets, and a marker. */
#define JOBLIB_LIMIT "VECLIB_MAXIMUM_THREADS"
#define JOBLIB_MARKER "ENABLE_IPC"
#define RAY_MARKER "RAY_RAYLET_PID"

/* How many ranks run on this host. The innermost launcher first: torchrun may run under mpirun. */
#define RANK_COUNT_VARIABLES 4
extern const char *const rank_count_variables[RANK_COUNT_VARIABLES];
/* Which of them a process is, in the same order. */
extern const char *const rank_variables[RANK_COUNT_VARIABLES];

typedef enum VariableRole {
	VARIABLE_THREADS,     /* set to the thread count; the default */
	VARIABLE_OUTRANKS,    /* beats OMP_NUM_THREADS, a wrapper's too: lowered, and never set */
	VARIABLE_CPUS,        /* set to the number of CPUs, for those who would take the host's */
	VARIABLE_SPIN_BOUND,  /* set for a job that may be shrunk or may share cores */
	VARIABLE_WORKER_CPUS, /* set to each worker's list: a CPU a thread, in one socket */
	VARIABLE_NODES, /* a server's node order; set if the job lacks the host's first node */
	VARIABLE_BINDS, /* binds the main thread, and so all that it starts: never set */
} VariableRole;

typedef struct RuntimeVariable {
	const char *name;
	VariableRole role;
	unsigned most; /* a ceiling on the count; 0 for none */
	bool of_job;   /* a count of CPUs is all workers', since a pool divides it among them */
	/*
	 * If unset, the runtime sizes itself by the mask. Some programs set it only if it is unset.
	 */
	bool repeats_mask;
	bool grows;        /* its runtime follows the lease, up to the count that it starts with */
	const char *value; /* of a spin bound */
	const char *rival; /* a variable that, if the user set it, is left to decide; or NULL */
} RuntimeVariable;

/* Pools that a runtime earlier in the table may work through, and size as it sees fit. */
typedef enum BasePool {
	POOL_OPENMP = 1 << 0,
	POOL_TBB = 1 << 1,
	POOL_BLAS = 1 << 2, /* MKL; NumPy's OpenBLAS is a pool of its own beside any runtime */
	POOL_GGML = 1 << 3,
	POOL_LLAMA = 1 << 4,
} BasePool;

typedef struct Runtime {
	const char *name;
	const RuntimeVariable *variables; /* ends in an empty entry; may be NULL */

	/* For doctor, which knows only those that have `files`. Lists end in NULL, or are NULL. */
	const char *const *files;   /* how a file's name begins; with a slash, a part of its path */
	const char *const *helpers; /* files whose time is its own, though others load them too */
	const char *variable;       /* the one that caps its pool; NULL for none */
	const char *former_variable;  /* that older versions read instead; may be NULL */
	const char *second_variable;  /* that sizes a second pool, of callers of the first */
	const char *const *overrides; /* variables that beat it, the strongest first */
	const char *const *options;   /* arguments that beat those; the first is the usual one */
	const char *api;              /* how a program sizes it; NULL where it cannot */
	const char *serial;           /* what it is known to do on one thread; may be NULL */
	const char *hook;             /* among a lease's "follows"; may be NULL */
	const char *hook_file;        /* another library that the hook needs; may be NULL */
	const char *const *pins; /* arguments and variables with which it keeps setting masks */
	const char *unpin;       /* where it does so by default: how a program stops that */
	unsigned is, drives;     /* of BasePool */
	unsigned least_cores;    /* that it keeps busy at any count */
	bool variable_is_new;    /* older versions ignore it */
	bool leaves_mask;        /* it can pin workers to any of the host's cores */
	bool serial_by_default;
	bool runs_models; /* a program that has loaded it does inference */
} Runtime;

/* Of all OpenMP runtimes: a ceiling that beats every count. */
#define OPENMP_LIMIT "OMP_THREAD_LIMIT"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define STRINGS_FOREACH(string, list)                                                              \
	for (const char *const *string = (list); string && *string; string++)

/* By index, the likeliest owner of a job's busy threads first. NULL past the last. */
const Runtime *runtime_at(size_t index);

/* NULL for a file that belongs to none. */
const Runtime *runtime_of_file(const char *path);

/* By index, those of all runtimes in the order of their roles. NULL past the last. */
const RuntimeVariable *runtime_variable(size_t index);

/* NULL for one that is no runtime's. */
const RuntimeVariable *runtime_variable_named(const char *name);

#define LLAMA_COUNT "LLAMA_ARG_THREADS"

/* Whether this argument of llama.cpp's sets the count that LLAMA_COUNT would. */
static inline bool llama_takes_count(const char *word)
{
	return streq(word, "-t") || streq(word, "--threads");
}

/* 0 for none. Of a list for nested levels, such as "4,2", the first counts. */
unsigned count_in_text(const char *digit);
unsigned count_in_variable(const char *name);
