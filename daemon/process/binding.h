/*
 * Tells a binding that an elastic job has made for itself, which stands, from a mask to correct. A
 * binding is the mask of a process's first thread, as taskset and numactl set it. A runtime's blind
 * pins are those of its other threads. Pure.
 */
#pragma once

#include "daemon/model/lease.h"

/* Zeroed, none stands. */
typedef struct Bindings {
	IdSet allowed;
	IdSet cpuset;
	bool has_homes;    /* their parts on whole nodes are numapin's too */
	IdSet given[3];    /* masks that the job has had from numapin or from its caller */
	bool outside_only; /* inside the first of those, the job's masks are remapped as it changes
			    */
	OwnBindings known;
} Bindings;

typedef struct BindingRules {
	IdSet given, cpuset;
	IdSet reserved_cpus;
	bool has_limit; /* on its user's cores, which no binding may pass */
} BindingRules;

Bindings bindings_of(const Topology *topology, const Leases *leases, const Lease *lease,
		     const BindingRules *rules);

/* Whether a first thread's mask is the job's own choice. It may have CPUs that are not allowed. */
bool is_own_binding(const Bindings *bindings, const Topology *topology, pid_t pid,
		    const IdSet *mask);

void own_bindings_add(OwnBindings *bound, pid_t pid, const IdSet *mask);
