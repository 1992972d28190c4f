/* What numapin-runtime does before it becomes the low-level runtime. */
#pragma once

#include "containers/runtime/command-line.h"

/* For create and run: places the container, and edits its bundle. */
int prepare_create(const RuntimeCall *call, Error *error);

/* Gives the new process its container's variables and mask. What fails is left to the runtime. */
void prepare_exec(const RuntimeCall *call);
