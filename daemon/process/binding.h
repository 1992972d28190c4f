/*
 * Decides whether a mask is an elastic job's own binding, which numapin keeps, or a mask to
 * correct. A binding is the mask of a process's first thread, as taskset and numactl set it. The
 * pins that a runtime puts on other threads are not bindings. Pure.
 */
#pragma once

#include "daemon/model/lease.h"

/* If this is zeroed, no binding is kept. */
typedef struct Bindings {
	IdSet allowed;
	IdSet cpuset;
	bool spread_by_node; /* numapin also sets the per-node parts of `given` */
	IdSet given[3];      /* masks that the job has had from numapin or from its caller */
	bool outside_only;   /* a mask inside given[0] is remapped, and is no binding */
	OwnBindings known;
} Bindings;

typedef struct BindingRules {
	IdSet given, cpuset;
	IdSet reserved_cpus;
	bool has_limit; /* the user has a core limit, so bindings stay on the job's cores */
} BindingRules;

Bindings bindings_of(const Topology *topology, const Leases *leases, const Lease *lease,
		     const BindingRules *rules);

/* Whether a first thread's mask is the job's own choice. It may have CPUs that are not allowed. */
bool is_own_binding(const Bindings *bindings, const Topology *topology, pid_t pid,
		    const IdSet *mask);

void own_bindings_add(OwnBindings *bound, pid_t pid, const IdSet *mask);
