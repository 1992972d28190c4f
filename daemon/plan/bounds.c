#include "daemon/plan/bounds.h"

/* A team that sleeps at its barriers keeps fewer CPUs busy than it has threads. */
#define WITH_MARGIN(peak) ((peak) + (peak) / 4)

LeaseKind lease_own_kind(const Lease *lease)
{
	if (lease->placement.kind != LEASE_SHARED)
		return lease->placement.kind;
	return request_is_exact(&lease->request) ? LEASE_FIRM : LEASE_ELASTIC;
}

unsigned lease_floor(const Lease *lease)
{
	return lease->request.min_cores ?: 1;
}

unsigned lease_best_cores(const Lease *lease)
{
	return MAX(lease->max_cores,
		   lease_own_kind(lease) == LEASE_FIRM ? 0 : lease->placement.best_cores);
}

/*
 * How many CPUs of a core the job may use. This helps to size the mask, so it must not depend on
 * the mask: the two would flap.
 */
static unsigned siblings_allowed(const Topology *topology, const Lease *lease)
{
	IdSet allowed;

	if (!lease->placement.smt)
		return 1;
	allowed = lease_cpus_allowed(topology, lease);
	return topology_siblings_in(topology, &allowed);
}

unsigned lease_most_cores(const Topology *topology, const Lease *lease)
{
	unsigned cpus = budget_cpu_limit(lease_budget(lease));

	if (cpus < ID_SET_SIZE)
		cpus /= siblings_allowed(topology, lease);
	return MIN(lease_best_cores(lease), MAX(cpus, 1U));
}

bool lease_lacks_cores(const Lease *lease)
{
	return lease->placement.kind == LEASE_SHARED ||
	       id_set_count(&lease->placement.cores) < lease_best_cores(lease);
}

unsigned lease_cores_for_threads(const Topology *topology, const Lease *lease)
{
	const Placement *placement = &lease->placement;
	/* A runtime may have started with more threads than the launch had CPUs. */
	unsigned seen = MAX(lease->following.threads, lease->use.busy_threads);
	unsigned threads = MAX(placement->threads * placement->workers, seen);

	if (lease_follows(lease))
		return 0;
	return MIN(howmany(threads, siblings_allowed(topology, lease)), lease_best_cores(lease));
}

unsigned lease_cores_in_use(const Lease *lease)
{
	const Use *use = &lease->use;

	/* A job that follows its lease may want more threads than it is allowed now. */
	if (!use->settled || (use->peak && (!use->counted || lease->following.grows)))
		return ID_SET_SIZE;
	return use->peak ? MAX(WITH_MARGIN(use->peak), use->busy_threads) : 0;
}

/* Ignores --on-cpus if the job was placed entirely outside those CPUs. */
IdSet lease_cpus_allowed(const Topology *topology, const Lease *lease)
{
	IdSet cpus = *topology_cpus_or_all(topology, &lease_budget(lease)->cpus);
	IdSet mask = placement_mask(&lease->placement);

	if (id_set_overlaps(&mask, &lease->request.on_cpus) || lease->placement.starved)
		id_set_intersect_unless_empty(&cpus, &lease->request.on_cpus);
	return cpus;
}

IdSet lease_cores_allowed(const Topology *topology, const Lease *lease)
{
	IdSet cpus = lease_cpus_allowed(topology, lease), on_nodes, used;
	IdSet cores = topology_cores_of(topology, &cpus);
	IdSet isolated = topology_cores_of(topology, &topology->isolated_cpus);

	if (!id_set_overlaps(&isolated, &lease->placement.cores) &&
	    !id_set_contains(&isolated, &cores) && id_set_is_empty(&lease->request.on_cpus))
		id_set_subtract(&cores, &isolated);
	if (id_set_is_empty(&lease->request.on_nodes))
		return cores;
	on_nodes = topology_cores_on(topology, &cores, &lease->request.on_nodes);
	used = placement_mask_cores(topology, &lease->placement);
	if (id_set_overlaps(&used, &on_nodes) || lease->placement.starved)
		id_set_intersect_unless_empty(&cores, &on_nodes);
	return cores;
}

IdSet lease_cores_in_reach(const Topology *topology, const Lease *lease)
{
	IdSet allowed = lease_cores_allowed(topology, lease);
	IdSet used = placement_mask_cores(topology, &lease->placement);
	IdSet nodes = topology_nodes_of(topology, &used);

	/* A lease that was pushed off a node still has its memory there. */
	id_set_unite(&nodes, &lease->placement.mems);
	return topology_cores_on(topology, &allowed, &nodes);
}
