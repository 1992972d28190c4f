/* What the hooks of jobs that share cores need to know of each other: see lib/board.h. */
#include "daemon/plan/deal.h"

/* In CPUs: more than a server needs to wait for requests. */
#define BURSTS_USE 0.02

/* A claim runs out in a long operation, and covers no work that a hook does not see. */
static Presence presence_of(const Lease *lease)
{
	const Following *following = &lease->following;
	const Use *use = &lease->use;
	bool claims = following->claims && !following->stopped && !following->fixed_threads;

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
	/* Its own count is lower than it is allowed. */
	if (following->threads && !following->grows)
		return MIN(howmany(following->threads, seat->siblings), cores);
	return cores;
}

static Seat seat_of(const Arena *arena, const Job *job, const IdSet *in_masks)
{
	const Lease *lease = job->lease;
	IdSet reach = job->reach;
	Seat seat = {
		.number = lease_seat(lease),
		.user = job->bid.user,
		.parent = arena->parent ? lease_seat(arena->parent) + 1 : 0,
		.first = id_set_first(&reach),
		.share = id_set_count(&job->share),
		.knee = job->bid.knee,
		.step = job->bid.step,
		.spare = job->bid.spare,
		.weight = job->bid.weight,
		.siblings = placement_siblings(arena->topology, &lease->placement),
		.presence = presence_of(lease),
		.apart = lease->use.steady,
	};

	ID_SET_FOREACH(core, &reach)
		seat.last = core;
	id_set_intersect(&reach, in_masks);
	seat.reach = id_set_count(&reach);
	seat.takes = cores_taken(arena, job, &seat);
	return seat;
}

int arena_list_seats(const Arena *arena, Allocation *allocation)
{
	IdSet once = {}, twice = {}, in_masks = {};

	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		IdSet again = job->mask;

		if (!id_set_overlaps(&job->mask, &job->reach))
			continue;
		id_set_intersect(&again, &once);
		id_set_unite(&twice, &again);
		id_set_unite(&once, &job->mask);
	}
	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		if (id_set_overlaps(&job->mask, &twice))
			id_set_unite(&in_masks, &job->mask);
	}
	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		if (id_set_overlaps(&job->mask, &twice) &&
		    id_set_overlaps(&job->mask, &job->reach) &&
		    ARRAY_APPEND(allocation->seats, allocation->seat_count,
				 seat_of(arena, job, &in_masks)) < 0)
			return -ENOMEM;
	}
	return 0;
}
