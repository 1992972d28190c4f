/* The project's types in jansson's terms. */
#pragma once

#include <jansson.h>

#include "lib/error.h"
#include "lib/id-set.h"

/* jansson's own json_decrefp() serves _cleanup_(). */

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_id_set(const IdSet *set);

/* These leave the field out for NULL and for 0. */
void json_set_text(json_t *object, const char *name, const char *text);
void json_set_count(json_t *object, const char *name, uint64_t count);

/* A field of trusted output, with a neutral value where it is missing. */
const char *json_get_string(const json_t *object, const char *name);
int64_t json_get_integer(const json_t *object, const char *name);
double json_get_number(const json_t *object, const char *name);
bool json_get_boolean(const json_t *object, const char *name);
IdSet json_get_id_set(const json_t *object, const char *name);

bool json_has_text(const json_t *object, const char *name, const char *text);

/*
 * To be asked before parsing, since a parsed value takes some fifty times the bytes of its text.
 * Returns -EMSGSIZE, with a message about `subject`.
 */
int json_check_complexity(const char *text, int depth_max, size_t values_max, const char *subject,
			  Error *error);

/*
 * json_loadb() for text that ends in a NUL. jansson 2.14 overruns a buffer when memory runs out
 * inside a token, so this returns -ENOMEM unless the most that it may need is to be had. Returns
 * -EBADMSG and fills in `problem`, which may be NULL, for what is not JSON.
 */
int json_parse(const char *text, size_t size, size_t flags, json_t **ret_value,
	       json_error_t *problem);

/* A field that is present and not null. */
json_t *json_get(const json_t *object, const char *name);

/*
 * A field of untrusted input. These return 1 when they wrote the value, 0 when the field is missing
 * or null, and -EINVAL with a message that names the field.
 */
int json_read_string(const json_t *object, const char *name, const char **ret_value, Error *error);
int json_read_boolean(const json_t *object, const char *name, bool *ret_value, Error *error);
int json_read_unsigned(const json_t *object, const char *name, unsigned minimum, unsigned maximum,
		       unsigned *ret_value, Error *error);
int json_read_uint64(const json_t *object, const char *name, uint64_t *ret_value, Error *error);
int json_read_number(const json_t *object, const char *name, double *ret_value, Error *error);
int json_read_id_set(const json_t *object, const char *name, IdSet *ret_value, Error *error);
