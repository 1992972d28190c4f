#include "daemon/probe/terrain.h"

static void add_rung(Terrain *terrain, IdSet *rungs, unsigned size)
{
	if (size <= terrain->budget && !id_set_has(&terrain->ends, size) &&
	    !id_set_has(&terrain->edges, size))
		id_set_add(rungs, size);
}

void terrain_survey(Terrain *terrain, const Topology *topology, const IdSet *cpus,
		    unsigned max_cores)
{
	IdSet nodes = {}, first_cpus;

	terrain->cores = topology_cores_of(topology, cpus);
	terrain->budget = MIN(id_set_count(&terrain->cores), max_cores);
	terrain->fast_kind = topology->kind_count;
	ID_SET_FOREACH(core, &terrain->cores) {
		terrain->fast_kind = MIN(terrain->fast_kind, topology->cores[core].kind);
		id_set_add(&nodes, (int)topology->cores[core].node);
	}
	ID_SET_FOREACH(node, &nodes)
		terrain->memory += topology->nodes[node].bytes;
	terrain->fast_cores = cores_of_kind(topology, &terrain->cores, terrain->fast_kind);

	/* Under a quota, a second thread on each core would only be throttled. */
	first_cpus = topology_cpus_of(topology, &terrain->cores, cpus, false);
	terrain->smt = !id_set_equal(&first_cpus, cpus) && id_set_count(cpus) <= max_cores;

	add_rung(terrain, &terrain->ends, 1);
	add_rung(terrain, &terrain->ends, terrain->budget);
	add_rung(terrain, &terrain->edges, id_set_count(&terrain->fast_cores));
	for (Domain domain = 0; domain < DOMAIN_COUNT; domain++) {
		for (IdSet left = terrain->fast_cores; !id_set_is_empty(&left);) {
			IdSet part = take_domain(topology, &left, domain);

			terrain->sizes[domain] = MAX(terrain->sizes[domain], id_set_count(&part));
		}
		add_rung(terrain, &terrain->edges, terrain->sizes[domain]);
	}
	for (unsigned size = 2; size < terrain->budget; size *= 2) {
		int edge = id_set_next(&terrain->edges, (int)(size - size / 4));

		/* An edge or the end nearby tells as much. */
		if (size <= 4 || MIN(edge < 0 ? terrain->budget : (unsigned)edge, terrain->budget) >
					 size + size / 4)
			add_rung(terrain, &terrain->powers, size);
	}
}
