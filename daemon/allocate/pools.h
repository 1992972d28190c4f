/* The pools of numapind.conf: leases that the service holds from boot, for the users named. */
#pragma once

#include "daemon/allocate/change.h"

typedef struct Pools {
	Allocator *allocator;

	Error *failures; /* by pool: why it has no lease */
	bool settled;
} Pools;

/* Brings the leases in line with the settings: now, and later as far as room is lacking. */
int pools_start(Pools *pools);
/* The same after the settings have changed. */
void pools_reload(Pools *pools);
void pools_clear(Pools *pools);

/* Returns -EBUSY while the pool has no cores. Call it in a transaction. */
int pools_find_lease(const Pools *pools, const PoolConfig *pool, const Lease **ret_lease,
		     Error *error);
