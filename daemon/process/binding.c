#include "daemon/process/binding.h"

#include "daemon/plan/bounds.h"

Bindings bindings_of(const Topology *topology, const Leases *leases, const Lease *lease,
		     const BindingRules *rules)
{
	Bindings bindings = { topology->cpus,
			      rules->cpuset,
			      lease->placement.spread == SPREAD_NODES,
			      { rules->given, lease->former_mask, lease->budget.cpus },
			      lease->bound.displaced ||
				      (lease->placement.workers > 1 && !lease->placement.spread) };
	IdSet barred = topology_cores_of(topology, &rules->reserved_cpus);

	if (lease_own_kind(lease) != LEASE_ELASTIC || lease->parent[0] || lease->adopted)
		return (Bindings){};
	LEASES_FOREACH(other, leases)
		if (!other->parent[0] && (other->placement.kind == LEASE_FIRM ||
					  (other->request.min_cores && other != lease &&
					   !lease_is_own(other, lease_account(lease)))))
			id_set_unite(&barred, &other->placement.cores);
	barred = topology_cpus_of(topology, &barred, NULL, true);
	if (rules->has_limit) {
		IdSet cores = placement_mask_cores(topology, &lease->placement);

		bindings.allowed = topology_cpus_of(topology, &cores, NULL, true);
	}
	id_set_subtract(&bindings.allowed, &barred);
	bindings.known = lease->bound;
	return bindings;
}

static uint64_t checksum_for(pid_t pid, const IdSet *mask)
{
	return checksum_of(mask, sizeof(*mask)) + pid;
}

void own_bindings_add(OwnBindings *bound, pid_t pid, const IdSet *mask)
{
	id_set_unite(&bound->outside, mask);
	if (bound->count < BOUND_PROCESSES_MAX)
		bound->checksums[bound->count++] = checksum_for(pid, mask);
}

/* A mask of the whole cpuset is no binding: a cpuset change, or tuned, leaves such a mask. */
bool is_own_binding(const Bindings *bindings, const Topology *topology, pid_t pid,
		    const IdSet *mask)
{
	ARRAY_FOREACH(checksum, bindings->known.checksums, bindings->known.count)
		if (*checksum == checksum_for(pid, mask))
			return true;
	if (id_set_is_empty(&bindings->allowed) || id_set_contains(mask, &bindings->cpuset) ||
	    (bindings->outside_only && id_set_contains(&bindings->given[0], mask)))
		return false;
	ARRAY_FOREACH(given, bindings->given, ELEMENTSOF(bindings->given)) {
		IdSet home = topology_on_nodes_of(topology, given, mask);

		if (id_set_equal(mask, bindings->spread_by_node ? &home : given))
			return false;
	}
	return true;
}
