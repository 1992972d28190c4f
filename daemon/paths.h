/* Where the state lives, for the service and for an embedded daemon. */
#pragma once

#include "lib/base.h"

/* Either may be NULL: that state then lives in memory. */
typedef struct StatePaths {
	char *store, *leases;
} StatePaths;

/* `directory` is --state-dir, or NULL. */
int state_paths_find(const char *directory, bool embedded, StatePaths *ret_paths);
void state_paths_clear(StatePaths *paths);
