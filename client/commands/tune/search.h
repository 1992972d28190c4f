/*
 * Finds the fastest setting in few trials. Pure: it knows a size and some numbered choices, and
 * asks its caller for speeds. The same answers lead to the same questions, which is how a tune
 * resumes.
 */
#pragma once

#include "client/commands/tune/statistics.h"

#define AXES_MAX 24
#define AXIS_VALUES_MAX 32
#define LANDMARKS_MAX 4

/* The least gain that counts as one. */
#define SEARCH_TOLERANCE 0.05

typedef struct Setting {
	unsigned size;            /* 0 is the plain command */
	uint8_t choice[AXES_MAX]; /* 0 is the simplest of each axis, and wins a tie */
} Setting;

typedef struct SearchSpace {
	unsigned size_min, size_max;
	unsigned landmarks[LANDMARKS_MAX]; /* sizes with a cliff likely just above; 0 for none */
	/* How many values each axis has. The first is the precision: each has a curve of its own.
	 */
	unsigned values[AXES_MAX];
	unsigned seeds[2]; /* where to start for each precision */
} SearchSpace;

typedef struct SearchDriver {
	/* Runs a trial. Its speed is above 0, or 0 if it failed. A negative errno ends the search.
	 */
	int (*measure)(const Setting *setting, bool confirming, double *ret_speed, void *userdata);
	/* How many more trials the user's limits leave room for. */
	unsigned (*room)(void *userdata);
	/* How many cores a setting takes in all; 0 where it makes no sense. */
	unsigned (*cost)(const Setting *setting, void *userdata);
	void *userdata;
} SearchDriver;

typedef struct Candidate {
	Setting setting;
	unsigned cost;
	Sample speed; /* logarithms */
	unsigned failures;
} Candidate;

typedef enum Verdict {
	VERDICT_UNCONFIRMED, /* the limits left no room for fresh runs, or the plain command fails
			      */
	VERDICT_FASTER,
	VERDICT_NO_DIFFERENCE,
	VERDICT_PLAIN_WINS,
} Verdict;

typedef struct Search {
	SearchSpace space;
	SearchDriver driver;
	Candidate *candidates; /* the plain command first */
	size_t count;
	unsigned trials;
	unsigned planned; /* the most that it expects to make */
	int stopped;      /* the errno that ended it */

	const Candidate *winner;
	Verdict verdict;
	double speedup, speedup_low, speedup_high; /* of the fresh runs, at 95% */
	unsigned pairs;
} Search;

/* Set `space` and `driver` first. Returns -ENODATA when no setting works. */
int search_run(Search *search);
void search_clear(Search *search);

/* NULL when it has not been tried. */
Candidate *search_find(const Search *search, const Setting *setting);

/* Whether the winner does as well in the other precision. */
bool search_precisions_tie(const Search *search);

static inline bool candidate_works(const Candidate *candidate)
{
	return candidate && candidate->speed.count > 0 && candidate->failures == 0;
}

/* The plain command is what the leader is compared with. */
static inline bool candidate_may_lead(const Candidate *candidate)
{
	return candidate->setting.size && candidate_works(candidate);
}

/* The untried size that promises most on the curve through `line`, and what it may reach; or 0. */
unsigned curve_next_size(const Search *search, const Setting *line, double *ret_hope);
