/* --limit: a bound on another number that the command prints. */
#pragma once

#include "client/commands/tune/pattern.h"

typedef struct Limit {
	const char *text; /* as given */
	Pattern *pattern; /* the caller frees it */
	bool at_least;
	double bound;
} Limit;

/* Reads REGEX<=VALUE or REGEX>=VALUE. */
int limit_parse(const char *text, Limit *ret_limit, Error *error);

/* The one of two values that is nearer to breaking the limit, or further past it. */
double limit_worse(const Limit *limit, double a, double b);

/* How far the value is past the bound, as a part of the larger of the two; or 0. */
double limit_excess(const Limit *limit, double value);
