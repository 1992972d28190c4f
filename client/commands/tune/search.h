/*
 * Finds the fastest setting in few trials. Pure: it knows a size and some numbered choices, and
 * asks its caller for speeds. The same answers lead to the same questions, which is how a tune
 * resumes.
 */
#pragma once

#include "client/commands/tune/explore.h"
#include "client/commands/tune/runs.h"

/* Set `space` and `driver` first. Returns -ENODATA when there is no winner. */
int search_run(TuneSearch *search);
void search_clear(TuneSearch *search);
