/*
 * Finds the fastest setting in few trials. Pure: it knows a size and some numbered choices, and
 * asks its caller for speeds. The same answers lead to the same questions, which is how a tune
 * resumes.
 */
#pragma once

#include "client/commands/tune/statistics.h"
#include "lib/dtype.h"

#define AXES_MAX 24
#define AXIS_VALUES_MAX 32
#define BOUNDARIES_MAX 4

/* The least gain that counts as one. */
#define SEARCH_TOLERANCE 0.05

typedef struct TuneSetting {
	unsigned size;            /* 0 is the plain command */
	uint8_t choice[AXES_MAX]; /* 0 is the simplest of each axis, and wins a tie */
} TuneSetting;

typedef struct SearchSpace {
	unsigned size_min, size_max;
	unsigned boundaries[BOUNDARIES_MAX]; /* sizes that fill a node or a socket; 0 for none */
	/* How many values each axis has. Each of the first, the precision, has a curve. */
	unsigned values[AXES_MAX];
	unsigned seeds[DTYPE_BITS]; /* where to start for each precision */
} SearchSpace;

typedef struct SearchDriver {
	/* Runs a trial, whose speed is 0 if it failed. A negative errno ends the search. */
	int (*measure)(const TuneSetting *setting, bool confirming, double *ret_speed,
		       void *userdata);
	/* How many more trials the user's limits leave room for. */
	unsigned (*trials_left)(void *userdata);
	/* How many cores a setting takes in all; 0 where it makes no sense. */
	unsigned (*cost)(const TuneSetting *setting, void *userdata);
	void *userdata;
} SearchDriver;

typedef struct Candidate {
	TuneSetting setting;
	unsigned cost;
	Statistics speed; /* logarithms */
	unsigned failures;
} Candidate;

typedef enum TuneVerdict {
	VERDICT_UNCONFIRMED, /* no trials were left for fresh runs, or the plain command fails */
	VERDICT_FASTER,
	VERDICT_NO_DIFFERENCE,
	VERDICT_PLAIN_WINS,
} TuneVerdict;

typedef struct TuneSearch {
	SearchSpace space;
	SearchDriver driver;
	Candidate *candidates; /* the plain command first */
	size_t count;
	unsigned trials;
	unsigned planned; /* the most that it expects to make */
	int stopped;      /* the errno that ended it */

	const Candidate *winner;
	TuneVerdict verdict;
	double speedup, speedup_low, speedup_high; /* of the fresh runs, at 95% */
	unsigned pairs;
} TuneSearch;

/* Set `space` and `driver` first. Returns -ENODATA when no setting works. */
int search_run(TuneSearch *search);
void search_clear(TuneSearch *search);

/* NULL when it has not been tried. */
Candidate *search_find(const TuneSearch *search, const TuneSetting *setting);

/* Whether the winner does as well in the other precision. */
bool search_precisions_tie(const TuneSearch *search);

static inline bool candidate_works(const Candidate *candidate)
{
	return candidate && candidate->speed.count > 0 && candidate->failures == 0;
}

/* The plain command is what the leader is compared with. */
static inline bool candidate_may_lead(const Candidate *candidate)
{
	return candidate->setting.size && candidate_works(candidate);
}

/* The untried size with the highest estimate on the curve through `line`; or 0. */
unsigned curve_next_size(const TuneSearch *search, const TuneSetting *line, double *ret_expected);
