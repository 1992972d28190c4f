#include "daemon/plan/growth.h"

#include "daemon/plan/bounds.h"
#include "daemon/plan/rank.h"

static bool is_unsized(const Lease *lease)
{
	return lease_own_kind(lease) == LEASE_ELASTIC && !request_is_sized(&lease->request) &&
	       lease->basis != BASIS_PROFILE && !lease->placement.threads_asked;
}

bool lease_may_spread(const Lease *lease, const Leases *leases)
{
	return is_unsized(lease) && lease->placement.workers == 1 && lease->instances <= 1 &&
	       lease->placement.mem_policy == MEM_POLICY_LOCAL && lease->members.count > 1 &&
	       !lease->parent[0] && !leases_find_child(leases, lease);
}

static int nearest_node(const Topology *topology, const Lease *lease, const IdSet *cores,
			const IdSet *mems)
{
	int from = MAX(topology_node_index(topology, id_set_first(&lease->placement.mems)), 0);
	const IdSet *allowed = &lease_budget(lease)->mems;
	IdSet nodes = topology_nodes_of(topology, cores);
	uint64_t best[1] = { UINT64_MAX };
	int nearest = -1;

	ID_SET_FOREACH(node, &nodes)
		if (!id_set_has(mems, node) &&
		    (id_set_is_empty(allowed) || id_set_has(allowed, node)) &&
		    IMPROVES(best, topology_distance(topology, from,
						     topology_node_index(topology, node))))
			nearest = node;
	return nearest;
}

bool plan_spread(const Topology *topology, const Lease *lease, const Residents *residents,
		 Placement *ret_placement)
{
	IdSet allowed = lease_cores_allowed(topology, lease),
	      cpus = lease_cpus_allowed(topology, lease);
	IdSet mask = placement_mask(&lease->placement),
	      reach = lease_cores_in_reach(topology, lease);
	unsigned limit = budget_cpu_limit(lease_budget(lease));
	Placement next = lease->placement;
	double wanted = 0, most = 0;
	int node = 0;

	ARRAY_FOREACH(resident, residents->items, residents->count) {
		wanted += resident->demand;
		most = MAX(most, resident->demand);
	}
	if (wanted < id_set_count(&mask) + BUSY_DEMAND || 3 * most > 2 * wanted ||
	    id_set_count(&mask) >= limit)
		return false;
	/* Add the cores that the job has lost to its neighbours. */
	wanted += lease_best_cores(lease) - MIN(id_set_count(&mask), lease_best_cores(lease));
	while (id_set_count(&reach) < MIN(wanted, limit) &&
	       (node = nearest_node(topology, lease, &allowed, &next.mems)) >= 0) {
		id_set_add(&next.mems, node);
		reach = topology_cores_on(topology, &allowed, &next.mems);
	}
	next.best_cores = MAX(id_set_count(&reach), next.best_cores);
	next.knee_cores = 0;
	next.spread = next.spread ?: SPREAD_NODES;
	if (next.best_cores <= lease_best_cores(lease)) {
		if (next.smt || limit < ID_SET_SIZE || topology_siblings_in(topology, &cpus) == 1)
			return false;
		reach = topology_cores_of(topology, &next.borrowed_cpus);
		next.smt = true;
		next.cpus = topology_cpus_of(topology, &next.cores, &cpus, true);
		next.borrowed_cpus = topology_cpus_of(topology, &reach, &cpus, true);
	}
	*ret_placement = next;
	return true;
}

static unsigned cores_in(const Topology *topology, const Budget *budget)
{
	IdSet cores = topology_cores_of(topology, topology_cpus_or_all(topology, &budget->cpus));

	return MIN(id_set_count(&cores), budget_cpu_limit(budget));
}

/* The `+ 1` allows for a size that was rounded down to an even number. */
unsigned plan_best_cores_since(const Topology *topology, const Lease *lease, const Budget *before)
{
	unsigned had = cores_in(topology, before), has = cores_in(topology, lease_budget(lease));
	IdSet reach = lease_cores_in_reach(topology, lease);

	if (!is_unsized(lease) || has <= had || lease_best_cores(lease) + 1 < had)
		return lease->placement.best_cores;
	return MAX(MIN(has, id_set_count(&reach)), lease->placement.best_cores);
}
