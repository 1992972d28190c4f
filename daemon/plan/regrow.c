#include "daemon/plan/regrow.h"

#include "daemon/plan/rank.h"

typedef struct Round {
	const RegrowInput *input;
	Grower *growers;
	size_t count;
	IdSet busy; /* a core set */
} Round;

bool lease_wants_cores(const Lease *lease)
{
	if ((lease->state != LEASE_RUNNING && lease->state != LEASE_POOL) ||
	    lease->placement.kind == LEASE_BACKGROUND)
		return false;
	/* Jobs share a pool on purpose. */
	if (lease->placement.kind == LEASE_SHARED)
		return !lease->parent[0];
	return id_set_count(&lease->placement.cores) < lease_cores_to_grow_to(lease);
}

unsigned lease_cores_to_grow_to(const Lease *lease)
{
	return MAX(lease->max_cores,
		   lease_own_kind(lease) == LEASE_FIRM ? 0 : lease->placement.best_cores);
}

LeaseKind lease_own_kind(const Lease *lease)
{
	if (lease->placement.kind != LEASE_SHARED)
		return lease->placement.kind;
	return request_is_exact(&lease->request) ? LEASE_FIRM : LEASE_ELASTIC;
}

static IdSet unowned_cores(const RegrowInput *input, const Lease *parent)
{
	return leases_free_cores(input->leases, input->topology, parent, &input->withheld_cpus,
				 NULL)
		.unowned;
}

bool regrow_has_cores(const RegrowInput *input, const Lease *parent)
{
	IdSet cores = unowned_cores(input, parent);

	return !id_set_is_empty(&cores);
}

/* The cores that are the lease's own at this point of the round. */
static const IdSet *held_by(const Round *round, const Lease *lease)
{
	static const IdSet none;

	ARRAY_FOREACH(grower, round->growers, round->count)
		if (grower->lease == lease)
			return &grower->cores;
	return lease->placement.kind == LEASE_SHARED ? &none : &lease->placement.cores;
}

IdSet lease_cores_allowed(const Topology *topology, const Lease *lease, const Budget *budget)
{
	IdSet cpus = *topology_cpus_or_all(topology, &budget->cpus), cores, on_nodes;
	IdSet isolated = topology_cores_of(topology, &topology->isolated_cpus);

	id_set_narrow(&cpus, &lease->request.on_cpus);
	cores = topology_cores_of(topology, &cpus);
	if (!id_set_overlaps(&isolated, &lease->placement.cores) &&
	    !id_set_contains(&isolated, &cores) && id_set_is_empty(&lease->request.on_cpus))
		id_set_subtract(&cores, &isolated);
	on_nodes = topology_cores_on(topology, &cores, &lease->request.on_nodes);
	id_set_narrow(&cores, &on_nodes);
	return cores;
}

IdSet lease_cores_in_reach(const Topology *topology, const Lease *lease, const Budget *budget)
{
	IdSet cores = lease_cores_allowed(topology, lease, budget);
	IdSet nodes = topology_nodes_of(topology, &lease->placement.cores);

	/* A lease that was shrunk off a node still has its memory there. */
	id_set_unite(&nodes, &lease->placement.mems);
	return topology_cores_on(topology, &cores, &nodes);
}

unsigned lease_most_cores(const Topology *topology, const Lease *lease, const Budget *budget)
{
	unsigned siblings = lease->placement.smt ? topology->cores[0].cpu_count : 1;

	return MIN(lease_cores_to_grow_to(lease), MAX(budget_cpu_limit(budget) / siblings, 1U));
}

static int best_core(const Round *round, const Grower *grower, const IdSet *offered,
		     const IdSet *shared)
{
	const Core *cores = round->input->topology->cores;
	const IdSet *own = &grower->lease->placement.cores;
	IdSet used = placement_mask(&grower->lease->placement), l3s = {};
	uint64_t best[6] = { UINT64_MAX };
	int winner = -1;

	used = topology_cores_of(round->input->topology, &used);
	ID_SET_FOREACH(core, own)
		id_set_add(&l3s, (int)cores[core].l3);
	ID_SET_FOREACH(core, offered)
		if (IMPROVES(best, id_set_has(shared, core), id_set_has(&round->busy, core),
			     cores[core].kind > 0, !id_set_has(own, core), !id_set_has(&used, core),
			     !id_set_has(&l3s, (int)cores[core].l3)))
			winner = core;
	return winner;
}

/* Returns -1 when there is none. */
static int next_core(const Round *round, const Grower *grower)
{
	const RegrowInput *input = round->input;
	const Lease *lease = grower->lease;
	IdSet offered, unowned, shared = {};
	unsigned limit = lease_core_limit(lease, input->user_limit, input->containers_limit);
	unsigned of_user = 0, size = id_set_count(&grower->cores);

	if (size >= lease_most_cores(input->topology, lease, &grower->budget))
		return -1;
	offered = lease_cores_in_reach(input->topology, lease, &grower->budget);
	/* Past its largest size so far, a lease takes no core that other programs keep busy. */
	if (size >= lease->max_cores)
		id_set_subtract(&offered, &round->busy);
	unowned = unowned_cores(input, leases_find(input->leases, lease->parent));
	id_set_intersect(&offered, &unowned);
	LEASES_FOREACH(other, input->leases) {
		const IdSet *held = held_by(round, other);

		if (!streq(other->parent, lease->parent))
			continue;
		/* Others may have got some earlier in this round. */
		id_set_subtract(&offered, held);
		if (lease_account(other) == lease_account(lease))
			of_user += id_set_count(held);
		if (other != lease && id_set_is_empty(held))
			id_set_unite(&shared, &other->placement.cores);
	}
	if (limit && !lease->parent[0] && of_user >= limit)
		return -1;
	/* Only a shared lease takes cores that another shared lease uses. */
	if (lease->placement.kind != LEASE_SHARED)
		id_set_subtract(&offered, &shared);
	return best_core(round, grower, &offered, &shared);
}

/* A core at a time, the smallest first. `passed` are indexes of growers that get nothing. */
static void deal(const Round *round, const IdSet *passed)
{
	IdSet done = *passed;
	bool open = true;

	for (size_t i = 0; i < round->count; i++) {
		const Placement *placement = &round->growers[i].lease->placement;

		round->growers[i].cores =
			placement->kind == LEASE_SHARED ? (IdSet){} : placement->cores;
	}
	for (unsigned size = 0; open; size++) {
		open = false;
		for (int i = 0; i < (int)round->count; i++) {
			Grower *grower = &round->growers[i];
			int core;

			if (id_set_has(&done, i))
				continue;
			open = true;
			if (id_set_count(&grower->cores) > size)
				continue;
			core = next_core(round, grower);
			if (core < 0)
				id_set_add(&done, i);
			else
				id_set_add(&grower->cores, core);
		}
	}
}

static bool is_worse_off(const Grower *grower)
{
	const Lease *lease = grower->lease;
	unsigned size = id_set_count(&grower->cores), now = id_set_count(&lease->placement.cores);

	return lease->placement.kind == LEASE_SHARED && size &&
	       size < (lease_own_kind(lease) == LEASE_FIRM
			       ? now
			       : MAX(howmany(now, 2), lease_floor(lease)));
}

void plan_regrow(const RegrowInput *input, Grower *growers, size_t count)
{
	const Round round = {
		.input = input,
		.growers = growers,
		.count = MIN(count, ID_SET_SIZE),
		.busy = topology_cores_of(input->topology, &input->busy_cpus),
	};
	IdSet passed = {};
	int youngest;

	ARRAY_FOREACH(grower, growers, count) {
		grower->budget.cpus = *topology_cpus_or_all(input->topology, &grower->budget.cpus);
		id_set_narrow(&grower->budget.cpus, &grower->lease->request.on_cpus);
	}
	do {
		deal(&round, &passed);
		youngest = -1;
		for (int i = 0; i < (int)round.count; i++)
			if (is_worse_off(&growers[i]))
				youngest = i;
		id_set_add(&passed, youngest);
	} while (youngest >= 0);
	ARRAY_FOREACH(grower, growers, count) {
		const Placement *now = &grower->lease->placement;

		grower->grows =
			!id_set_is_empty(&grower->cores) &&
			(now->kind == LEASE_SHARED || !id_set_equal(&grower->cores, &now->cores));
		grower->placement = placement_on_cores(input->topology, now, &grower->cores,
						       &grower->budget.cpus);
		grower->placement.kind = lease_own_kind(grower->lease);
	}
}
