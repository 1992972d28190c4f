/* What the prober, the background probe and the question whether to probe all work with. */
#pragma once

#include "daemon/probe/scope.h"
#include "daemon/process/load.h"
#include "daemon/store/store.h"

/* When a user's requests may start a probe again. */
typedef struct RateLimit {
	uid_t uid;
	uint64_t until;
} RateLimit;

typedef struct ProbeContext {
	sd_event *event;
	const Config *config;
	const Topology *topology;
	Store *store;
	LeaseTable *table;
	HostLoad *load;
	const char *folder; /* of the leases, for stamps and the probe lock; may be NULL */

	Software software;   /* what measurements are taken with now, as far as that is known */
	bool has_background; /* which the settings may have turned off */
	RateLimit *rate_limits;
	size_t rate_limit_count;
} ProbeContext;
