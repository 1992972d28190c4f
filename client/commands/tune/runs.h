/* The runs of a search, and which of them were disturbed. Pure. */
#pragma once

#include "client/commands/tune/candidates.h"

/* How many more trials may be made; none once the search has been stopped. */
unsigned runs_left(const TuneSearch *search);

/*
 * Runs the candidate until a run counts or no trial is left. Lasting disturbance stops the
 * search with -EAGAIN. Nothing here moves the candidates.
 */
void runs_measure(TuneSearch *search, Candidate *candidate, bool fresh);

/* Runs the candidate once if a trial is left, even where a spell has stopped the search. */
void runs_measure_after_spell(TuneSearch *search, Candidate *candidate);

/* All the runs of an unsteady candidate count, however they swing. */
void runs_set_unsteady(TuneSearch *search, Candidate *candidate, bool unsteady);

/* Whether the speed `slow` is more than `factor` behind `fast`. Both are logarithms. */
bool runs_differ(const TuneSearch *search, double slow, double fast, double factor);

/* Of the candidate's fresh or other runs that count, from run number `from` on. */
Statistics runs_statistics(const TuneSearch *search, const Candidate *candidate, bool fresh,
			   unsigned from);

/* The standard deviation of runs of one setting in one phase. */
double runs_noise(const TuneSearch *search);

/* A setting whose few runs all came just before or after disturbed trials; or NULL. */
Candidate *runs_find_doubted(const TuneSearch *search);

/* Whether any run was disturbed but the first, which may only have met cold caches. */
bool runs_were_disturbed(const TuneSearch *search);

/* Whether too many were for a result. */
bool runs_stay_disturbed(const TuneSearch *search);

/* How many trials were disturbed: in all, and in a row up to now. */
unsigned search_disturbed(const TuneSearch *search);
unsigned search_spell(const TuneSearch *search);
