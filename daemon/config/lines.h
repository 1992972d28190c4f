/* The lines of a text file, whichever editor saved it, without comments and outer spaces. */
#pragma once

#include "lib/error.h"

#define LINE_BYTES_MAX 32768

typedef struct Lines {
	char *next, *end; /* what is left of the text, which ends in a NUL and is written to */
	unsigned number;  /* of the last line returned */
} Lines;

/* Returns 1 with the next line that says something, 0 at the end, or -EINVAL. */
int lines_next(Lines *lines, char **ret_line, Error *error);

/* Cuts the spaces off both ends, in place. */
char *trim(char *text);
