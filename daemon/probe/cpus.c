#include "daemon/probe/cpus.h"

static void narrow_to(IdSet *cpus, const IdSet *limit)
{
	if (!id_set_is_empty(limit))
		id_set_intersect(cpus, limit);
}

ProbeCpus probe_cpus_find(Manager *manager, const Budget *budget)
{
	const Topology *topology = manager->topology;
	IdSet cores = manager_free_cores(manager, budget), balanced;
	ProbeCpus room = { topology_cpus_of(topology, &cores, NULL, true) };
	Budget own = {};

	(void)budget_of_process(getpid(), &own);
	narrow_to(&room.cpus, &budget->cpus);
	narrow_to(&room.cpus, &own.cpus);

	/* Isolated CPUs are set aside for something, so only a caller with no others gets them. */
	balanced = id_set_is_empty(&budget->cpus) ? topology->cpus : budget->cpus;
	id_set_subtract(&balanced, &topology->isolated_cpus);
	narrow_to(&room.cpus, &balanced);

	cores = topology_cores_of(topology, &room.cpus);
	room.cpu_limit = MIN(budget_cpu_limit(budget), budget_cpu_limit(&own));
	room.cores = MIN(room.cpu_limit, id_set_count(&cores));
	return room;
}

bool probe_budget_of(const Topology *topology, const Request *request, const Budget *budget,
		     Budget *ret_budget)
{
	IdSet cpus = topology->cpus;

	narrow_to(&cpus, &budget->cpus);
	narrow_to(&cpus, &request->on_cpus);
	if (!id_set_is_empty(&request->on_nodes))
		ARRAY_FOREACH(core, topology->cores, topology->core_count)
			if (!id_set_has(&request->on_nodes, topology->nodes[core->node].id))
				ARRAY_FOREACH(cpu, core->cpus, core->cpu_count)
					id_set_remove(&cpus, *cpu);
	if (id_set_is_empty(&cpus))
		return false;
	*ret_budget = (Budget){ cpus, budget->mems, budget->quota };
	return true;
}
