/* The files that export writes and import reads: one JSON object with a version and a list. */
#pragma once

#include "lib/json.h"

/*
 * Reads the array called `list`, and gives each item that names no fingerprint the file's. The path
 * "-" is standard input. A bare array is taken too.
 */
int exchange_read(const char *path, const char *list, json_t **ret_items, Error *error);

/* The path "-" is standard output. A failure leaves an older file as it was. */
int exchange_write(const char *path, const char *list, json_t *items, Error *error);

/* The same for any text. Readers of a regular file see the old text or the new, never a part. */
int exchange_write_text(const char *path, const char *text, Error *error);

/* Puts the file's name before a message about what it holds. That is a failure, not bad usage. */
int exchange_blame(const char *path, int code, Error *error);

/* Prints "3 profiles imported.", or as JSON the count under `done`, with the reply's notes. */
void exchange_report(const char *done, size_t count, const char *noun, const json_t *reply,
		     bool json);
