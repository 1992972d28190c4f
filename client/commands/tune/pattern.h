/* A POSIX extended pattern of the user's, matched in time that is linear in the line. */
#pragma once

#include <regex.h>

#include "lib/error.h"

/* Matches are sought this many bytes back from the last position at which one can start. */
#define PATTERN_REACH 512

typedef struct Pattern Pattern;

/* `option` names it in messages. */
int pattern_compile(const char *option, const char *text, Pattern **ret_pattern, Error *error);
void pattern_free(Pattern *pattern);
DEFINE_CLEANUP(Pattern *, pattern_free)

/* Whether a match starts at `from` or later. `ended` says whether $ matches after the text. */
bool pattern_occurs(Pattern *pattern, const char *line, size_t from, bool ended);

/*
 * Copies the last match's first group, or the whole match if there is no group. Skips empty ones.
 */
void pattern_copy_last(Pattern *pattern, const char *line, char *buffer, size_t size);
