/* The pools of numapind.conf: leases that the service holds from boot, for the users named. */
#pragma once

#include "daemon/api/call.h"

/* Looks the users up now, so that no call has to wait for a directory server. */
int pools_new(const Config *config, Pools **ret_pools);
void pools_free(Pools *pools);

/* Brings the pools' leases in line with the settings, as far as there is room. */
void pools_apply(Manager *manager);

/* The lease of a pool that the caller may join. Call it in a turn of the ledger. */
int pools_find(const Call *call, const char *name, Lease **ret_lease, Error *error);
