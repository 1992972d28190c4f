/* When too few cores are free: shrinking elastic leases, and sharing. */
#include "daemon/plan/host-state.h"

typedef struct Yield {
	IdSet freed;
	unsigned count;    /* of the free cores, with those freed */
	unsigned smallest; /* of the leases that gave */
} Yield;

typedef struct Giver {
	unsigned size;
	unsigned here; /* how many of its cores could be given */
} Giver;

static Giver *largest_giver(Giver *givers, size_t count)
{
	Giver *largest = NULL;

	ARRAY_FOREACH(giver, givers, count)
		if (giver->here && giver->size > 1 && (!largest || giver->size > largest->size))
			largest = giver;
	return largest;
}

/* Takes from the largest lease again and again, so that all end up even. */
static Yield level(const HostState *host, const IdSet *part, unsigned wanted, bool fair,
		   Giver *givers)
{
	Yield yield = { .smallest = NO_LIMIT };

	for (size_t i = 0; i < host->donor_count; i++)
		givers[i] = (Giver){ .size = host->donors[i].size };
	ID_SET_FOREACH(core, part)
		if (id_set_has(&host->free, core))
			yield.count++;
		else if (host->cores[core].donor >= 0)
			givers[host->cores[core].donor].here++;
	for (; yield.count < wanted; yield.count++) {
		Giver *giver = largest_giver(givers, host->donor_count);

		if (!giver || (fair && giver->size - 1 <= yield.count))
			break;
		giver->size--;
		giver->here--;
		yield.smallest = MIN(yield.smallest, giver->size);
	}
	/* Each keeps its first cores. */
	ID_SET_FOREACH(core, part) {
		int donor = host->cores[core].donor;

		if (donor >= 0 && givers[donor].here)
			givers[donor].here--;
		else if (donor >= 0)
			id_set_add(&yield.freed, core);
	}
	yield.count = MIN(yield.count, wanted);
	return yield;
}

static Yield best_domain(const HostState *host, const IdSet *within, Domain domain, unsigned wanted,
			 bool fair, Giver *givers)
{
	const Topology *topology = host->topology;
	unsigned count = domain == DOMAIN_NODE      ? topology->node_count
			 : domain == DOMAIN_PACKAGE ? topology->package_count
						    : 1;
	Yield best = {};

	for (unsigned i = 0; i < count; i++) {
		IdSet part = topology_cores_in(host->topology, within, domain, i);
		Yield yield = level(host, &part, wanted, fair, givers);

		if (yield.count > best.count ||
		    (yield.count == best.count && yield.smallest > best.smallest))
			best = yield;
	}
	return best;
}

unsigned host_state_shrink_donors(HostState *host, const IdSet *within, unsigned least,
				  unsigned wanted, bool fair)
{
	_cleanup_(freep) Giver *givers = calloc(host->donor_count + 1, sizeof(Giver));
	Domain domain = DOMAIN_NODE;

	while (domain < DOMAIN_HOST &&
	       wanted > topology_most_cores_in(host->topology, within, domain))
		domain++;
	for (; givers && domain <= DOMAIN_HOST; domain++) {
		Yield yield = best_domain(host, within, domain, wanted, fair, givers);

		if (yield.count < least)
			continue;
		ID_SET_FOREACH(core, &yield.freed) {
			host->donors[host->cores[core].donor].size--;
			host->cores[core].donor = -1;
			host->cores[core].lease_count--;
			id_set_add(&host->free, core);
		}
		return yield.count;
	}
	return 0;
}

IdSet host_state_pick_shared(const HostState *host, const IdSet *within, unsigned count)
{
	IdSet left = *within, picked = {};
	int last = -1;

	id_set_subtract(&left, &host->others_firm);
	if (id_set_is_empty(&left))
		left = *within;
	for (; count && !id_set_is_empty(&left); count--) {
		uint64_t least = UINT64_MAX;
		int best = -1;

		ID_SET_FOREACH(core, &left) {
			const Core *cores = host->topology->cores;
			bool far = last >= 0 && cores[core].node != cores[last].node;
			/* An elastic job expects company, and a firm one does not. */
			bool firm = host->cores[core].donor < 0;
			uint64_t cost =
				id_set_has(&host->isolated, core) * (UINT64_C(1) << 32) +
				(host->cores[core].lease_count * UINT64_C(4) + firm * UINT64_C(2) +
				 far) * PENALTY_END +
				host->cores[core].penalty;

			if (cost < least) {
				least = cost;
				best = core;
			}
		}
		id_set_remove(&left, best);
		id_set_add(&picked, best);
		last = best;
	}
	return picked;
}

const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan)
{
	const IdSet *cpus = &input->budget.cpus;
	const Lease *found = NULL;
	IdSet shared = {}, others, reserved;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		if (placement->kind == LEASE_SHARED)
			id_set_unite(&shared, &placement->cores);
	if (input->parent || id_set_is_empty(&shared))
		return NULL;

	others = topology_cores_of(input->topology, topology_cpus_or_all(input->topology, cpus));
	reserved = topology_cores_of(input->topology, &input->reserved_cpus);
	id_set_subtract(&others, &reserved);
	LEASES_FOREACH(lease, input->leases) {
		if (lease->uid == input->uid || lease == input->replaced || lease->parent[0] ||
		    lease->placement.kind != LEASE_FIRM)
			continue;
		id_set_subtract(&others, &lease->placement.cores);
		if (id_set_overlaps(&shared, &lease->placement.cores))
			found = lease;
	}
	return id_set_is_empty(&others) ? NULL : found;
}
