/* Where a newcomer finds cores when too few are free: those of elastic leases, or shared ones. */
#include "daemon/plan/bounds.h"
#include "daemon/plan/host-state.h"
#include "daemon/plan/rank.h"

/* Removes the lease's lowest `cores` from `open`, until the lease keeps `count` of them. */
static void keep_for_lease(const HostState *host, IdSet cores, unsigned count, IdSet *open)
{
	unsigned kept;

	id_set_subtract(&cores, &host->planned);
	kept = id_set_count(&cores);
	id_set_intersect(&cores, open);
	kept -= id_set_count(&cores);
	id_set_subtract(&cores, &host->free);
	for (int core = -1; kept < count && (core = id_set_next(&cores, core)) >= 0; kept++)
		id_set_remove(open, core);
}

/* What the lease's share would be if one more job came to its node. */
static unsigned share_beside_newcomer(const HostState *host, const Lease *lease)
{
	const IdSet *cores = &lease->placement.cores;
	unsigned jobs = host->nodes[host->topology->cores[id_set_first(cores)].node].jobs;

	return howmany(id_set_count(cores) * jobs, jobs + 1);
}

IdSet host_state_open_to_elastic(const HostState *host, const IdSet *within)
{
	IdSet open = host->elastic;

	id_set_unite(&open, &host->free);
	id_set_intersect(&open, within);
	return open;
}

IdSet host_state_open_to_firm(const HostState *host, const IdSet *within)
{
	IdSet open = host_state_open_to_elastic(host, within);
	bool is_exact = request_is_exact(&host->input->request);

	id_set_subtract(&open, &host->planned);
	LEASES_FOREACH(lease, &host->yielding)
		if (lease->placement.kind == LEASE_ELASTIC &&
		    id_set_overlaps(&lease->placement.cores, &open))
			keep_for_lease(host, lease->placement.cores,
				       MAX(lease_floor(lease),
					   is_exact ? 0 : share_beside_newcomer(host, lease)),
				       &open);
	/*
	 * A job that cannot lower its thread count keeps one CPU for every two threads, unless it
	 * has set --min-cores.
	 */
	LEASES_FOREACH(lease, &host->yielding) {
		unsigned threads = lease->request.min_cores
					   ? 0
					   : lease_cores_for_threads(host->topology, lease);

		keep_for_lease(host, placement_mask_cores(host->topology, &lease->placement),
			       MAX(howmany(threads, 2), 1U), &open);
	}
	return open;
}

IdSet host_state_pick_shared(const HostState *host, const IdSet *within, unsigned count)
{
	const Core *cores = host->topology->cores;
	IdSet left = *within, picked = {};
	int last = -1;

	id_set_subtract(&left, &host->others_firm);
	if (id_set_is_empty(&left))
		left = *within;
	for (; count && !id_set_is_empty(&left); count--) {
		uint64_t best[5] = { UINT64_MAX };
		int winner = -1;

		/* Sharing harms an elastic job less than a firm one. */
		ID_SET_FOREACH(core, &left)
			if (IMPROVES(best, id_set_has(&host->isolated, core),
				     host->cores[core].lease_count,
				     !id_set_has(&host->elastic, core),
				     last >= 0 && cores[core].node != cores[last].node,
				     host->cores[core].penalty))
				winner = core;
		id_set_remove(&left, winner);
		id_set_add(&picked, winner);
		last = winner;
	}
	return picked;
}

const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan)
{
	const IdSet *cpus = topology_cpus_or_all(input->topology, &input->budget.cpus);
	const Lease *found = NULL;
	IdSet shared = {}, others, reserved;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		if (placement->kind == LEASE_SHARED)
			id_set_unite(&shared, &placement->cores);
	if (input->parent || id_set_is_empty(&shared))
		return NULL;

	others = topology_cores_of(input->topology, cpus);
	reserved = topology_cores_of(input->topology, &input->reserved_cpus);
	id_set_subtract(&others, &reserved);
	LEASES_FOREACH(lease, input->leases) {
		if (lease_account(lease) == input->uid || lease == input->replaced ||
		    lease->parent[0] || lease->placement.kind != LEASE_FIRM)
			continue;
		id_set_subtract(&others, &lease->placement.cores);
		if (id_set_overlaps(&shared, &lease->placement.cores))
			found = lease;
	}
	return id_set_is_empty(&others) ? NULL : found;
}
