/* One process of a trial, an instance or the load, and its output. */
#pragma once

#include "client/commands/tune/scanner.h"
#include "client/commands/tune/trial.h"

/* It must lie in shared memory, since the child writes `started`. Zeroed, it has not started. */
typedef struct Runner {
	pid_t pid;
	int output; /* -1 at its end */
	uint64_t started, ready, ended;
	int status;
	Scanner scanner;
} Runner;

/* With `placement` NULL it runs the load. */
int runner_start(Runner *runner, const TrialSpec *spec, const json_t *placement);

/* Reads what there is, without waiting. */
void runner_read(Runner *runner);
