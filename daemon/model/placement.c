#include "daemon/model/placement.h"

const char *const lease_kind_names[] = { "firm", "elastic", "shared" };

Placement placement_on_cores(const Topology *topology, const Placement *placement,
			     const IdSet *cores, const IdSet *allowed)
{
	Placement moved = *placement;
	IdSet added = *cores, cpus;

	id_set_subtract(&added, &placement->cores);
	cpus = topology_cpus_of(topology, &added, allowed, placement->smt);
	moved.cores = *cores;
	moved.cpus = topology_cpus_of(topology, cores, &placement->cpus, true);
	id_set_unite(&moved.cpus, &cpus);
	id_set_intersect(&moved.spare_cpus, &moved.cpus);
	return moved;
}

IdSet placement_worker_cpus(const Topology *topology, const Placement *placement, unsigned worker)
{
	IdSet working = placement->cpus, cores, part = {};
	unsigned count, each, first, index = 0;

	id_set_subtract(&working, &placement->spare_cpus);
	if (id_set_is_empty(&working))
		working = placement->cpus;
	if (placement->workers <= 1)
		return working;
	cores = topology_cores_of(topology, &working);
	count = MAX(id_set_count(&cores), 1U);
	each = MAX(count / placement->workers, 1U);
	first = worker * each % count;
	ID_SET_FOREACH(core, &cores) {
		if (index >= first && index < first + each)
			id_set_add(&part, core);
		index++;
	}
	return topology_cpus_of(topology, &part, &working, true);
}

Page placement_page(const Topology *topology, const Placement *placement)
{
	IdSet part = placement_worker_cpus(topology, placement, 0);
	unsigned room = MAX(id_set_count(&part), 1U);
	Page page = {
		.version = PAGE_VERSION,
		.threads = MIN(placement->max_threads ?: room, room),
		.shared = placement->kind == LEASE_SHARED,
		.firm = placement->kind == LEASE_FIRM,
		.cpus = placement->cpus,
	};

	/* Only a firm job gets more threads than it has CPUs. */
	if (placement->threads_asked && placement->kind == LEASE_FIRM)
		page.threads = placement->threads;
	page.most = placement->threads_asked ? page.threads : room;
	page.total = MAX(room, page.threads) * placement->workers;
	return page;
}

json_t *placement_to_json(const Placement *placement)
{
	json_t *object = json_object();

	json_put(object, "kind", json_string(lease_kind_names[placement->kind]));
	json_put(object, "cpus", json_id_set(&placement->cpus));
	json_put(object, "mems", json_id_set(&placement->mems));
	json_put_integer(object, "cores", id_set_count(&placement->cores));
	json_put_integer(object, "threads", placement->threads);
	json_put_integer(object, "workers", placement->workers);
	json_put_integer(object, "memory", placement->memory);
	json_put(object, "dtype", json_string(dtype_names[placement->dtype]));
	json_put(object, "mem_policy", json_string(mem_policy_names[placement->mem_policy]));
	return object;
}
