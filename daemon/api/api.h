/* What the methods work with. */
#pragma once

#include "daemon/allocate/pools.h"
#include "daemon/allocate/queue.h"
#include "daemon/api/usage.h"
#include "daemon/base/worker.h"
#include "daemon/probe/prober.h"

typedef struct Api {
	const Config *config;
	const Topology *topology;
	Store *store;
	LeaseTable *table;
	Allocator *allocator;
	Queue *queue;
	Prober *prober;

	/* Only the service has these; they are NULL in an embedded daemon. */
	Pools *pools;
	struct Watchers *watchers;
	struct History *history; /* NULL on a simulated machine too */

	/* Set for a daemon that serves one client, and knows only that user's leases. */
	bool embedded;
	bool forgets_records; /* there is no folder for them */

	CallTimes call_times;
	Worker *list_worker; /* separate from the store's thread, which may wait for a lock */
} Api;
