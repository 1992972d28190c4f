/* Places one instance on the host. */
#pragma once

#include "daemon/plan/host-state.h"

/*
 * Each fills in the kind, the cores and the memory nodes, from the core set `within`.
 * They return -EBUSY for too few cores and -ENOSPC for too little memory.
 */

/* Exactly `cores`, and the spare ones, from free cores alone. Guessed memory has to fit too. */
int instance_place_free(const HostState *host, const IdSet *within, unsigned cores,
			Placement *placement);

/* Like instance_place_free(), but takes cores from elastic leases if need be. */
int instance_place_firm(HostState *host, const IdSet *within, unsigned cores, Placement *placement);

/* Of `most` cores, spare ones included, how many suit the request: with `greedy`, all that can. */
unsigned instance_best_size(const HostState *host, unsigned most, bool greedy);

/* Of its `best` cores, how many it gains much from. */
unsigned instance_knee(const HostState *host, unsigned best);

/* Takes up to the best size, and at least the request's floor. The allocator sets shares later. */
int instance_place_elastic(HostState *host, const IdSet *within, unsigned most, bool greedy,
			   Placement *placement);

/* Takes up to the placement's `best_cores`, and never fails for lack of cores. */
int instance_place_background(HostState *host, const IdSet *within, Placement *placement);

/* Up to `count` cores, spare ones included, beside other jobs. */
int instance_place_shared(const HostState *host, const IdSet *within, unsigned count,
			  Placement *placement);

/* Whether an instance is laid over all the nodes of its socket, even where fewer would hold it. */
static inline bool instance_takes_socket_memory(const Request *request)
{
	return request->layout == LAYOUT_PER_SOCKET && !request_is_sized(request) &&
	       request->workers <= 1 && request->workload != WORKLOAD_SMALL;
}

/* Whether to spread workers over nodes. With several instances, whole instances are spread. */
static inline bool instance_spreads_workers(const Request *request)
{
	return request->workers > 1 && request_spreads(request) && request->instances <= 1 &&
	       request->layout != LAYOUT_FILL;
}

/* Completes the placement, except threads and precision. Marks its cores and memory as taken. */
void instance_finish(HostState *host, Placement *placement);

/* Call this once the placement has its final mask. */
void instance_set_threads(const HostState *host, Placement *placement, Plan *plan);
