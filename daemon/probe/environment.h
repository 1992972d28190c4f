/* The environment in which numapin-probe measures. */
#pragma once

#include "lib/base.h"

/*
 * The caller's, less what steers OpenMP or oneDNN; only the cap on the ISA stays, which is part of
 * the fingerprint. An elastic job's spin bounds are added. Free the array and not its strings.
 * NULL when out of memory.
 */
char **probe_environment(void);

/* Whether the process has these variables and no others, in any order. */
bool environment_has_just(char *const *variables);
