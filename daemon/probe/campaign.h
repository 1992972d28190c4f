/* One probe, from its first measurement to its last. Pure: the prober runs what it asks for. */
#pragma once

#include "daemon/probe/schedule.h"
#include "lib/budget.h"

/* The most urgent first. */
typedef enum Occasion {
	OCCASION_LAUNCH,
	OCCASION_BY_HAND, /* the only one that measures again what is known */
	OCCASION_BACKGROUND,
} Occasion;

typedef enum Ending {
	ENDING_NONE,
	ENDING_COMPLETE,
	ENDING_OUT_OF_TIME,
	ENDING_NO_CORES,
	ENDING_LOCKED_OUT, /* by another embedded daemon's probe */
	ENDING_ERROR,
} Ending;

typedef struct Campaign Campaign;

struct Campaign {
	/* Its owner fills these in, and leaves the rest zeroed. */
	Occasion occasion;
	Scope scope;
	Budget budget;
	uint64_t time_limit;
	uid_t uid;
	bool limited;                         /* by the probe-interval of `uid` */
	void (*progress)(Campaign *campaign); /* may be NULL; must not withdraw it */
	void (*done)(Campaign *campaign);     /* once the prober has let go of it */
	void *userdata;

	struct Prober *prober;
	uint64_t submitted;
	bool begun;
	Trials trials;
	Records doubtful;
	IdSet busy_cpus; /* when it began */
	unsigned cores;  /* that it was free to use, when it last looked */
	size_t measured, left;
	Cell cell; /* the latest that it asked for */
	Setup setup;
	Ending ending;
	Error error; /* of ENDING_ERROR */
};

/* Takes over what need not be measured again. `now` is since the epoch. */
int campaign_begin(Campaign *campaign, const Records *known, const Software *software,
		   uint64_t now);

/*
 * Sets `cell` and `setup` to the next measurement on the free `cpus`, or else `ending`.
 * `max_cores` is how many CPUs the quota lets run at a time.
 */
int campaign_next(Campaign *campaign, const Topology *topology, const IdSet *cpus,
		  unsigned max_cores, double tolerance);

/* What numapin-probe said of `setup`. */
int campaign_add(Campaign *campaign, const Record *result, const char *kernel, uint64_t now);

/* Appends what is to be stored. */
int campaign_records(const Campaign *campaign, Records *records);

/* How long one measurement may take before it counts as hung. */
uint64_t campaign_patience(const Campaign *campaign);

void campaign_clear(Campaign *campaign);
