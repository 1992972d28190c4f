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
	if (lease->state != LEASE_RUNNING && lease->state != LEASE_POOL)
		return false;
	/* Jobs share a pool on purpose. */
	if (lease->placement.kind == LEASE_SHARED)
		return !lease->parent[0];
	return id_set_count(&lease->placement.cores) < lease_cores_to_grow_to(lease);
}

unsigned lease_cores_to_grow_to(const Lease *lease)
{
	const Placement *placement = &lease->placement;
	unsigned usable = placement->max_threads * placement->workers + lease->request.spare;

	if (placement->kind == LEASE_FIRM || !following_is_whole(&lease->following) ||
	    !lease->following.grows)
		return lease->max_cores;
	return MAX(lease->max_cores, placement->max_threads ? MIN(placement->best_cores, usable)
							    : placement->best_cores);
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

static IdSet cores_within_reach(const Topology *topology, const Grower *grower)
{
	const Placement *placement = &grower->lease->placement;
	IdSet cores = topology_cores_of(topology, &grower->budget.cpus);
	IdSet nodes = topology_nodes_of(topology, &placement->cores);
	IdSet isolated = topology_cores_of(topology, &topology->isolated_cpus);

	/* A lease that was shrunk off a node still has its memory there. */
	id_set_unite(&nodes, &placement->mems);
	id_set_narrow(&nodes, &grower->lease->request.on_nodes);
	if (!id_set_overlaps(&isolated, &placement->cores) &&
	    id_set_is_empty(&grower->lease->request.on_cpus))
		id_set_subtract(&cores, &isolated);
	return topology_cores_on(topology, &cores, &nodes);
}

static bool has_all_it_may(const Topology *topology, const Grower *grower)
{
	const Lease *lease = grower->lease;
	unsigned size = id_set_count(&grower->cores);
	unsigned siblings = lease->placement.smt ? topology->cores[0].cpu_count : 1;

	return size >= lease_cores_to_grow_to(lease) ||
	       (size && (size + 1) * siblings > budget_cpu_limit(&grower->budget));
}

static int best_core(const Round *round, const Grower *grower, const IdSet *offered,
		     const IdSet *shared)
{
	const Core *cores = round->input->topology->cores;
	const IdSet *own = &grower->lease->placement.cores;
	uint64_t best[5] = { UINT64_MAX };
	IdSet l3s = {};
	int winner = -1;

	ID_SET_FOREACH(core, own)
		id_set_add(&l3s, (int)cores[core].l3);
	ID_SET_FOREACH(core, offered)
		if (IMPROVES(best, id_set_has(shared, core), id_set_has(&round->busy, core),
			     cores[core].kind > 0, !id_set_has(own, core),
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
	unsigned of_user = 0;

	if (has_all_it_may(input->topology, grower))
		return -1;
	offered = cores_within_reach(input->topology, grower);
	unowned = unowned_cores(input, leases_find(input->leases, lease->parent));
	id_set_intersect(&offered, &unowned);
	LEASES_FOREACH(other, input->leases) {
		const IdSet *held = held_by(round, other);

		if (!streq(other->parent, lease->parent))
			continue;
		/* Others may have got some earlier in this round. */
		id_set_subtract(&offered, held);
		if (other->uid == lease->uid)
			of_user += id_set_count(held);
		if (other != lease && id_set_is_empty(held))
			id_set_unite(&shared, &other->placement.cores);
	}
	if (input->user_limit && !lease->exempt && !lease->parent[0] &&
	    of_user >= input->user_limit)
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
	       size < (lease_own_kind(lease) == LEASE_FIRM ? now : howmany(now, 2));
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
