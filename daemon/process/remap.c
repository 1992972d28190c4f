#include "daemon/process/remap.h"

static unsigned rank_in(const IdSet *set, int member)
{
	unsigned rank = 0;

	ID_SET_FOREACH(id, set)
		rank += id < member;
	return rank;
}

static int member_at(const IdSet *set, unsigned rank)
{
	ID_SET_FOREACH(id, set)
		if (rank-- == 0)
			return id;
	return -1;
}

void remap_add_pinned(Remap *remap, const Topology *topology, const IdSet *mask)
{
	IdSet cores = topology_cores_of(topology, mask);
	IdSet from = topology_cores_of(topology, &remap->from);

	if (id_set_count(&cores) == 1 && id_set_contains(&from, &cores))
		id_set_unite(&remap->pinned, mask);
}

/* A core that the job keeps stays as it is, and the others take the vacant ones in order. */
static int remap_pinned_core(int core, const IdSet *pinned, const IdSet *to)
{
	IdSet displaced = *pinned, vacant = *to;

	if (id_set_has(to, core))
		return core;
	id_set_subtract(&displaced, to);
	id_set_subtract(&vacant, pinned);
	return member_at(&vacant, rank_in(&displaced, core));
}

static IdSet same_part(const IdSet *part, const IdSet *from, const IdSet *to)
{
	unsigned before = id_set_count(from), after = id_set_count(to), rank = 0;
	IdSet ranks = {}, image = {};

	ID_SET_FOREACH(core, from) {
		if (id_set_has(part, core))
			for (unsigned i = rank * after / before;
			     i < howmany((rank + 1) * after, before); i++)
				id_set_add(&ranks, (int)i);
		rank++;
	}
	rank = 0;
	ID_SET_FOREACH(core, to)
		if (id_set_has(&ranks, (int)rank++))
			id_set_add(&image, core);
	return image;
}

/* A thread on one hardware thread of a core gets the same one of the new core. */
static IdSet same_sibling(const Topology *topology, const IdSet *mask, const IdSet *cpus)
{
	IdSet core = topology_cores_of(topology, mask), one = {};
	IdSet siblings = topology_cpus_of(topology, &core, NULL, true);

	id_set_add(&one,
		   member_at(cpus, rank_in(&siblings, id_set_first(mask)) % id_set_count(cpus)));
	return one;
}

IdSet remap_mask(const Remap *remap, const Topology *topology, const IdSet *mask)
{
	IdSet cores = topology_cores_of(topology, mask), image = {}, cpus;
	IdSet from = topology_cores_of(topology, &remap->from);
	IdSet to = topology_cores_of(topology, &remap->to);
	IdSet pinned = topology_cores_of(topology, &remap->pinned);

	if (id_set_contains(&remap->kept, mask) && !id_set_contains(mask, &remap->kept))
		return *mask;
	if (id_set_is_empty(&cores) || id_set_is_empty(&to) || !id_set_contains(&from, &cores) ||
	    id_set_equal(&from, &cores))
		return remap->to;
	cpus = topology_on_nodes_of(topology, &remap->from, mask);
	if (remap->by_node && id_set_equal(&cpus, mask)) {
		cpus = topology_on_nodes_of(topology, &remap->to, mask);
		return id_set_is_empty(&cpus) ? remap->to : cpus;
	}
	if (id_set_count(&cores) == 1 && id_set_contains(&pinned, &cores) &&
	    id_set_count(&pinned) <= id_set_count(&to))
		id_set_add(&image, remap_pinned_core(id_set_first(&cores), &pinned, &to));
	else
		image = same_part(&cores, &from, &to);
	cpus = topology_cpus_of(topology, &image, &remap->to, true);
	return id_set_count(mask) == 1 && id_set_count(&image) == 1
		       ? same_sibling(topology, mask, &cpus)
		       : cpus;
}
