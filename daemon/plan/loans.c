#include "daemon/plan/loans.h"

#include "daemon/plan/rank.h"

typedef enum LoanPass {
	PASS_ELASTIC,
	PASS_BACKGROUND,
	PASS_IDLE, /* for jobs that may wake: followers keep their loans, background jobs get theirs
		    */
	PASS_FREE, /* background jobs fill up from free cores */
	PASS_ELSEWHERE, /* one that has got none at home takes free cores of other nodes */
	PASS_COUNT,
} LoanPass;

typedef struct Bid {
	Loan *loan;
	Borrower borrower;
	IdSet present, open; /* what it borrows now, and what it may take in this pass */
	Offer offer;
	unsigned size, most, wanted, target;
} Bid;

static bool may_step_aside(const Lease *lease)
{
	return lease->placement.kind == LEASE_SHARED && lease_own_kind(lease) == LEASE_ELASTIC &&
	       !lease->parent[0] && lease->placement.workers <= 1 && lease->use.peak;
}

bool lease_may_borrow(const Lease *lease)
{
	if (lease->placement.kind == LEASE_BACKGROUND || may_step_aside(lease) ||
	    !id_set_is_empty(&lease->placement.borrowed_cpus))
		return true;
	return lease_own_kind(lease) == LEASE_ELASTIC &&
	       (lease->use.peak || lease->use.busy_threads) &&
	       id_set_count(&lease->placement.cores) < lease_cores_to_grow_to(lease);
}

/* How many cores it would keep busy. Only its use of CPU time makes a job's reports count. */
static unsigned cores_wanted(const Bid *bid)
{
	const Lease *lease = bid->loan->lease;
	const Placement *placement = &lease->placement;
	const Following *following = &lease->following;
	const Use *use = &lease->use;
	unsigned usable = placement->max_threads * placement->workers + lease->request.spare;
	unsigned present = bid->size + id_set_count(&bid->present);
	unsigned wanted = MAX(use->peak, use->busy_threads);

	if (placement->kind == LEASE_BACKGROUND) {
		/* A starved job sleeps, and a new one has not shown what it does. */
		wanted = MAX(wanted,
			     use->busy_threads ? 1 : placement->threads * placement->workers);
	} else if (!use->peak || lease_cores_kept(lease) < bid->size) {
		return 0;
	}
	if (!use->counted)
		wanted = MAX(wanted, MIN(WITH_MARGIN(use->peak), present));
	if (following_resizes(following))
		wanted = !following->grows        ? MAX(wanted, following->threads)
			 : placement->max_threads ? usable
						  : bid->most;
	return MIN(wanted, bid->most);
}

static Bid bid_of(const LoanInput *input, Loan *loan)
{
	const Lease *lease = loan->lease;
	const Topology *topology = input->topology;
	bool background = lease->placement.kind == LEASE_BACKGROUND;
	Bid bid = {
		.loan = loan,
		.borrower = { lease_account(lease), leases_find(input->leases, lease->parent),
			      lease_cores_in_reach(topology, lease, &loan->budget) },
		.present = placement_borrowed_cores(topology, &lease->placement),
		.size = id_set_count(&lease->placement.cores),
		.most = lease_most_cores(topology, lease, &loan->budget),
	};

	loan->cores = (IdSet){};
	if (!background && (lease_own_kind(lease) != LEASE_ELASTIC ||
			    !lease_takes_part_in_loans(input->leases, lease)))
		return bid;
	id_set_subtract(&bid.borrower.reach, &lease->placement.cores);
	bid.offer = offer_to(input, &bid.borrower, background);
	/* Free cores reach an elastic lease by growth, which keeps it from flapping. */
	if (lease->placement.kind == LEASE_ELASTIC)
		id_set_intersect(&bid.offer.free, &bid.present);
	bid.wanted = cores_wanted(&bid);
	return bid;
}

/* A job without a core gains no CPU time, so its threads and hooks count too. */
static bool is_working_in_background(const Lease *lease)
{
	return lease->use.peak || lease->use.found_busy || lease->following.working;
}

static IdSet free_cores_elsewhere(const LoanInput *input, const Bid *bid)
{
	Borrower borrower = bid->borrower;

	borrower.reach = lease_cores_allowed(input->topology, bid->loan->lease, &bid->loan->budget);
	return offer_to(input, &borrower, true).free;
}

/* Returns the size up to which the bid takes of its `open` cores. */
static unsigned open_pass(const LoanInput *input, Bid *bid, LoanPass pass)
{
	const Lease *lease = bid->loan->lease;
	bool background = lease->placement.kind == LEASE_BACKGROUND;

	bid->open = bid->offer.free;
	if (pass == PASS_ELSEWHERE) {
		bid->open =
			background && bid->size == 0 ? free_cores_elsewhere(input, bid) : (IdSet){};
		return bid->most;
	}
	if (pass == PASS_FREE)
		return background ? bid->most : 0;
	id_set_unite(&bid->open, &bid->offer.lent);
	if (background)
		return pass == (is_working_in_background(lease) ? PASS_BACKGROUND : PASS_IDLE)
			       ? bid->wanted
			       : 0;
	if (pass != PASS_IDLE)
		return pass == PASS_ELASTIC ? bid->wanted : 0;
	id_set_intersect(&bid->open, &bid->present);
	return following_resizes(&lease->following) ? bid->most : 0;
}

typedef struct Deal {
	const LoanInput *input;
	Bid *bids;
	size_t count;
	IdSet borrowed; /* by anyone, before this deal */
} Deal;

/* Returns -1 when there is none. */
static int next_core(const Deal *deal, Bid *bid)
{
	const Lease *lease = bid->loan->lease;
	const LoanInput *input = deal->input;
	unsigned limit = lease->parent[0] ? 0
					  : lease_core_limit(lease, input->user_limit,
							     input->containers_limit);
	IdSet of_user = limit ? offer_cores_owned_by(input, bid->borrower.uid) : (IdSet){};
	uint64_t best[3] = { UINT64_MAX };
	int winner = -1;

	ARRAY_FOREACH(other, deal->bids, deal->count) {
		if (!streq(other->loan->lease->parent, lease->parent))
			continue;
		id_set_subtract(&bid->open, &other->loan->cores);
		if (other->borrower.uid == bid->borrower.uid)
			id_set_unite(&of_user, &other->loan->cores);
	}
	if (limit && id_set_count(&of_user) >= limit)
		id_set_intersect(&bid->open, &of_user);
	ID_SET_FOREACH(core, &bid->open)
		if (IMPROVES(best, !id_set_has(&bid->present, core),
			     id_set_has(&deal->borrowed, core),
			     !id_set_has(&bid->offer.free, core)))
			winner = core;
	return winner;
}

static void deal_pass(const Deal *deal, LoanPass pass)
{
	ARRAY_FOREACH(bid, deal->bids, deal->count)
		bid->target = open_pass(deal->input, bid, pass);
	for (;;) {
		Bid *smallest = NULL;
		int core;

		ARRAY_FOREACH(bid, deal->bids, deal->count)
			if (bid->size < bid->target && (!smallest || bid->size < smallest->size))
				smallest = bid;
		if (!smallest)
			return;
		core = next_core(deal, smallest);
		if (core < 0)
			smallest->target = 0;
		id_set_add(&smallest->loan->cores, core);
		smallest->size += core >= 0;
	}
}

static void write_placement(const LoanInput *input, Bid *bid)
{
	const Topology *topology = input->topology;
	Loan *loan = bid->loan;
	const Placement *now = &loan->lease->placement;
	IdSet cores = loan->cores, allowed = *topology_cpus_or_all(topology, &loan->budget.cpus);

	loan->placement = *now;
	loan->placement.starved = now->kind == LEASE_BACKGROUND && id_set_is_empty(&cores);
	if (loan->placement.starved) {
		IdSet anywhere = topology_cores_of(topology, &allowed);

		if (bid->borrower.parent)
			id_set_narrow(&anywhere, &bid->borrower.parent->placement.cores);
		id_set_add(&cores,
			   loans_fallback_core(input, &bid->borrower, loan->lease, &anywhere));
	}
	allowed = topology_cpus_of(topology, &cores, &allowed, true);
	id_set_narrow(&allowed, &loan->lease->request.on_cpus);
	loan->placement.borrowed_cpus = topology_cpus_of(topology, &cores, &allowed, now->smt);
	loan->changes = loan->placement.starved != now->starved ||
			!id_set_equal(&loan->placement.borrowed_cpus, &now->borrowed_cpus);
}

void plan_step_aside(const LoanInput *given, Loan *loan)
{
	const Lease *lease = loan->lease;
	const Topology *topology = given->topology;
	IdSet cores = lease->placement.cores, crowded = cores, allowed;
	Borrower borrower = { lease_account(lease) };
	LoanInput input = *given;
	Offer offer;

	loan->changes = false;
	if (!may_step_aside(lease) || !lease_takes_part_in_loans(input.leases, lease))
		return;
	input.ignored = lease;
	borrower.reach = lease_cores_in_reach(topology, lease, &loan->budget);
	offer = offer_to(&input, &borrower, false);
	id_set_subtract(&crowded, &offer.free);
	id_set_subtract(&crowded, &offer.lent);
	/* What a working owner lends comes and goes too often to move there. */
	LEASES_FOREACH(other, input.leases)
		if (other->use.peak)
			id_set_subtract(&offer.lent, &other->placement.cores);
	if (lease_core_limit(lease, input.user_limit, input.containers_limit)) {
		allowed = offer_cores_owned_by(&input, borrower.uid);
		id_set_intersect(&offer.lent, &allowed);
	}
	/* Its team would gain nothing while one of its cores is crowded. */
	if (id_set_is_empty(&crowded) || id_set_count(&offer.lent) < id_set_count(&crowded))
		return;
	id_set_subtract(&cores, &crowded);
	ID_SET_FOREACH(core, &offer.lent)
		if (id_set_count(&cores) < id_set_count(&lease->placement.cores))
			id_set_add(&cores, core);
	allowed = *topology_cpus_or_all(topology, &loan->budget.cpus);
	id_set_narrow(&allowed, &lease->request.on_cpus);
	loan->placement = placement_on_cores(topology, &lease->placement, &cores, &allowed);
	loan->placement.borrowed_cpus = (IdSet){};
	loan->changes = true;
}

IdSet plan_loans(const LoanInput *input, Loan *loans, size_t count)
{
	_cleanup_(freep) Bid *bids = calloc(count + 1, sizeof(*bids));
	Deal deal = { input, bids, bids ? count : 0 };
	IdSet watched = {};

	for (size_t i = 0; i < deal.count; i++) {
		bids[i] = bid_of(input, &loans[i]);
		id_set_unite(&deal.borrowed, &bids[i].present);
	}
	for (LoanPass pass = 0; pass < PASS_COUNT; pass++)
		deal_pass(&deal, pass);
	ARRAY_FOREACH(bid, bids, deal.count) {
		write_placement(input, bid);
		if (bid->size < bid->wanted)
			id_set_unite(&watched, &bid->offer.owned);
		id_set_unite(&watched, &bid->loan->cores);
		if (!id_set_is_empty(&bid->offer.lent) || !id_set_is_empty(&bid->loan->cores))
			id_set_unite(&watched, &bid->loan->lease->placement.cores);
	}
	return watched;
}
