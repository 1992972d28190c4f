/* Background jobs: they own nothing. This is step 4 of allocation.h. */
#include "daemon/plan/deal.h"
#include "daemon/plan/rank.h"

/* Adds the cores that the job needs to `kept`: first those with busy threads, then its share. */
static void keep_cores_in_use(const Arena *arena, const Job *job, IdSet *kept)
{
	IdSet busy = topology_cores_of(arena->topology, &job->lease->use.busy_cpus);
	unsigned count = lease_cores_in_use(job->lease);

	if (count >= id_set_count(&job->mask) || !lease_has_local_job(job->lease) ||
	    (job->role == ROLE_FIXED && leases_find_child(arena->input->leases, job->lease))) {
		id_set_unite(kept, &job->mask);
		return;
	}
	for (int rank = 0; rank < 4 && count; rank++)
		ID_SET_FOREACH(core, &job->mask)
			if (count &&
			    rank == 2 * !id_set_has(&busy, core) + !id_set_has(&job->share, core)) {
				id_set_add(kept, core);
				count--;
			}
}

/* The cores of the firm leases that would not lend to the job even while they are idle. */
static IdSet cores_barred_to(const Arena *arena, const Job *job)
{
	IdSet barred = {};

	JOBS_FOREACH(owner, arena, ROLE_FIXED) {
		if (owner->kind == LEASE_FIRM && !owner->lease->request.lend &&
		    !lease_is_own(owner->lease, lease_account(job->lease)))
			id_set_unite(&barred, &owner->share);
	}
	return barred;
}

/*
 * Deals `idle` cores to the background jobs that have none yet, and removes them from `idle`.
 * `claimed` cores go only to jobs that can wait while the owner works.
 */
static int deal_idle_cores(Arena *arena, IdSet *idle, const IdSet *claimed, bool at_home)
{
	int r;

	JOBS_FOREACH(job, arena, ROLE_BACKGROUND) {
		const Lease *lease = job->lease;
		IdSet barred = cores_barred_to(arena, job);

		job->reach = id_set_is_empty(&job->mask)
				     ? lease_cores_allowed(arena->topology, lease)
				     : (IdSet){};
		id_set_intersect(&job->reach, idle);
		id_set_subtract(&job->reach, &barred);
		if (!lease_claims(lease))
			id_set_subtract(&job->reach, claimed);
		if (at_home)
			job->reach = topology_cores_on(arena->topology, &job->reach,
						       &lease->placement.mems);
		job->had = job->starved ? (IdSet){} : job->had_mask;
		id_set_intersect(&job->had, &job->reach);
		if (lease->use.known && !lease->use.peak && !lease->use.found_busy &&
		    !lease->following.working)
			job->bid.knee = 0;
	}
	r = arena_deal(arena, ROLE_BACKGROUND);
	JOBS_FOREACH(job, arena, ROLE_BACKGROUND) {
		id_set_unite(&job->mask, &job->share);
		id_set_subtract(idle, &job->share);
		job->share = (IdSet){};
	}
	return r;
}

/*
 * Chooses a fallback core for a starved job. If possible, the core is outside other users' firm
 * leases and within the user's limit.
 */
static void fall_back(const Arena *arena, Job *job)
{
	const Topology *topology = arena->topology;
	IdSet allowed = topology_cores_of(
		topology, topology_cpus_or_all(topology, &lease_budget(job->lease)->cpus));
	IdSet barred = cores_barred_to(arena, job),
	      asked = lease_cores_allowed(topology, job->lease);
	IdSet at_home = topology_cores_on(topology, &asked, &job->lease->placement.mems);
	IdSet firm = {}, own = job->account ? job->account->cores : (IdSet){};
	bool at_limit = job->account && id_set_count(&own) >= job->limit;
	bool waits = lease_claims(job->lease) && job->lease->use.known;
	Corners corners = waits ? (Corners){} : arena_find_corners(arena, job);
	uint64_t best[7] = { UINT64_MAX };
	int winner = -1;

	ARRAY_FOREACH(other, arena->jobs, arena->job_count) {
		if (other->kind == LEASE_FIRM)
			id_set_unite(&firm, &other->share);
		if (lease_account(other->lease) == lease_account(job->lease))
			id_set_unite(&own, &other->share);
	}
	id_set_intersect_unless_empty(&allowed, &arena->cores);
	/* Ties go to the last core, since a lightly loaded job uses its first cores. */
	ID_SET_FOREACH(core, &allowed)
		if (IMPROVES(best, id_set_has(&barred, core), at_limit && !id_set_has(&own, core),
			     !id_set_has(&at_home, core), corner_at(&corners, core),
			     2 * !id_set_has(&own, core) + id_set_has(&firm, core),
			     !(job->starved && id_set_has(&job->had_mask, core)),
			     ID_SET_SIZE - core))
			winner = core;
	id_set_add(&job->mask, winner);
	if (job->account)
		id_set_add(&job->account->cores, winner);
	job->cornered = corner_at(&corners, winner) == CORNER_OWNERS_YIELD;
	id_set_intersect(&at_home, &allowed);
	id_set_subtract(&at_home, &barred);
	if (corner_at(&corners, winner) == CORNER_NONE)
		(void)job_take(arena, job, &at_home, job->bid.most - 1, &job->mask);
}

int arena_place_background(Arena *arena)
{
	IdSet idle = arena->cores, kept = {}, claimed = {};
	bool any = false;
	int r;

	JOBS_FOREACH(job, arena, ROLE_BACKGROUND) {
		any = true;
		job->mask = (IdSet){};
	}
	if (!any)
		return 0;
	ARRAY_FOREACH(job, arena->jobs, arena->job_count)
		if (job->role != ROLE_BACKGROUND)
			keep_cores_in_use(arena, job, job->lends ? &claimed : &kept);
	id_set_subtract(&idle, &kept);
	/* A job leaves its nodes only where they have nothing for it. */
	r = deal_idle_cores(arena, &idle, &claimed, true);
	if (r >= 0)
		r = deal_idle_cores(arena, &idle, &claimed, false);
	JOBS_FOREACH(job, arena, ROLE_BACKGROUND) {
		bool starved = id_set_is_empty(&job->mask);

		if (starved)
			fall_back(arena, job);
		if (job->account)
			id_set_unite(&job->account->cores, &job->mask);
		job->starved = starved;
	}
	return r;
}
