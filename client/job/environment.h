/* A placement's variables, merged with those that the user has set. */
#pragma once

#include "lib/json.h"
#include "lib/runtime.h"

/* The thread count in a variable, unless an outer numapin put it there; else 0. */
unsigned environment_own_count(const char *name);

/* Whether the user has set that spin bound or its rival, and not an outer numapin. */
bool environment_has_own_bound(const RuntimeVariable *bound);

/* Changes this process's environment. With `threads_given`, no inherited count beats the plan's. */
int environment_apply(const json_t *placement, bool threads_given);

/* Whether the value of a binding variable, which may be NULL, binds anything. */
bool binding_is_on(const char *value);

/* The CPUs that the value of a binding variable names; none for words such as "cores". */
IdSet binding_cpus(const char *name, const char *value);
