/*
 * A background or outweighed job may get no core, and be unable to wait for one. Confining it to
 * one core is harmless if the kernel prefers the other jobs there, or if they can run with one
 * thread fewer. Otherwise it would delay one thread of a team, and so the whole team. In that case
 * it keeps all its cores, as under nice(1).
 */
#include "daemon/plan/deal.h"

/* Assume SCHED_IDLE for a background job, which sets that policy only after its launch. */
static bool gives_way(const Job *job, unsigned threads, const Job *owner)
{
	Priority priority = job->lease->priority;

	priority.idle |= job->role == ROLE_BACKGROUND && !job->lease->container[0];
	return priority_gives_way(&priority, threads, &owner->lease->priority);
}

static bool can_spare_a_core(const Job *owner)
{
	const Placement *placement = &owner->lease->placement;

	return lease_follows(owner->lease) && lease_claims(owner->lease) &&
	       (placement->workers == 1 || placement->spread) && id_set_count(&owner->mask) > 1 &&
	       !(owner->kind == LEASE_FIRM && placement->threads_asked);
}

static Corner corner_beside(const Job *job, const Job *owner)
{
	if (owner == job || owner->role == ROLE_BACKGROUND || !lease_cores_in_use(owner->lease) ||
	    (owner->bid.outweighed && id_set_is_empty(&owner->share)))
		return CORNER_HARMLESS;
	/*
	 * Also require one group, and count all the busy threads. Their weights add up on one CPU,
	 * and a group's weight is divided among its CPUs.
	 */
	if (gives_way(job, 1, owner))
		return priority_share_group(&job->lease->priority, &owner->lease->priority) &&
				       gives_way(job, job->lease->use.busy_threads, owner)
			       ? CORNER_HARMLESS
			       : CORNER_NONE;
	return job->lease->use.steady && can_spare_a_core(owner) ? CORNER_OWNERS_YIELD
								 : CORNER_NONE;
}

Corners arena_find_corners(const Arena *arena, const Job *job)
{
	Corners corners = {};

	ARRAY_FOREACH(owner, arena->jobs, arena->job_count) {
		Corner corner = corner_beside(job, owner);

		if (corner != CORNER_HARMLESS)
			id_set_unite(corner == CORNER_OWNERS_YIELD ? &corners.spared
								   : &corners.unfit,
				     &owner->mask);
	}
	return corners;
}

unsigned arena_cores_lost(const Arena *arena, const Job *job)
{
	IdSet lost = {};

	ARRAY_FOREACH(other, arena->jobs, arena->job_count)
		if (other->cornered && corner_beside(other, job) == CORNER_OWNERS_YIELD)
			id_set_unite(&lost, &other->mask);
	id_set_intersect(&lost, &job->mask);
	return MIN(id_set_count(&lost), id_set_count(&job->mask) / 2);
}
