/* The runs of a search, and which of them were disturbed. Pure. */
#pragma once

#include "client/commands/tune/candidates.h"

/* How many more trials may be made; none once the search has been stopped. */
unsigned runs_left(const TuneSearch *search);

/*
 * Runs the candidate until a run is undisturbed or no trial is left. A swing of the plain command
 * is not repeated. Lasting disturbance stops the search with -EAGAIN. Pointers to candidates stay
 * valid.
 */
void runs_measure(TuneSearch *search, Candidate *candidate, bool fresh);

/* Runs the candidate once if a trial is left, even where a spell has stopped the search. */
void runs_measure_after_spell(TuneSearch *search, Candidate *candidate);

/* The swings of an unsteady candidate are not marked as disturbed. Crowded runs still are. */
void runs_set_unsteady(TuneSearch *search, Candidate *candidate, bool unsteady);

/* Whether the speed `slow` is more than `factor` behind `fast`. Both are logarithms. */
bool runs_differ(const TuneSearch *search, double slow, double fast, double factor);

/*
 * The log speeds of the candidate's successful, undisturbed runs, from index `from` on. `fresh`
 * selects the runs that confirm a winner, or else those of the exploration.
 */
Statistics runs_statistics(const TuneSearch *search, const Candidate *candidate, bool fresh,
			   unsigned from);

/* The pooled standard deviation of log speed between runs of the same setting and phase. */
double runs_noise(const TuneSearch *search);

/* A setting to repeat: it has few runs, and each is next to a disturbed trial. NULL for none. */
Candidate *runs_find_doubted(const TuneSearch *search);

/* Whether any run was disturbed. The first is ignored, as it may only have met cold caches. */
bool runs_were_disturbed(const TuneSearch *search);

/* Whether too many runs were disturbed to name a winner. */
bool runs_stay_disturbed(const TuneSearch *search);

/* The number of disturbed trials: in all, and in the current spell (0 outside a spell). */
unsigned search_disturbed(const TuneSearch *search);
unsigned search_spell(const TuneSearch *search);
