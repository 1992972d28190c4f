/*
 * Numbers, sizes and words as people type them. No function depends on the locale.
 * Each returns -EINVAL for bad syntax and -ERANGE for a value out of range.
 */
#pragma once

#include "lib/base.h"

int parse_unsigned(const char *text, unsigned minimum, unsigned maximum, unsigned *ret_value);

/* A finite decimal number, with a point or a comma. */
int parse_double(const char *text, double *ret_value);

/* "512M", "1.5 GiB", "4gb": every unit is a power of 1024, and a bare number is bytes. */
int parse_size(const char *text, uint64_t *ret_bytes);

/* "500ms", "30s", "10m", "2h", "1d": a bare number is seconds. */
int parse_duration(const char *text, uint64_t *ret_usec);

/* yes, true, on, 1 and their opposites, in any letter case. */
int parse_boolean(const char *text, bool *ret_value);

/* The index of a word in a table, in any letter case. NULL entries never match. */
int parse_word(const char *text, const char *const *words, size_t count);

/* The same in a list such as "a|b|c". */
int parse_choice(const char *text, const char *choices, char separator);
