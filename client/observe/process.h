/* What a process was started with, and whose it is. */
#pragma once

#include "client/observe/sample.h"
#include "lib/json.h"

/* The innermost of GetStatus's "leases" that a process runs on, or NULL. */
const json_t *process_lease(const Sample *sample, const Process *process, const json_t *leases);
