/* numactl inside a job that has a lease. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

/*
 * Returns 1 if the job's lease is not firm, and it may bind to these CPUs even outside its mask.
 * Returns 0 if only the usual checks apply. Fails where a firm lease forbids the binding.
 */
int lease_allows_binding(const IdSet *cpus, Error *error);
