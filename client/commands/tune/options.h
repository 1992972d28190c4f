/* What the user asked of numapin tune, checked before anything runs. */
#pragma once

#include "client/cli/command.h"
#include "client/commands/tune/limit.h"
#include "client/commands/tune/scanner.h"
#include "client/commands/tune/space.h"
#include "client/job/profile.h"

typedef struct TuneOptions {
	const Arguments *arguments;
	CommandIdentity identity;
	char *command_line; /* quoted for a shell */

	Pattern *metric, *ready; /* NULL where not given */
	Limit limits[LIMITS_MAX];
	size_t limit_count;
	const char *load;
	bool maximize, expand;
	bool together; /* the instances' speeds add up */
	uint64_t time_limit;
	uint64_t trial_timeout; /* 0: derived from the durations of earlier trials */
	unsigned max_trials;

	char *tries[AXES_MAX]; /* the text that the axes of --try point into */
} TuneOptions;

/* Also adds the axes that the options name to `space`. Clear `options` even after a failure. */
int tune_options_read(const Arguments *arguments, TuneOptions *options, Space *space, Error *error);
void tune_options_clear(TuneOptions *options);
