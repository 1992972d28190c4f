/* Building objects whose names are literals, and so need no check. */
#pragma once

#include "lib/json.h"

/* Takes over `value`. */
static inline void json_put(json_t *object, const char *name, json_t *value)
{
	json_object_set_new_nocheck(object, name, value);
}

static inline void json_put_integer(json_t *object, const char *name, uint64_t value)
{
	json_put(object, name, json_integer((json_int_t)value));
}
