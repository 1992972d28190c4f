#include "daemon/plan/speed.h"

static IdSet first_worker_cores(const Topology *topology, const Placement *placement)
{
	IdSet cpus = placement_worker_cpus(topology, placement, 0);

	return topology_cores_of(topology, &cpus);
}

/* A team of many cores shows all the bandwidth that so many can draw, and they get equal shares. */
static double speed_of_one_among(const HostState *host, Dtype dtype, unsigned cores)
{
	return size_peak_speed(host, dtype, cores) / cores;
}

/* What other bandwidth-bound cores on its nodes leave a worker, of the speed that was measured. */
static double bandwidth_share(const HostState *host, const Plan *plan, const Placement *placement,
			      const IdSet *cores, const Choice *choice)
{
	IdSet mems = placement->mems, own = topology_nodes_of(host->topology, cores);
	unsigned now = 0, measured = 0;
	double alone;

	if (!request_is_bandwidth_bound(&host->input->request))
		return 1;
	if (placement->mem_policy == MEM_POLICY_LOCAL)
		id_set_intersect_unless_empty(&mems, &own);
	ID_SET_FOREACH(id, &mems) {
		now += host->nodes[topology_node_index(host->topology, id)].decoding;
		/* A layout was measured with the plan's other instances beside it. */
		ARRAY_FOREACH(other, plan->placements, plan->placement_count)
			if (id_set_has(&other->mems, id) &&
			    (choice->instances > 1 || (other == placement && other->workers == 1)))
				measured += howmany(id_set_count(&other->cores),
						    id_set_count(&other->mems));
	}
	measured = MAX(measured, id_set_count(cores));
	if (now <= measured)
		return 1;
	alone = speed_of_one_among(host, choice->dtype, measured);
	return alone > 0 ? MIN(speed_of_one_among(host, choice->dtype, now) / alone, 1.0) : 1;
}

static double speed_of_all(const HostState *host, const Choice *layout, const Plan *plan)
{
	Choice choice = *layout;
	double total = 0;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count) {
		IdSet cores = first_worker_cores(host->topology, placement);

		if (layout->gflops <= 0 &&
		    (placement == plan->placements || choice.cores != id_set_count(&cores)) &&
		    size_rate(host, id_set_count(&cores), &choice) < 0)
			return 0;
		if (choice.gflops <= 0 || placement->kind == LEASE_SHARED || placement->starved)
			return 0;
		total += choice.gflops / MAX(choice.instances, 1U) * placement->workers *
			 bandwidth_share(host, plan, placement, &cores, &choice);
	}
	return total;
}

void speed_expect(const HostState *host, const Choice *layout, Plan *plan)
{
	IdSet cores = first_worker_cores(host->topology, &plan->placements[0]);
	Dtype asked = host->input->request.dtype, dtype = dtype_first(asked);
	Choice choice = *layout;

	if (layout->gflops > 0 || size_rate(host, id_set_count(&cores), &choice) >= 0) {
		dtype = dtype_is_list(asked) ? choice.dtype : dtype;
		plan->basis = BASIS_PROBE;
		plan->gflops = speed_of_all(host, layout, plan);
		plan->measured_at = choice.measured_at;
		plan->disturbed = choice.disturbed || layout->disturbed;
		plan->precisions_compared = !choice.unopposed;
	}
	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		placement->dtype = dtype;
}
