#include "daemon/model/placement.h"

const char *const lease_kind_names[] = { "firm", "elastic", "shared", "background" };
const char *const spread_names[] = { "parts", "nodes", "self" };

IdSet placement_mask_cores(const Topology *topology, const Placement *placement)
{
	IdSet cores = topology_cores_of(topology, &placement->cpus);

	ID_SET_FOREACH(cpu, &placement->borrowed_cpus)
		id_set_add(&cores, topology->core_of_cpu[cpu]);
	return cores;
}

unsigned placement_siblings(const Topology *topology, const Placement *placement)
{
	IdSet mask = placement->smt ? placement_mask(placement) : (IdSet){};

	return topology_siblings_in(topology, &mask);
}

IdSet placement_borrowed_cores(const Topology *topology, const Placement *placement)
{
	return placement->starved ? (IdSet){}
				  : topology_cores_of(topology, &placement->borrowed_cpus);
}

Placement placement_in_use(const Topology *topology, const Placement *placement)
{
	Placement used = *placement;

	used.cpus = placement_mask(placement);
	used.cores = topology_cores_of(topology, &used.cpus);
	used.borrowed_cpus = (IdSet){};
	return used;
}

Placement placement_on_cores(const Topology *topology, const Placement *placement,
			     const IdSet *cores, const IdSet *mask, const IdSet *allowed)
{
	IdSet before = placement_mask(placement), added = *mask, cpus, kept;
	Placement moved = *placement;

	id_set_intersect(&before, allowed);
	cpus = topology_cpus_of(topology, mask, &before, true);
	kept = topology_cores_of(topology, &cpus);
	id_set_subtract(&added, &kept);
	moved.borrowed_cpus = topology_cpus_of(topology, &added, allowed, placement->smt);
	id_set_unite(&moved.borrowed_cpus, &cpus);
	id_set_intersect(&moved.spare_cpus, &moved.borrowed_cpus);
	moved.cores = *cores;
	moved.cpus = topology_cpus_of(topology, cores, &moved.borrowed_cpus, true);
	id_set_subtract(&moved.borrowed_cpus, &moved.cpus);
	return moved;
}

/*
 * The largest part size such that `workers` parts fit in `cores`, each inside one domain. Returns 0
 * if there are more domains than workers.
 */
static unsigned part_inside(const Topology *topology, const IdSet *cores, Domain domain,
			    unsigned workers)
{
	unsigned each = id_set_count(cores) / workers, domains = 0;

	for (IdSet left = *cores; !id_set_is_empty(&left);
	     topology_take_domain(topology, &left, domain))
		if (domains++ == workers)
			return 0;
	while (each > 0 && topology_parts_in(topology, cores, domain, each) < workers)
		each--;
	return each;
}

IdSet cores_in_whole_parts(const Topology *topology, const IdSet *cores, Domain domain,
			   unsigned size)
{
	IdSet whole = {};

	for (IdSet left = *cores; !id_set_is_empty(&left);) {
		IdSet here = topology_take_domain(topology, &left, domain);
		unsigned kept = id_set_count(&here) / size * size, index = 0;

		ID_SET_FOREACH(core, &here)
			if (index++ < kept)
				id_set_add(&whole, core);
	}
	return whole;
}

/*
 * Returns the cores per worker. A shrink may leave nodes or sockets unequal; cores that make no
 * whole part there are then removed from `cores`.
 */
static unsigned trim_to_parts(const Topology *topology, IdSet *cores, unsigned workers)
{
	unsigned even = MAX(id_set_count(cores) / workers, 1U);

	for (Domain domain = DOMAIN_NODE; domain < DOMAIN_HOST; domain++) {
		unsigned each = part_inside(topology, cores, domain, workers);

		/* The user did not choose this size, so round it down: odd teams are slow. */
		if (each < even && each > 3)
			each -= each % 2;
		/*
		 * Trim only if less than a quarter of the cores go idle. Otherwise it is cheaper to
		 * let a worker span two domains.
		 */
		if (4 * each > 3 * even) {
			*cores = cores_in_whole_parts(topology, cores, domain, each);
			return each;
		}
	}
	return even;
}

IdSet placement_worker_cpus(const Topology *topology, const Placement *placement, unsigned worker)
{
	IdSet working = placement_mask(placement), cores, part = {};
	unsigned each, first, index = 0;

	id_set_subtract(&working, &placement->spare_cpus);
	if (id_set_is_empty(&working))
		working = placement_mask(placement);
	if (placement->workers <= 1)
		return working;
	cores = topology_cores_of(topology, &working);
	each = trim_to_parts(topology, &cores, placement->workers);
	first = worker * each % MAX(id_set_count(&cores), 1U);
	ID_SET_FOREACH(core, &cores) {
		if (index >= first && index < first + each)
			id_set_add(&part, core);
		index++;
	}
	return topology_cpus_of(topology, &part, &working, true);
}

/*
 * Assigns nodes or sockets to workers in turn. A domain is skipped if the job's cores there are at
 * most a quarter of those in its largest domain.
 */
static IdSet home_of(const Topology *topology, const IdSet *cores, Domain domain, unsigned worker,
		     unsigned *ret_homes)
{
	unsigned largest = topology_most_cores_in(topology, cores, domain);
	IdSet home = *cores;

	*ret_homes = 0;
	for (IdSet left = *cores; !id_set_is_empty(&left);) {
		IdSet here = topology_take_domain(topology, &left, domain);

		if (4 * id_set_count(&here) > largest && (*ret_homes)++ == worker)
			home = here;
	}
	return home;
}

IdSet placement_worker_reach(const Topology *topology, const Placement *placement, unsigned worker)
{
	IdSet mask = placement_mask(placement), cores = topology_cores_of(topology, &mask);
	unsigned homes;

	if (placement->spread == SPREAD_PARTS)
		return placement_worker_cpus(topology, placement, worker);
	if (placement->spread == SPREAD_SELF)
		return mask;
	for (Domain domain = DOMAIN_NODE; domain < DOMAIN_HOST; domain++) {
		(void)home_of(topology, &cores, domain, 0, &homes);
		if (homes && (homes <= placement->workers || domain == DOMAIN_SOCKET)) {
			cores = home_of(topology, &cores, domain, worker % homes, &homes);
			break;
		}
	}
	return topology_cpus_of(topology, &cores, &mask, true);
}

/* How many of `cores` one of the placement's workers can use. */
static unsigned cores_of_one(const Topology *topology, const Placement *placement, unsigned cores)
{
	IdSet all = topology_cores_of(topology, &topology->cpus);
	unsigned node = topology_most_cores_in(topology, &all, DOMAIN_NODE);

	if (placement->spread != SPREAD_NODES)
		return cores / (placement->spread == SPREAD_PARTS ? placement->workers : 1);
	return MIN(cores, placement->workers * node >= cores
				  ? node
				  : topology_most_cores_in(topology, &all, DOMAIN_SOCKET));
}

unsigned placement_most_threads(const Topology *topology, const Placement *placement)
{
	IdSet spare = topology_cores_of(topology, &placement->spare_cpus);
	unsigned cores = placement->best_cores - MIN(id_set_count(&spare), placement->best_cores);
	unsigned most =
		cores_of_one(topology, placement, cores) * placement_siblings(topology, placement);

	if (placement->kind == LEASE_FIRM)
		return placement->threads;
	return MAX(MIN(most, placement->max_threads ?: most), placement->threads);
}

Page placement_page(const Topology *topology, const Placement *placement)
{
	IdSet part = placement_worker_reach(topology, placement, 0);
	unsigned room = MAX(id_set_count(&part), 1U);
	Page page = {
		.version = PAGE_VERSION,
		.threads = MIN(placement->max_threads ?: room, room),
		.workers = placement->spread == SPREAD_PARTS ? placement->workers : 0,
		.shared = placement->kind == LEASE_SHARED || placement->starved ||
			  (placement->kind == LEASE_ELASTIC &&
			   !id_set_is_empty(&placement->borrowed_cpus)),
		.firm = placement->kind == LEASE_FIRM,
		.starved = placement->starved,
		.cpus = placement_mask(placement),
	};

	/* Only a firm job gets more threads than it has CPUs. */
	if (placement->threads_asked && placement->kind == LEASE_FIRM)
		page.threads = placement->threads;
	page.most = placement->threads_asked ? page.threads : room;
	page.total =
		page.workers ? MAX(room, page.threads) * page.workers : id_set_count(&page.cpus);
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
	if (placement->spread)
		json_put(object, "spread", json_string(spread_names[placement->spread]));
	if (placement->for_gpus)
		json_put(object, "for_gpus", json_true());
	json_put_integer(object, "memory", placement->memory);
	json_put(object, "dtype", json_string(dtype_names[placement->dtype]));
	json_put(object, "mem_policy", json_string(mem_policy_names[placement->mem_policy]));
	return object;
}
