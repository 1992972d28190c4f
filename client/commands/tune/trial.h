/* One run of the command, or of its instances together. */
#pragma once

#include <signal.h>

#include "client/commands/tune/options.h"

typedef struct TuneTrial {
	TuneSetting setting;
	bool confirming;
	bool resumed; /* measured by an earlier, interrupted tune */
	char cpus[256];

	double speed;   /* the metric if that is maximized, else one over it; 0 for a failure */
	double seconds; /* from its start to the end of its work */
	double startup; /* until it was ready; 0 without --ready */
	double limits[LIMITS_MAX]; /* the worst that any instance printed for each */
	double lost_cpus;          /* CPUs lost to other programs; 0 if too few to matter */
	bool load_ended;           /* those programs went quiet after the trial */
	bool timed_out;
	char failure[256];
	char log[PATH_MAX]; /* the output of a failure */
} TuneTrial;

static inline json_t *trial_limits_to_json(const TuneTrial *trial, size_t count)
{
	json_t *values = json_array();

	ARRAY_FOREACH(value, trial->limits, count)
		json_array_append_new(values, json_real(*value));
	return values;
}

typedef struct TrialSpec {
	const TuneOptions *options;
	const json_t *placements;
	const IdSet *cpus;     /* of all placements together */
	const json_t *profile; /* the variables and libraries to add, or "plain" for none at all */
	uint64_t timeout;
	const sigset_t *mask; /* the signal mask that the command starts with */
} TrialSpec;

/*
 * Runs a trial, and ends every process that it has started. Call it in a child of its own, which
 * adopts the orphans, with SIGCHLD and SIGTERM blocked: SIGTERM ends the trial early, as a failure.
 * The caller sets `trial->log`, which is emptied unless the output was written there.
 */
void trial_supervise(const TrialSpec *spec, TuneTrial *trial);
