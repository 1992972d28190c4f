/* A POSIX extended pattern of the user's, matched in time that is linear in the line. */
#pragma once

#include <regex.h>

#include "lib/error.h"

/* How far a match may start before the shortest one that shares its end. */
#define PATTERN_REACH 512

typedef struct Pattern Pattern;

/* `option` names it in messages. */
int pattern_compile(const char *option, const char *text, Pattern **ret_pattern, Error *error);
void pattern_free(Pattern *pattern);
DEFINE_CLEANUP(Pattern *, pattern_free)

/* Whether a match starts at `from` or later. `ended` says whether $ matches after the text. */
bool pattern_occurs(Pattern *pattern, const char *line, size_t from, bool ended);

/* Copies the first group of the last match, or all of it without one. Empty ones do not count. */
void pattern_copy_last(Pattern *pattern, const char *line, char *buffer, size_t size);
