/* The known runtimes: their files, and the variables that size and bind their thread pools. */
#pragma once

#include "lib/base.h"

typedef enum VariableRole {
	VARIABLE_THREADS,     /* set to the thread count; the default */
	VARIABLE_OUTRANKS,    /* beats OMP_NUM_THREADS, a wrapper's too: lowered, and never set */
	VARIABLE_SPIN_BOUND,  /* set for a job that may be shrunk or may share cores */
	VARIABLE_WORKER_CPUS, /* set to a list for each worker, of one CPU for each thread */
	VARIABLE_BINDS,       /* binds the main thread, and so all that it starts: never set */
} VariableRole;

typedef struct RuntimeVariable {
	const char *name;
	VariableRole role;
	unsigned most;     /* a ceiling on the count; 0 for none */
	const char *value; /* of a spin bound */
	const char *rival; /* a variable that, if the user set it, says the same thing */
} RuntimeVariable;

typedef struct Runtime {
	const char *name;
	const RuntimeVariable *variables; /* ends in an empty entry; may be NULL */

	/* For doctor, which knows only those that have `files`. */
	const char *files[3];        /* how the name of one of its files begins */
	const char *variable;        /* the one that caps its pool; NULL for none */
	const char *former_variable; /* that older versions read instead; may be NULL */
	const char *api;             /* how a program sizes it */
	const char *serial;          /* what it is known to do on one thread; may be NULL */
	bool variable_is_new;        /* older versions ignore it */
	bool leaves_mask;            /* it can pin workers to any of the host's cores */
	bool is_openmp;
} Runtime;

/* By index, the likeliest owner of a job's busy threads first. NULL past the last. */
const Runtime *runtime_at(size_t index);

/* NULL for a file that belongs to none. */
const Runtime *runtime_of_file(const char *path);

/* By index, those of all runtimes in the order of their roles. NULL past the last. */
const RuntimeVariable *runtime_variable(size_t index);
