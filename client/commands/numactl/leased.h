/* numactl inside a job that has a lease. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

/*
 * Returns 1 where the job is elastic and may bind itself to these CPUs, whatever its mask, and 0
 * where no lease has a say. Fails where a firm lease forbids it.
 */
int lease_allows_binding(const IdSet *cpus, Error *error);
