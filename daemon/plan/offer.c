#include "daemon/plan/offer.h"

#include "daemon/plan/rank.h"

unsigned lease_cores_kept(const Lease *lease)
{
	unsigned size = id_set_count(&lease->placement.cores);
	const Use *use = &lease->use;

	if (!use->may_lend || (use->peak && !use->counted))
		return size;
	return use->peak ? MIN(MAX(WITH_MARGIN(use->peak), use->busy_threads), size) : 0;
}

bool lease_takes_part_in_loans(const Leases *leases, const Lease *lease)
{
	return lease_has_local_job(lease) && lease_is_movable(lease) &&
	       !leases_find_child(leases, lease);
}

static bool lends_to(const Lease *lender, const Borrower *borrower, bool background)
{
	return lender->placement.kind == LEASE_ELASTIC ||
	       (lender->placement.kind == LEASE_FIRM && background &&
		(lease_is_own(lender, borrower->uid) || lender->request.lend));
}

/* The owner keeps the cores that its threads are on, and then those that nobody borrows. */
static IdSet unused_cores(const Topology *topology, const Lease *lease, const IdSet *borrowed)
{
	IdSet unused = lease->placement.cores,
	      busy = topology_cores_of(topology, &lease->use.busy_cpus);
	unsigned kept = lease_cores_kept(lease);

	for (int rank = 0; rank < 3 && kept; rank++)
		ID_SET_FOREACH(core, &unused)
			if (kept &&
			    (id_set_has(&busy, core) ? 0 : 1 + id_set_has(borrowed, core)) ==
				    rank) {
				id_set_remove(&unused, core);
				kept--;
			}
	return unused;
}

Offer offer_to(const LoanInput *input, const Borrower *borrower, bool background)
{
	IdSet borrowed = leases_borrowed_cores(input->leases, input->topology, borrower->parent);
	IdSet taken = topology_cores_of(input->topology, &input->reserved_cpus), shared = {};
	Offer offer = { leases_free_cores(input->leases, input->topology, borrower->parent,
					  &(IdSet){}, input->ignored)
				.unowned };

	LEASES_FOREACH(lease, input->leases) {
		IdSet unused;

		if (lease == input->ignored || !lease_is_child_of(lease, borrower->parent))
			continue;
		if (lease->placement.kind == LEASE_SHARED)
			id_set_unite(lease_cores_kept(lease) ? &taken : &shared,
				     &lease->placement.cores);
		if (!lends_to(lease, borrower, background) ||
		    !id_set_overlaps(&lease->placement.cores, &borrower->reach) ||
		    !lease_takes_part_in_loans(input->leases, lease))
			continue;
		unused = unused_cores(input->topology, lease, &borrowed);
		id_set_unite(&offer.lent, &unused);
		id_set_unite(&offer.owned, &lease->placement.cores);
	}
	/* An idle shared lease lends the cores that nobody owns. */
	id_set_intersect(&shared, &offer.free);
	id_set_unite(&offer.lent, &shared);
	id_set_subtract(&offer.free, &shared);
	id_set_subtract(&offer.free, &taken);
	id_set_subtract(&offer.lent, &taken);
	id_set_intersect(&offer.free, &borrower->reach);
	id_set_intersect(&offer.lent, &borrower->reach);
	return offer;
}

IdSet loans_open_to_newcomer(const LoanInput *input, const Borrower *borrower)
{
	Offer offer = offer_to(input, borrower, true);
	IdSet open = offer.free, unborrowed;

	id_set_unite(&open, &offer.lent);
	unborrowed = open;
	LEASES_FOREACH(lease, input->leases) {
		IdSet cores = placement_borrowed_cores(input->topology, &lease->placement);

		if (lease == input->ignored || !lease_is_child_of(lease, borrower->parent))
			continue;
		if (lease->placement.kind == LEASE_BACKGROUND)
			id_set_subtract(&unborrowed, &cores);
		else if (lease->use.peak)
			id_set_subtract(&open, &cores);
	}
	id_set_narrow(&open, &unborrowed);
	return open;
}

IdSet offer_cores_owned_by(const LoanInput *input, uid_t uid)
{
	IdSet cores = {};

	LEASES_FOREACH(lease, input->leases)
		if (lease != input->ignored && lease_account(lease) == uid && !lease->parent[0] &&
		    lease->placement.kind != LEASE_SHARED)
			id_set_unite(&cores, &lease->placement.cores);
	return cores;
}

/* Only older jobs' fallback cores count, or two jobs would chase each other. */
static IdSet cores_held_by(const LoanInput *input, uid_t uid, const Lease *lease)
{
	IdSet held = offer_cores_owned_by(input, uid), cpus = {}, borrowed;
	bool is_older = true;

	LEASES_FOREACH(other, input->leases) {
		is_older &= other != lease;
		if (other != lease && lease_account(other) == uid && !other->parent[0] &&
		    (is_older || !other->placement.starved))
			id_set_unite(&cpus, &other->placement.borrowed_cpus);
	}
	borrowed = topology_cores_of(input->topology, &cpus);
	id_set_unite(&held, &borrowed);
	return held;
}

IdSet loans_within_limit(const LoanInput *input, const Borrower *borrower, const IdSet *offered)
{
	IdSet held, allowed = {};

	if (!input->user_limit || borrower->parent)
		return *offered;
	held = cores_held_by(input, borrower->uid, input->ignored);
	ID_SET_FOREACH(core, offered)
		if (id_set_has(&held, core) || id_set_count(&held) < input->user_limit) {
			id_set_add(&held, core);
			id_set_add(&allowed, core);
		}
	return allowed;
}

int loans_fallback_core(const LoanInput *input, const Borrower *borrower, const Lease *lease,
			const IdSet *allowed)
{
	const Topology *topology = input->topology;
	IdSet barred = topology_cores_of(topology, &input->reserved_cpus), firm = {};
	IdSet held = cores_held_by(input, borrower->uid, lease);
	IdSet present =
		lease ? topology_cores_of(topology, &lease->placement.borrowed_cpus) : (IdSet){};
	unsigned limit = lease ? lease_core_limit(lease, input->user_limit, input->containers_limit)
			       : input->user_limit;
	bool at_limit = limit && !borrower->parent && id_set_count(&held) >= limit;
	uint64_t best[6] = { UINT64_MAX };
	int winner = -1;

	LEASES_FOREACH(other, input->leases)
		if (lease_is_child_of(other, borrower->parent) &&
		    other->placement.kind == LEASE_FIRM)
			id_set_unite(lends_to(other, borrower, true) ? &firm : &barred,
				     &other->placement.cores);
	/* The last of equals, since a job that does little keeps to its first cores. */
	ID_SET_FOREACH(core, allowed)
		if (IMPROVES(best, id_set_has(&barred, core), at_limit && !id_set_has(&held, core),
			     !id_set_has(&borrower->reach, core),
			     2 * !id_set_has(&held, core) + id_set_has(&firm, core),
			     !id_set_has(&present, core), ID_SET_SIZE - core))
			winner = core;
	return winner;
}
