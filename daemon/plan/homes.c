#include "daemon/plan/homes.h"

typedef struct NodeLoad {
	IdSet cpus;
	double demand;
} NodeLoad;

static IdSet part_around(const Topology *topology, const IdSet *mask, int core, Domain domain)
{
	IdSet cores = topology_cores_of(topology, mask);
	const Core *own = &topology->cores[core];

	cores = topology_cores_in(topology, &cores, domain,
				  domain == DOMAIN_NODE ? own->node : own->socket);
	return topology_cpus_of(topology, &cores, mask, true);
}

/*
 * Confines the process to its node, or else its socket. A team that is too large for a socket keeps
 * the whole mask, by which it sized itself.
 */
static void settle(const Topology *topology, const IdSet *mask, int core, Resident *resident)
{
	for (Domain domain = DOMAIN_NODE; domain < DOMAIN_HOST; domain++) {
		IdSet home = part_around(topology, mask, core, domain);

		if (resident->demand <= TEAM_DEMAND_FACTOR * id_set_count(&home)) {
			resident->home = home;
			return;
		}
	}
	resident->home = *mask;
}

/* A process may size its pool by the whole mask, and start the threads only after it settles. */
static bool has_outgrown_home(const Topology *topology, const IdSet *mask, const Resident *resident)
{
	IdSet home = topology_on_nodes_of(topology, mask, &resident->mask);

	return id_set_equal(&home, &resident->mask) &&
	       resident->demand > TEAM_DEMAND_FACTOR * id_set_count(&home) + BUSY_DEMAND;
}

static int youngest_first(const void *a, const void *b)
{
	const ProcessId *first = &((const Resident *)a)->process,
			*second = &((const Resident *)b)->process;

	return (first->start_time < second->start_time) - (first->start_time > second->start_time)
		       ?: second->pid - first->pid;
}

static NodeLoad *node_with_room(NodeLoad *nodes, size_t count, const NodeLoad *from, double demand)
{
	double best = from->demand / id_set_count(&from->cpus);
	NodeLoad *found = NULL;

	if (from->demand < id_set_count(&from->cpus) + BUSY_DEMAND)
		return NULL;
	ARRAY_FOREACH(node, nodes, count) {
		unsigned size = id_set_count(&node->cpus);

		if (size && (node->demand + demand + BUSY_DEMAND) / size < best) {
			best = (node->demand + demand + BUSY_DEMAND) / size;
			found = node;
		}
	}
	return found;
}

static int core_of(const Topology *topology, const Resident *resident)
{
	return resident->cpu >= 0 && resident->cpu < ID_SET_SIZE
		       ? topology->core_of_cpu[resident->cpu]
		       : -1;
}

bool plan_homes(const Topology *topology, const IdSet *mask, Residents *residents, bool may_move)
{
	_cleanup_(freep) NodeLoad *nodes = calloc(topology->node_count, sizeof(*nodes));
	bool is_uneven = false;

	if (!nodes || residents->count == 0)
		return false;
	ID_SET_FOREACH(cpu, mask)
		if (topology->core_of_cpu[cpu] >= 0)
			id_set_add(&nodes[topology->cores[topology->core_of_cpu[cpu]].node].cpus,
				   cpu);
	ARRAY_FOREACH(resident, residents->items, residents->count)
		if (core_of(topology, resident) >= 0)
			nodes[topology->cores[core_of(topology, resident)].node].demand +=
				resident->demand;
	qsort(residents->items, residents->count, sizeof(Resident), youngest_first);
	ARRAY_FOREACH(resident, residents->items, residents->count) {
		int core = core_of(topology, resident);
		NodeLoad *from = core < 0 ? NULL : &nodes[topology->cores[core].node], *to;
		bool is_busy = resident->demand >= CORE_DEMAND;

		if (!from || id_set_is_empty(&from->cpus))
			continue;
		if ((is_busy && id_set_equal(&resident->mask, mask)) ||
		    has_outgrown_home(topology, mask, resident))
			settle(topology, mask, core, resident);
		/*
		 * Skip a process that is not on exactly one node: it bound itself, or needs more.
		 */
		if (!id_set_equal(id_set_is_empty(&resident->home) ? &resident->mask
								   : &resident->home,
				  &from->cpus))
			continue;
		if (!is_busy && resident->is_parent)
			resident->home = *mask;
		to = is_busy ? node_with_room(nodes, topology->node_count, from, resident->demand)
			     : NULL;
		is_uneven |= to != NULL;
		if (to && may_move) {
			from->demand -= resident->demand;
			to->demand += resident->demand;
			resident->home = to->cpus;
		}
	}
	return is_uneven;
}
