/* The variables by which runtimes size and bind their thread pools. */
#pragma once

#include "lib/base.h"

typedef enum VariableRole {
	VARIABLE_THREADS,     /* set to the thread count */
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

/* By index. NULL past the last. */
const RuntimeVariable *runtime_variable(size_t index);
