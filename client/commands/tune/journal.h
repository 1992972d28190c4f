/* The trials of a tune that has not finished, and the output of those that failed. */
#pragma once

#include "client/commands/tune/trial.h"

typedef struct Journal {
	char folder[PATH_MAX - 64];
	FILE *stream;    /* NULL where nothing can be kept */
	json_t *earlier; /* the trials of an interrupted tune that are not yet used */
	unsigned count;  /* trials in the file */
} Journal;

/*
 * Opens the journal of the tune that `key` names, and with `fresh` empties it. Where the state
 * folder cannot be used it warns, and keeps only the output, in a temporary folder.
 */
void journal_open(Journal *journal, uint64_t key, bool fresh);
void journal_close(Journal *journal);

/* Fills in `trial` from an unused earlier trial of the same setting and phase, if there is one. */
bool journal_recall(Journal *journal, TuneTrial *trial);

/* Sets where the next trial's output goes if it fails. */
void journal_name_log(const Journal *journal, TuneTrial *trial);
void journal_add(Journal *journal, const TuneTrial *trial, size_t limit_count);

/* The tune is over, so the next one starts anew. The failures' output stays until then. */
void journal_finish(Journal *journal);
