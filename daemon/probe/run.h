/* One probe, from its first measurement to its last. Pure: the prober runs what it asks for. */
#pragma once

#include "daemon/probe/schedule.h"
#include "lib/budget.h"

/* The most urgent first. */
typedef enum ProbePriority {
	PROBE_PRIORITY_LAUNCH,
	PROBE_PRIORITY_BY_HAND, /* the only one that measures again what is known */
	PROBE_PRIORITY_BACKGROUND,
} ProbePriority;

typedef enum ProbeResult {
	PROBE_UNFINISHED,
	PROBE_COMPLETE,
	PROBE_OUT_OF_TIME,
	PROBE_NO_CORES,
	PROBE_LOCKED_OUT, /* by another embedded daemon's probe */
	PROBE_ERROR,
} ProbeResult;

typedef struct ProbeRun ProbeRun;

struct ProbeRun {
	/* Its owner fills these in, and leaves the rest zeroed. */
	ProbePriority priority;
	Scope scope;
	Budget budget;
	uint64_t time_limit;
	uid_t uid;
	bool exempt;                     /* from the probe-interval of `uid` */
	void (*progress)(ProbeRun *run); /* may be NULL; must not withdraw it */
	void (*done)(ProbeRun *run);     /* once the prober no longer uses it */
	void *userdata;

	struct Prober *prober;
	uint64_t submitted;
	bool begun;
	Trials trials;
	Records doubtful;
	IdSet busy_cpus; /* when it began */
	unsigned cores;  /* available at the last probe_run_next() */
	uint64_t memory; /* that one measurement may take; 0 for any amount */
	double tolerance;
	size_t measured, left;
	size_t too_large;     /* cases that were left out for want of memory */
	ProbeCase probe_case; /* the latest that it asked for */
	Setup setup;
	ProbeResult result;
	Error error; /* of PROBE_ERROR */
};

/* Reuses the `known` records that are still good. `now` is since the epoch. */
int probe_run_begin(ProbeRun *run, const Records *known, const Software *software, uint64_t now);

/*
 * Sets `probe_case` and `setup` to the next measurement on the free `cpus`, or else `result`.
 * `max_cores` is how many CPUs the quota lets run at a time.
 */
int probe_run_next(ProbeRun *run, const Topology *topology, const IdSet *cpus, unsigned max_cores,
		   double tolerance);

/* What numapin-probe said of `setup`. */
int probe_run_add(ProbeRun *run, const Record *result, const char *kernel, uint64_t now);

/* Appends what is to be stored. */
int probe_run_records(const ProbeRun *run, Records *records);

/* How long one measurement may take before it counts as hung. */
uint64_t probe_run_patience(const ProbeRun *run);

void probe_run_clear(ProbeRun *run);
