/* How many cores suit a request: from the records, or else from the topology. */
#pragma once

#include "daemon/plan/choose.h"
#include "daemon/plan/host-state.h"

/* The cores of one instance, without spare ones, when `instances` split the core set `within`. */
unsigned size_given(const HostState *host, const IdSet *within, unsigned instances);

/* For one worker that may have up to `most` cores. */
unsigned size_for_latency(const HostState *host, unsigned most);

/* For as many instances as serve best on `most` cores. `cores` is each one's, or 0 to choose. */
Choice size_for_throughput(const HostState *host, unsigned cores, unsigned most);

/* The precision and speed of one worker on `cores`. Returns -ENODATA without records. */
int size_rate(const HostState *host, unsigned cores, Choice *ret_choice);
