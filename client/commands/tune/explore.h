/* The part of the search that looks for a leader. */
#pragma once

#include "client/commands/tune/candidates.h"

#define PAIRS_MIN 3 /* pairs of fresh runs: one of the winner, one of its opponent */

/* Completes the space, and runs the plain command. */
int explore_begin(TuneSearch *search);

/* Tries and repeats settings while that may change the leader. It may be called again. */
void explore(TuneSearch *search);

/* The best setting so far, the plain command aside; or NULL. */
Candidate *explore_leader(const TuneSearch *search);

/* Whether `a` is faster than `b` by more than a tie or the noise. */
bool explore_is_ahead(const TuneSearch *search, const Candidate *a, const Candidate *b);

/* Whether the leader's setting was about as fast in every other precision. */
bool search_precisions_tie(const TuneSearch *search);
