/*
 * The JSON files of the OCI runtime specification. They hold integers up to 2^64 - 1, such as
 * "unlimited", which jansson does not. While a file is loaded, each stands as [[["DIGITS"]]].
 */
#pragma once

#include "lib/json.h"

#define DOCUMENT_MAX (16U << 20)

/* Takes only an object, from a regular file. */
int document_read(const char *path, json_t **ret_object, Error *error);

/* NULL when out of memory. */
char *document_to_text(const json_t *object);
