/* One look at one lease. */
#pragma once

#include "daemon/manager.h"

/*
 * Puts back threads that have left the lease, and places it anew if it has lost a CPU. Returns
 * whether it repaired anything. It needs a turn of the ledger, and a recent census.
 */
bool drift_repair(Manager *manager, Lease *lease);
