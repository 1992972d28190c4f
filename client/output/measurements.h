/* Measurements for people. */
#pragma once

#include "lib/json.h"

/*
 * Prints the "measurements" of a reply to Probe or ListRecords as a table with a bar for each row,
 * then what went wrong with any, then its "verdicts". Without measurements it prints nothing.
 */
void measurements_print(const json_t *reply);

/* "2 cores", "2 cores, SMT" or "4 x 14 cores", appended to `text`. */
void measurement_describe_size(const json_t *measurement, char *text, size_t size);
