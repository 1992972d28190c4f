/* The environment in which numapin-probe measures. */
#pragma once

/*
 * The caller's, less what steers OpenMP or oneDNN; only the cap on the ISA stays, which is part of
 * the fingerprint. Free the array and not its strings. NULL when out of memory.
 */
char **probe_environment(void);
