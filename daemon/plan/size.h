/* How many cores suit a request: from the records, or else from the topology. */
#pragma once

#include "daemon/plan/choose.h"
#include "daemon/plan/host-state.h"

/* Many kernels split their work in halves, so an odd team can be far slower than one core fewer. */
static inline unsigned size_even(unsigned cores)
{
	return cores > 3 ? cores & ~1U : cores;
}

/* The most cores of the set that one team of threads may get for this workload. */
unsigned size_team_limit(const Topology *topology, const IdSet *cores, Workload workload);

/* The same for this request, whose memory may need more. */
unsigned size_limit(const HostState *host);

/* The cores of one instance, without spare ones, when `instances` split the core set `within`. */
unsigned size_given(const HostState *host, const IdSet *within, unsigned instances);

/* The cores of each of `parts`, spare ones included, that share `within` and have up to `most`. */
unsigned size_of_share(const HostState *host, const IdSet *within, unsigned parts, unsigned most);

/* The most that one worker should get of `most` cores. Only confirmed harm leaves some unused. */
unsigned size_for_latency(const HostState *host, unsigned most);

/*
 * The fewest cores whose speed is within the noise of the fastest. If the records cannot say, the
 * result of size_for_latency().
 */
unsigned size_knee(const HostState *host, unsigned most);

/* For as many instances as serve best on `most` cores. `cores` is each one's, or 0 to choose. */
Choice size_for_throughput(const HostState *host, unsigned cores, unsigned most);

/* Whether a request that leaves it open is faster with SMT. */
bool size_smt_wins(const HostState *host);

/* The precision and speed of one worker on `cores`. Returns -ENODATA without records. */
int size_rate(const HostState *host, unsigned cores, Choice *ret_choice);

/* The highest speed that was measured for one worker of up to `cores`; 0 where there is none. */
double size_peak_speed(const HostState *host, Dtype dtype, unsigned cores);
