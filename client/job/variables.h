/* The variables of a job: an object of names and values, or for NULL this process's own. */
#pragma once

#include "lib/json.h"
#include "lib/runtime.h"

typedef json_t Variables;

#define OWN_VARIABLES ((Variables *)NULL)

/* NULL where it is unset. */
static inline const char *variable_get(const Variables *variables, const char *name)
{
	return variables ? json_string_value(json_object_get(variables, name)) : getenv(name);
}

static inline unsigned variable_count(const Variables *variables, const char *name)
{
	return count_in_text(variable_get(variables, name) ?: "");
}

/* NULL unsets it. A name or a value may be any bytes. */
static inline int variable_set(Variables *variables, const char *name, const char *value)
{
	int r = 0;

	if (!variables)
		r = value ? setenv(name, value, true) : unsetenv(name);
	else if (value)
		r = json_object_set_new_nocheck(variables, name, json_string_nocheck(value));
	else
		(void)json_object_del(variables, name);
	return r < 0 ? -ENOMEM : 0;
}
