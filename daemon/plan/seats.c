/* What the hooks of jobs that share cores need to know of each other: see lib/board.h. */
#include "daemon/plan/deal.h"

/* In CPUs: more than a server needs to wait for requests. */
#define BURSTS_USE 0.02

/* Claims can miss work: they expire during a long operation, and cover only hooked calls. */
static Presence presence_of(const Lease *lease)
{
	const Use *use = &lease->use;
	bool claims = lease_claims(lease);

	if (use->steady && !(claims && use->is_claimed))
		return PRESENCE_STEADY;
	if (use->claims_are_false)
		return PRESENCE_ABSENT;
	return !claims && (use->peak || use->average >= BURSTS_USE) ? PRESENCE_BURSTS
								    : PRESENCE_CLAIMS;
}

static unsigned cores_taken(const Arena *arena, const Job *job, const Seat *seat)
{
	const Lease *lease = job->lease;
	const Following *following = &lease->following;
	unsigned cores = id_set_count(&job->mask);

	if (seat->presence == PRESENCE_STEADY)
		return MIN(MAX(lease_cores_in_use(lease), 1U), cores);
	/* The job uses fewer threads than it is allowed. */
	if (following->threads && !following->grows)
		return MIN(howmany(following->threads, seat->siblings), cores);
	return cores;
}

/* Of an elastic job, `in_masks` are the cores that it divides with its neighbours. */
static Seat seat_of(const Arena *arena, const Job *job, const IdSet *in_masks, unsigned lost)
{
	const Lease *lease = job->lease;
	bool is_elastic = job->role == ROLE_ELASTIC, in_background = job->role == ROLE_BACKGROUND;
	IdSet reach = is_elastic ? job->reach : job->mask;
	unsigned share = id_set_count(&job->share);
	Seat seat = {
		.number = lease_seat(lease),
		.user = job->bid.user,
		.parent = arena->parent ? lease_seat(arena->parent) + 1 : 0,
		.first = id_set_first(&reach),
		.lost = lost,
		.share = lost ? bid_round(&job->bid, share - MIN(lost, share)) : share,
		.knee = job->bid.knee,
		.step = job->bid.step,
		.spare = job->bid.spare,
		.weight = in_background ? 0 : job->bid.weight,
		.weight_among_users = in_background ? 0 : job->bid.weight_among_users,
		.siblings = placement_siblings(arena->topology, &lease->placement),
		.presence = presence_of(lease),
		.apart = lease->use.steady && !in_background && !job->bid.outweighed,
		.firm = job->role == ROLE_FIXED,
		.lends = job->lends || !lease->use.known,
	};

	ID_SET_FOREACH(core, &reach)
		seat.last = core;
	if (is_elastic)
		id_set_intersect(&reach, in_masks);
	seat.reach = id_set_count(&reach);
	seat.takes = cores_taken(arena, job, &seat);
	return seat;
}

/*
 * Whether the job may get a seat. Without the service its hooks are unknown, so assume that it
 * claims: an unused seat does no harm.
 */
static bool may_have_seat(const Job *job)
{
	bool may_claim = lease_claims(job->lease) || !job->lease->use.known;

	if (job->role != ROLE_ELASTIC)
		return may_claim && lease_has_local_job(job->lease);
	/* No seat: the job would get no cores from it, and the others would only spin less. */
	if (job->bid.outweighed && job->kind == LEASE_SHARED && !may_claim)
		return false;
	return !job->cornered && id_set_overlaps(&job->mask, &job->reach);
}

int arena_list_seats(const Arena *arena, Allocation *allocation)
{
	IdSet once = {}, twice = {}, in_masks = {}, in_background = {}, lent = {}, cornered = {};

	ARRAY_FOREACH(job, arena->jobs, arena->job_count) {
		IdSet again;

		if (job->cornered)
			id_set_unite(&cornered, &job->mask);
		if (!may_have_seat(job))
			continue;
		id_set_unite(job->role == ROLE_BACKGROUND ? &in_background : &lent, &job->mask);
		if (job->role != ROLE_ELASTIC)
			continue;
		again = job->mask;
		id_set_intersect(&again, &once);
		id_set_unite(&twice, &again);
		id_set_unite(&once, &job->mask);
	}
	id_set_intersect(&lent, &in_background);
	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		if (id_set_overlaps(&job->mask, &twice) || id_set_overlaps(&job->mask, &lent) ||
		    id_set_overlaps(&job->mask, &cornered))
			id_set_unite(&in_masks, &job->mask);
	}
	ARRAY_FOREACH(job, arena->jobs, arena->job_count) {
		unsigned lost;

		if (!may_have_seat(job))
			continue;
		lost = id_set_overlaps(&job->mask, &cornered) ? arena_cores_lost(arena, job) : 0;
		if ((lost || id_set_overlaps(&job->mask, &lent) ||
		     (job->role == ROLE_ELASTIC && id_set_overlaps(&job->mask, &twice))) &&
		    ARRAY_APPEND(allocation->seats, allocation->seat_count,
				 seat_of(arena, job, &in_masks, lost)) < 0)
			return -ENOMEM;
	}
	return 0;
}
