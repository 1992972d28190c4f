#include "daemon/probe/ladder.h"

static void add_rung(SizeLadder *ladder, IdSet *rungs, unsigned size)
{
	if (size <= ladder->budget && !id_set_has(&ladder->ends, size) &&
	    !id_set_has(&ladder->edges, size))
		id_set_add(rungs, size);
}

void size_ladder_build(SizeLadder *ladder, const Topology *topology, const IdSet *cpus,
		       unsigned max_cores)
{
	IdSet first_cpus;

	ladder->cores = topology_cores_of(topology, cpus);
	ladder->budget = MIN(id_set_count(&ladder->cores), max_cores);
	ladder->fast_kind = topology_fastest_kind(topology, &ladder->cores);
	ladder->fast_cores = topology_cores_of_kind(topology, &ladder->cores, ladder->fast_kind);

	/* Under a quota, a second thread on each core would only be throttled. */
	first_cpus = topology_cpus_of(topology, &ladder->cores, cpus, false);
	ladder->smt = !id_set_equal(&first_cpus, cpus) && id_set_count(cpus) <= max_cores;

	add_rung(ladder, &ladder->ends, 1);
	add_rung(ladder, &ladder->ends, ladder->budget);
	add_rung(ladder, &ladder->edges, id_set_count(&ladder->fast_cores));
	for (Domain domain = DOMAIN_L3; domain < DOMAIN_HOST; domain++) {
		ladder->sizes[domain] =
			topology_most_cores_in(topology, &ladder->fast_cores, domain);
		add_rung(ladder, &ladder->edges, ladder->sizes[domain]);
	}
	for (unsigned size = 2; size < ladder->budget; size *= 2) {
		int edge = id_set_next(&ladder->edges, (int)(size - size / 4));

		/* An edge or the end nearby tells as much. */
		if (size <= 4 || MIN(edge < 0 ? ladder->budget : (unsigned)edge, ladder->budget) >
					 size + size / 4)
			add_rung(ladder, &ladder->powers, size);
	}
}
