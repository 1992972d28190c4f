/*
 * Finds the fastest setting in few trials. The search does no I/O: a setting is a size and some
 * numbered choices, and the caller measures its speed. The search is deterministic, so a tune
 * resumes by replaying the speeds in its journal.
 */
#pragma once

#include "client/commands/tune/explore.h"
#include "client/commands/tune/runs.h"

/* Set `space` and `driver` first. Returns -ENODATA when there is no winner. */
int search_run(TuneSearch *search);
void search_clear(TuneSearch *search);
