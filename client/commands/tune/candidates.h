/* The state of a search: the settings that it has tried, and their runs. */
#pragma once

#include "client/commands/tune/statistics.h"
#include "lib/dtype.h"

#define AXES_MAX 24
#define AXIS_VALUES_MAX 32
#define BOUNDARIES_MAX 4

/* A smaller gain than this is a tie. */
#define SEARCH_TOLERANCE 0.05

typedef struct TuneSetting {
	unsigned size;            /* cores per worker; 0 is the plain command */
	uint8_t choice[AXES_MAX]; /* a value's index per axis; 0, the simplest, wins a tie */
} TuneSetting;

typedef struct SearchSpace {
	unsigned size_min, size_max;
	unsigned boundaries[BOUNDARIES_MAX]; /* sizes that fill a node or a socket; 0 for none */
	/*
	 * The number of values of each axis. Axis 0 is the precision. Each precision has its own
	 * curve of speed against size.
	 */
	unsigned values[AXES_MAX];
	unsigned seeds[DTYPE_BITS]; /* the first size to try for each precision */
} SearchSpace;

typedef struct TrialOutcome {
	double speed;  /* 0 if it failed */
	double excess; /* how far the trial broke the user's --limit bounds; 0 if not */
	bool crowded;  /* the kernel gave its CPUs to others */
} TrialOutcome;

typedef struct SearchDriver {
	/* Runs a trial. A negative errno ends the search. */
	int (*measure)(const TuneSetting *setting, bool confirming, TrialOutcome *ret_outcome,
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
	bool unsteady;    /* its speed varies by itself, so slow runs count too */
	Statistics speed; /* logarithms, of the runs that count */
	double excess;    /* the largest excess among those runs */
	unsigned failures, disturbed;
} Candidate;

typedef struct SearchRun {
	const Candidate *candidate;
	bool fresh;
	TrialOutcome outcome;
	bool disturbed; /* the run does not count; a later run can change this */
} SearchRun;

typedef enum TuneVerdict {
	VERDICT_UNCONFIRMED, /* no trials were left for fresh runs, or the plain command fails */
	VERDICT_FASTER,
	VERDICT_NO_DIFFERENCE,
	VERDICT_PLAIN_WINS,
	VERDICT_SLOWER, /* the winner is slower than the plain command, which breaks a limit */
	/* The verdicts from here on have no winner. */
	VERDICT_DISTURBED,
	VERDICT_REFUTED,
	VERDICT_OVER_LIMIT,
} TuneVerdict;

typedef struct TuneSearch {
	SearchSpace space;
	SearchDriver driver;
	double jitter; /* when runs are timed: differences below this many seconds are noise */

	Candidate *candidates; /* the plain command first */
	size_t count;
	SearchRun *runs; /* one for each trial */
	unsigned trials;
	unsigned budget;  /* the most undisturbed runs that the exploration may make */
	unsigned planned; /* the expected total of trials, for the progress bar */
	int stopped;      /* the negative errno that ended the search, or 0 */

	const Candidate *winner, *refuted;
	TuneVerdict verdict;
	double speedup, speedup_low, speedup_high; /* of the fresh runs, at 95% */
	unsigned winner_runs, plain_runs;          /* the number of fresh runs of each */
} TuneSearch;

/* NULL when it has not been tried. */
Candidate *search_find(const TuneSearch *search, const TuneSetting *setting);

/* The setting that is least past the limits; the plain command only if no other was measured. */
const Candidate *search_closest(const TuneSearch *search);

static inline unsigned candidate_runs(const Candidate *candidate)
{
	return candidate->speed.count + candidate->failures + candidate->disturbed;
}

static inline bool candidate_is_measured(const Candidate *candidate)
{
	return candidate && candidate->speed.count > 0 && candidate->failures == 0;
}

static inline bool candidate_works(const Candidate *candidate)
{
	return candidate_is_measured(candidate) && candidate->excess == 0;
}

/* The plain command cannot lead: it is the baseline for the leader. */
static inline bool candidate_may_lead(const Candidate *candidate)
{
	return candidate->setting.size && candidate_works(candidate);
}
