#include "daemon/plan/crowding.h"

#include "daemon/plan/bounds.h"
#include "daemon/plan/rank.h"

/* Moving pages takes time, so a quarter more is the least that is worth it. */
#define IS_WORTH_MOVING(now, then) (4 * (then) >= 5 * (now))

static bool is_crowded(const Lease *lease)
{
	return lease_has_local_job(lease) && !lease->parent[0] &&
	       (lease->placement.kind == LEASE_BACKGROUND ||
		(lease_own_kind(lease) == LEASE_ELASTIC && lease_lacks_cores(lease)));
}

/* Returns a better node for the lease, or -1. Removes the cores to be had there from `unused`. */
static int better_node(const Topology *topology, const Lease *lease, IdSet *unused)
{
	const Placement *placement = &lease->placement;
	IdSet open = lease_cores_allowed(topology, lease), best = {};
	IdSet reach = lease_cores_in_reach(topology, lease), at_home = *unused;
	IdSet own = placement->kind == LEASE_BACKGROUND
			    ? placement_borrowed_cores(topology, placement)
		    : placement->kind == LEASE_SHARED ? (IdSet){}
						      : placement->cores;
	unsigned most = lease_most_cores(topology, lease), then;

	/* A background job may have left its memory behind. */
	if (placement->kind == LEASE_BACKGROUND)
		reach = topology_cores_on(topology, &reach, &placement->mems);
	id_set_unite(&at_home, &own);
	id_set_intersect(&at_home, &reach);
	id_set_intersect(&open, unused);
	id_set_subtract(&open, &reach);
	for (unsigned node = 0; node < topology->node_count; node++) {
		IdSet part = topology_cores_in(topology, &open, DOMAIN_NODE, node);

		if (id_set_count(&part) > id_set_count(&best))
			best = part;
	}
	then = MIN(id_set_count(&best), most);
	if (then == 0 || !IS_WORTH_MOVING(id_set_count(&at_home), then))
		return -1;
	ID_SET_FOREACH(core, &best)
		if (then) {
			id_set_remove(unused, core);
			then--;
		}
	/* The jobs that stay on the old node can grow onto this lease's cores. */
	if (placement->kind == LEASE_ELASTIC)
		id_set_unite(unused, &own);
	return topology->nodes[topology->cores[id_set_first(&best)].node].id;
}

void plan_better_nodes(const Topology *topology, const Leases *leases, const IdSet *reserved_cpus,
		       int *ret_nodes)
{
	IdSet unused = leases_free_cores(leases, topology, NULL, reserved_cpus, NULL).unused,
	      left = {};
	IdSet isolated = topology_cores_of(topology, &topology->isolated_cpus);

	id_set_subtract(&unused, &isolated);
	for (size_t i = 0; i < leases->count; i++) {
		ret_nodes[i] = -1;
		if (topology->node_count > 1 && is_crowded(leases->items[i]))
			id_set_add(&left, (int)i);
	}
	while (!id_set_is_empty(&left) && !id_set_is_empty(&unused)) {
		uint64_t best[3] = { UINT64_MAX };
		int next = 0;

		ID_SET_FOREACH(i, &left)
			if (IMPROVES(best, leases->items[i]->placement.kind != LEASE_SHARED,
				     id_set_count(&leases->items[i]->placement.cores),
				     ID_SET_SIZE - i))
				next = i;
		id_set_remove(&left, next);
		ret_nodes[next] = better_node(topology, leases->items[next], &unused);
	}
}
