#include "daemon/model/lease.h"

#include <sys/random.h>

#include "lib/board.h"

const char *const lease_state_names[] = { "running", "reserved", "pool", "waiting" };
const char *const basis_names[] = { "topology", "probe", "profile" };

int process_ids_add(ProcessIds *list, ProcessId process)
{
	return ARRAY_APPEND(list->items, list->count, process);
}

void process_ids_clear(ProcessIds *list)
{
	free(list->items);
	*list = (ProcessIds){};
}

void lease_name_page(Lease *lease)
{
	uint64_t random;

	if (!lease->page[0] && getrandom(&random, sizeof(random), 0) == sizeof(random))
		snprintf(lease->page, sizeof(lease->page), "%016jx", (uintmax_t)random);
}

uint32_t lease_seat(const Lease *lease)
{
	const char *name = lease->page[0] ? lease->page : lease->id;

	return checksum_of(name, strlen(name)) % (1 << SEAT_BITS);
}

void lease_set_placement(Lease *lease, const Placement *placement)
{
	IdSet before = placement_mask(&lease->placement), after = placement_mask(placement);

	if (!id_set_equal(&before, &after))
		lease->former_mask = before;
	lease->placement = *placement;
	if (placement->kind != LEASE_SHARED)
		lease->max_cores = MAX(lease->max_cores, id_set_count(&placement->cores));
}

int lease_copy(const Lease *lease, Lease *ret_copy)
{
	Lease copy = *lease;
	int r;

	copy.members = (ProcessIds){};
	copy.first_masks = (ThreadMasks){};
	r = thread_masks_copy(&lease->first_masks, &copy.first_masks);
	for (size_t i = 0; r >= 0 && i < lease->members.count; i++)
		r = process_ids_add(&copy.members, lease->members.items[i]);
	if (r < 0)
		lease_clear(&copy);
	else
		*ret_copy = copy;
	return r;
}

void lease_clear(Lease *lease)
{
	process_ids_clear(&lease->members);
	thread_masks_clear(&lease->first_masks);
}

void lease_free(const Lease *lease)
{
	lease_clear((Lease *)lease);
	free((Lease *)lease);
}

bool lease_has_member(const Lease *lease, ProcessId process)
{
	ARRAY_FOREACH(member, lease->members.items, lease->members.count)
		if (process_id_equal(*member, process))
			return true;
	return false;
}

json_t *lease_to_json(const Lease *lease)
{
	const Placement *placement = &lease->placement;
	json_t *object = placement_to_json(placement);

	json_put(object, "lease", json_string(lease->id));
	json_put(object, "state", json_string(lease_state_names[lease->state]));
	json_put(object, "parent", json_text(lease->parent[0] ? lease->parent : NULL));
	json_put_integer(object, "uid", lease->uid);
	json_put(object, "pid",
		 lease->process.pid ? json_integer(lease->process.pid) : json_null());
	json_put(object, "name", json_text(lease->name));
	if (lease->container[0])
		json_put(object, "container", json_text(lease->container));
	if (lease->bare)
		json_put(object, "bare", json_true());
	json_put_integer(object, "repairs", lease->repairs);
	json_put(object, "basis", json_string(basis_names[lease->basis]));
	json_put(object, "borrowed_cpus",
		 json_id_set(placement->starved ? &(IdSet){} : &placement->borrowed_cpus));
	if (placement->starved)
		json_put(object, "fallback_cpus", json_id_set(&placement->borrowed_cpus));
	return object;
}

int leases_add(Leases *leases, const Lease *lease)
{
	return ARRAY_APPEND(leases->items, leases->count, lease);
}

void leases_clear(Leases *leases)
{
	free(leases->items);
	*leases = (Leases){};
}

const Lease *leases_find(const Leases *leases, const char *id)
{
	if (id[0])
		LEASES_FOREACH(lease, leases)
			if (streq(lease->id, id))
				return lease;
	return NULL;
}

const Lease *leases_find_member(const Leases *leases, ProcessId process)
{
	LEASES_FOREACH(lease, leases)
		if (lease_has_local_job(lease) && lease_has_member(lease, process))
			return lease;
	return NULL;
}

const Lease *leases_find_child(const Leases *leases, const Lease *parent)
{
	LEASES_FOREACH(lease, leases)
		if (lease->parent[0] && lease_is_child_of(lease, parent))
			return lease;
	return NULL;
}

int leases_list_parents(const Leases *leases, Leases *parents)
{
	LEASES_FOREACH(lease, leases) {
		const Lease *parent = leases_find(parents, lease->parent)
					      ? NULL
					      : leases_find(leases, lease->parent);

		if (parent && leases_add(parents, parent) < 0)
			return -ENOMEM;
	}
	return 0;
}

unsigned leases_count_of_user(const Leases *leases, uid_t uid, bool tickets)
{
	unsigned count = 0;

	LEASES_FOREACH(lease, leases)
		count += lease->uid == uid && (lease->state == LEASE_WAITING) == tickets;
	return count;
}

IdSet leases_borrowed_cores(const Leases *leases, const Topology *topology, const Lease *parent)
{
	IdSet cpus = {};

	LEASES_FOREACH(lease, leases)
		if (!lease->placement.starved && lease_is_child_of(lease, parent))
			id_set_unite(&cpus, &lease->placement.borrowed_cpus);
	return topology_cores_of(topology, &cpus);
}

FreeCores leases_free_cores(const Leases *leases, const Topology *topology, const Lease *parent,
			    const IdSet *withheld, const Lease *ignored)
{
	IdSet owned = topology_cores_of(topology, withheld), shared = {};
	FreeCores cores = { parent ? parent->placement.cores
				   : topology_cores_of(topology, &topology->cpus) };

	LEASES_FOREACH(lease, leases)
		if (lease != ignored && lease_is_child_of(lease, parent))
			id_set_unite(lease->placement.kind == LEASE_SHARED ? &shared : &owned,
				     &lease->placement.cores);
	id_set_subtract(&cores.unowned, &owned);
	cores.unused = cores.unowned;
	id_set_subtract(&cores.unused, &shared);
	return cores;
}

/* A nested job's launcher had its mask from numapin, so use the outermost job's budget. */
const IdSet *lease_bare_cpus(const Lease *lease, const Leases *leases, const Topology *topology)
{
	const Lease *parent;

	for (size_t depth = 0;
	     depth < leases->count && (parent = leases_find(leases, lease->parent)) &&
	     parent->state != LEASE_POOL;
	     depth++)
		lease = parent;
	return topology_cpus_or_all(topology, &lease->budget.cpus);
}
