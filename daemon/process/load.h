/* What programs without a lease use. No answer waits for a sample. */
#pragma once

#include "daemon/manager.h"

int load_new(Manager *manager, LoadMonitor **ret_load);
void load_free(LoadMonitor *load);

/* The CPUs that they keep busy. Call it in a turn of the ledger. */
IdSet load_busy_cpus(LoadMonitor *load);

/* The load of these CPUs in the present sample is a lease's. */
void load_discount(LoadMonitor *load, const IdSet *cpus);

/* Free memory, and clean cache that nobody maps, by node index. NULL for a simulated machine. */
uint64_t *load_node_free(const Topology *topology);
