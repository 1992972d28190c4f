/* Puts the probe in a state in which its numbers mean what they say, and it can do no harm. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

/* Drops all capabilities, offers itself first to the OOM killer, and dies with its parent. */
int confine_process(Error *error);

/*
 * OpenMP has read the environment and the mask before main() runs. Where either would spoil a
 * measurement on `cpus`, this puts it right and starts the program again, and so does not return.
 */
int confine_runtime(char **argv, const IdSet *cpus, Error *error);

/* Pins the caller, sets its memory policy, and starts one OpenMP thread on each CPU. */
int confine_instance(const IdSet *cpus, Error *error);
