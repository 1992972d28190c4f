/* Reads a command's output as it comes, for its readiness, its metric and its last lines. */
#pragma once

#include "client/commands/tune/pattern.h"

#define LIMITS_MAX 8
#define SCANNER_LINE_MAX 16384
#define SCANNER_TAIL_MAX 131072

/* A number that the command prints. */
typedef struct MetricReading {
	Pattern *pattern;
	char text[64]; /* of the last match; empty before the first */
} MetricReading;

/* To initialise a Scanner, zero it and set its patterns. Each pattern may be NULL. */
typedef struct Scanner {
	Pattern *ready_pattern;
	bool ready;
	MetricReading metric, limits[LIMITS_MAX];

	char line[SCANNER_LINE_MAX];
	size_t line_length;
	enum {
		IN_TEXT,
		AFTER_ESCAPE,
		IN_CONTROL_SEQUENCE
	} state;
	char tail[SCANNER_TAIL_MAX]; /* a ring */
	uint64_t total;
} Scanner;

void scanner_feed(Scanner *scanner, const char *data, size_t size);
void scanner_end(Scanner *scanner);

/* Both scan the unfinished last line first. A metric that is not above 0 is an error. */
int scanner_metric(Scanner *scanner, double *ret_value, Error *error);
int scanner_limit(Scanner *scanner, size_t index, double *ret_value, Error *error);

void scanner_write_tail(const Scanner *scanner, FILE *stream);
