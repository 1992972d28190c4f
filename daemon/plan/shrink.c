/* When too few cores are free: shrinking elastic leases, and sharing. */
#include "daemon/plan/host-state.h"
#include "daemon/plan/rank.h"

typedef struct Yield {
	IdSet freed;
	unsigned count;    /* of the free cores, with those freed */
	unsigned smallest; /* of the leases that gave */
} Yield;

unsigned lease_floor(const Lease *lease)
{
	const Placement *placement = &lease->placement;
	unsigned siblings = placement_siblings(placement);
	unsigned launched = howmany(placement->threads * placement->workers, 2 * siblings);
	/* A runtime may have started with more threads than the launch had CPUs. */
	unsigned seen =
		howmany(MAX(lease->following.threads, lease->use.busy_threads), 2 * siblings);
	unsigned most = howmany(MAX(lease->max_cores, placement->best_cores), 2);

	if (lease->request.min_cores)
		return lease->request.min_cores;
	if (following_resizes(&lease->following))
		return 1;
	return MAX(MAX(launched, MIN(MIN(seen, most), id_set_count(&placement->cores))), 1U);
}

static Donor *largest_donor(HostState *host)
{
	Donor *largest = NULL;

	ARRAY_FOREACH(donor, host->donors, host->donor_count)
		if (donor->here && donor->left > donor->floor &&
		    (!largest || donor->left > largest->left))
			largest = donor;
	return largest;
}

/*
 * What taking from the largest lease again and again would yield, so that all end up even. Past
 * `fair_from` cores, it stops where a lease would be left smaller than the newcomer.
 */
static Yield level(HostState *host, const IdSet *part, unsigned wanted, unsigned fair_from)
{
	Yield yield = { .smallest = NO_LIMIT };

	ARRAY_FOREACH(donor, host->donors, host->donor_count)
		*donor = (Donor){ donor->lease, donor->size, donor->floor, .left = donor->size };
	ID_SET_FOREACH(core, part)
		if (id_set_has(&host->free, core))
			yield.count++;
		else if (host->cores[core].donor)
			host->cores[core].donor->here++;
	for (; yield.count < wanted; yield.count++) {
		Donor *donor = largest_donor(host);

		if (!donor || (yield.count >= fair_from && donor->left - 1 <= yield.count))
			break;
		donor->left--;
		donor->here--;
		yield.smallest = MIN(yield.smallest, donor->left);
	}
	/* Each keeps its first cores. */
	ID_SET_FOREACH(core, part) {
		Donor *donor = host->cores[core].donor;

		if (donor && donor->here)
			donor->here--;
		else if (donor)
			id_set_add(&yield.freed, core);
	}
	yield.count = MIN(yield.count, wanted);
	return yield;
}

static Yield best_domain(HostState *host, const IdSet *within, Domain domain, unsigned wanted,
			 unsigned fair_from)
{
	Yield best = {};

	for (IdSet left = *within; !id_set_is_empty(&left);) {
		IdSet part = topology_take_domain(host->topology, &left, domain);
		Yield yield = level(host, &part, wanted, fair_from);

		if (yield.count > best.count ||
		    (yield.count == best.count && yield.smallest > best.smallest))
			best = yield;
	}
	return best;
}

Domain host_state_domain_for(const HostState *host, const IdSet *within, unsigned count)
{
	Domain domain = DOMAIN_NODE;

	while (domain < DOMAIN_HOST &&
	       count > topology_most_cores_in(host->topology, within, domain))
		domain++;
	return domain;
}

unsigned host_state_shrink_donors(HostState *host, const IdSet *within, unsigned least,
				  unsigned wanted)
{
	/* Not by `within`: a busy core in each socket is no reason to take a part of both. */
	for (Domain domain = host_state_domain_for(host, &host->allowed, wanted);
	     domain <= DOMAIN_HOST; domain++) {
		Yield yield = best_domain(host, within, domain, wanted, least);

		if (yield.count < least)
			continue;
		ID_SET_FOREACH(core, &yield.freed) {
			host->cores[core].donor->size--;
			host->cores[core].donor = NULL;
			host->cores[core].lease_count--;
			id_set_add(&host->free, core);
		}
		return yield.count;
	}
	return 0;
}

IdSet host_state_within_limit(const HostState *host, const IdSet *within)
{
	IdSet found = host->own, elastic = host->own, left = *within, nodes;

	id_set_intersect(&found, within);
	id_set_subtract(&left, &found);
	id_set_subtract(&elastic, &host->others_firm);
	nodes = topology_nodes_of(host->topology, &elastic);
	for (unsigned count = 0; count < host->user_cores && !id_set_is_empty(&left); count++) {
		uint64_t best[4] = { UINT64_MAX };
		int winner = -1;

		ID_SET_FOREACH(core, &left)
			if (IMPROVES(best,
				     !id_set_has(&host->free, core) && !host->cores[core].donor,
				     !id_set_has(&nodes, (int)host->topology->cores[core].node),
				     host->cores[core].lease_count, host->cores[core].penalty))
				winner = core;
		id_set_remove(&left, winner);
		id_set_add(&found, winner);
	}
	return found;
}

IdSet host_state_pick_shared(const HostState *host, const IdSet *within, unsigned count)
{
	const Core *cores = host->topology->cores;
	IdSet left = *within, picked = {};
	int last = -1;

	id_set_subtract(&left, &host->others_firm);
	if (id_set_is_empty(&left))
		left = *within;
	for (; count && !id_set_is_empty(&left); count--) {
		uint64_t best[5] = { UINT64_MAX };
		int winner = -1;

		/* Sharing harms an elastic job, which is a donor, less than a firm one. */
		ID_SET_FOREACH(core, &left)
			if (IMPROVES(best, id_set_has(&host->isolated, core),
				     host->cores[core].lease_count, !host->cores[core].donor,
				     last >= 0 && cores[core].node != cores[last].node,
				     host->cores[core].penalty))
				winner = core;
		id_set_remove(&left, winner);
		id_set_add(&picked, winner);
		last = winner;
	}
	return picked;
}

const Lease *plan_intrudes_on(const PlanInput *input, const Plan *plan)
{
	const IdSet *cpus = topology_cpus_or_all(input->topology, &input->budget.cpus);
	const Lease *found = NULL;
	IdSet shared = {}, others, reserved;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		if (placement->kind == LEASE_SHARED)
			id_set_unite(&shared, &placement->cores);
	if (input->parent || id_set_is_empty(&shared))
		return NULL;

	others = topology_cores_of(input->topology, cpus);
	reserved = topology_cores_of(input->topology, &input->reserved_cpus);
	id_set_subtract(&others, &reserved);
	LEASES_FOREACH(lease, input->leases) {
		if (lease_account(lease) == input->uid || lease == input->replaced ||
		    lease->parent[0] || lease->placement.kind != LEASE_FIRM)
			continue;
		id_set_subtract(&others, &lease->placement.cores);
		if (id_set_overlaps(&shared, &lease->placement.cores))
			found = lease;
	}
	return id_set_is_empty(&others) ? NULL : found;
}
