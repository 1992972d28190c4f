#include "daemon/probe/cpus.h"

#include "lib/cgroup.h"
#include "lib/node-memory.h"

/* Others may grow meanwhile, and at its limit a container can be killed as a whole. */
#define MEMORY_SHARE 2

IdSet probe_idle_cores(const ProbeContext *context)
{
	IdSet cores = lease_table_free_cores(context->table, context->config);
	IdSet borrowed =
		leases_borrowed_cores(lease_table_leases(context->table), context->topology, NULL);

	id_set_subtract(&cores, &borrowed);
	return cores;
}

ProbeCpus probe_cpus_find(const ProbeContext *context, const Budget *budget)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	const Topology *topology = context->topology;
	IdSet cores = {}, allowed = *topology_cpus_or_all(topology, &budget->cpus);
	ProbeCpus found;
	Budget own = {};

	if (lease_table_begin(context->table, &transaction, NULL) >= 0)
		cores = probe_idle_cores(context);
	/* Isolated CPUs are set aside for something, so only a caller with no others gets them. */
	if (!id_set_contains(&topology->isolated_cpus, &allowed))
		id_set_subtract(&allowed, &topology->isolated_cpus);
	(void)budget_of_process(getpid(), &own);
	id_set_intersect(&allowed, topology_cpus_or_all(topology, &own.cpus));

	found.cpus = topology_cpus_of(topology, &cores, &allowed, true);
	cores = topology_cores_of(topology, &found.cpus);
	/* A throttled measurement would be wrong. */
	found.cpu_limit = MIN(budget_whole_cpus(budget), budget_whole_cpus(&own));
	found.cores = MIN(found.cpu_limit, id_set_count(&cores));
	return found;
}

bool probe_budget_of(const Topology *topology, const Request *request, const Budget *budget,
		     Budget *ret_budget)
{
	IdSet cpus, cores = topology_cores_of(topology, &topology->cpus);

	if (!id_set_is_empty(&request->on_nodes))
		cores = topology_cores_on(topology, &cores, &request->on_nodes);
	cpus = topology_cpus_of(topology, &cores, topology_cpus_or_all(topology, &budget->cpus),
				true);
	id_set_intersect(&cpus, topology_cpus_or_all(topology, &request->on_cpus));
	if (id_set_is_empty(&cpus))
		return false;
	*ret_budget = (Budget){ cpus, budget->mems, budget->quota };
	return true;
}

uint64_t probe_memory_allowed(const Topology *topology, const IdSet *cpus)
{
	IdSet cores = topology_cores_of(topology, cpus),
	      nodes = topology_nodes_of(topology, &cores);
	NodeMemory memory = { .available = UINT64_MAX };
	Budget own;

	/* A cpuset may keep the probe's pages off the nodes of its cores. */
	if (budget_of_self(&own) >= 0 && !id_set_is_empty(&own.mems) &&
	    !id_set_contains(&own.mems, &nodes))
		nodes = own.mems;
	(void)node_memory_read(&nodes, &memory);
	return MIN(memory.available, cgroup_memory_room("")) / MEMORY_SHARE;
}
