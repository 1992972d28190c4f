#include "daemon/plan/deal.h"
#include "daemon/plan/reserved.h"
#include "daemon/plan/weight.h"

void allocation_clear(Allocation *allocation)
{
	free(allocation->changes);
	free(allocation->seats);
	*allocation = (Allocation){};
}

bool allotment_takes_cores(const Allotment *allotment)
{
	const Placement *before = &allotment->lease->placement, *after = &allotment->placement;
	IdSet had = placement_mask(before), has = placement_mask(after);

	return !id_set_contains(&after->cores, &before->cores) || !id_set_contains(&has, &had) ||
	       (after->kind == LEASE_SHARED && before->kind != LEASE_SHARED) ||
	       (after->starved && !before->starved);
}

static void arena_clear(Arena *arena)
{
	free(arena->jobs);
	free(arena->accounts);
}

static Account *account_for(Arena *arena, uid_t uid)
{
	ARRAY_FOREACH(account, arena->accounts, arena->account_count)
		if (account->uid == uid)
			return account;
	arena->accounts[arena->account_count].uid = uid;
	return &arena->accounts[arena->account_count++];
}

static Role role_of(const Arena *arena, const Lease *lease, const Leases *parents)
{
	/* A parent lease is fixed too: its nested leases would lose their cores if it moved. */
	if (!lease_is_movable(lease) || lease_own_kind(lease) == LEASE_FIRM ||
	    leases_find(parents, lease->id))
		return ROLE_FIXED;
	if (lease->placement.kind == LEASE_BACKGROUND)
		return ROLE_BACKGROUND;
	/* Jobs share a pool on purpose. */
	return arena->parent && arena->parent->state == LEASE_POOL &&
			       plan_wants_whole_pool(&lease->request)
		       ? ROLE_FIXED
		       : ROLE_ELASTIC;
}

/*
 * Fairness between users is per node, so `user` combines the account and the node. Background jobs
 * have weight 0, which becomes an equal weight of 1.
 */
static Bid bid_of(const Arena *arena, const Job *job)
{
	const Lease *lease = job->lease;
	int first = MAX(id_set_first(&job->reach), 0);
	Weight weight = lease_weight(lease);
	unsigned most = lease_most_cores(arena->topology, lease);

	return (Bid){
		.user = lease_account(lease) * arena->topology->node_count +
			arena->topology->cores[first].node,
		.weight = MAX(weight.own, 1U),
		.weight_among_users = MAX(weight.among_users, 1U),
		.floor = MIN(lease_floor(lease), most),
		.holds_floor = lease->request.min_cores && lease->placement.kind == LEASE_ELASTIC &&
			       lease->id[0],
		.knee = lease->placement.knee_cores ?: most,
		.most = most,
		.step = lease->placement.spread ? 1 : lease->placement.workers,
		.spare = lease->request.spare,
	};
}

static void add_job(Arena *arena, const Lease *lease, const Leases *parents)
{
	const AllocationInput *input = arena->input;
	const Placement *placement = &lease->placement;
	Job *job = &arena->jobs[arena->job_count++];

	job->lease = lease;
	job->role = role_of(arena, lease, parents);
	job->kind = placement->kind;
	job->starved = placement->starved;
	job->lends = lease_claims(lease) && lease->use.known && !lease->use.steady &&
		     !leases_find(parents, lease->id);
	job->mask = job->had_mask = job->liked = placement_mask_cores(arena->topology, placement);
	if (placement->kind == LEASE_FIRM || placement->kind == LEASE_ELASTIC)
		job->share = job->had = placement->cores;
	if (lease->id[0] || job->role == ROLE_FIXED)
		id_set_unite(&arena->owned, &job->share);
	if (placement->kind == LEASE_ELASTIC && !lease_is_movable(lease))
		id_set_unite(&arena->owned, &job->mask);
	if (job->role == ROLE_FIXED && placement->kind == LEASE_ELASTIC && lease_is_movable(lease))
		job->mask = job->share;
	if (!arena->parent)
		job->limit = lease_core_limit(lease, input->limits);
	job->account = job->limit ? account_for(arena, lease_account(lease)) : NULL;
}

static int arena_build(Arena *arena)
{
	_cleanup_(leases_clear) Leases parents = {};
	const Leases *leases = arena->input->leases;
	IdSet reserved = topology_cores_of(arena->topology, &arena->input->reserved_cpus);
	size_t count = 0;

	LEASES_FOREACH(lease, leases)
		count += lease_is_child_of(lease, arena->parent);
	arena->jobs = calloc(count + 1, sizeof(Job));
	arena->accounts = calloc(count + 1, sizeof(Account));
	if (!arena->jobs || !arena->accounts || leases_list_parents(leases, &parents) < 0)
		return -ENOMEM;
	arena->cores = arena->parent ? arena->parent->placement.cores
				     : topology_cores_of(arena->topology, &arena->topology->cpus);
	id_set_subtract(&arena->cores, &reserved);
	LEASES_FOREACH(lease, leases)
		if (lease->state != LEASE_WAITING && lease_is_child_of(lease, arena->parent))
			add_job(arena, lease, &parents);
	return 0;
}

/* A shared lease becomes firm only with its whole size. */
static void grow_firm(Arena *arena, Job *job, const IdSet *resting)
{
	const Lease *lease = job->lease;
	IdSet offered = lease_cores_in_reach(arena->topology, lease), share = job->share;
	unsigned most = lease_most_cores(arena->topology, lease);
	unsigned wanted = most - MIN(id_set_count(&share), most);
	Account before = job->account ? *job->account : (Account){};

	id_set_intersect(&offered, &arena->cores);
	id_set_subtract(&offered, &arena->owned);
	id_set_subtract(&offered, resting);
	if (job_take(arena, job, &offered, wanted, &share) == wanted || job->kind == LEASE_FIRM) {
		job->kind = LEASE_FIRM;
		job->mask = job->share = share;
		id_set_unite(&arena->owned, &share);
	} else if (job->account) {
		*job->account = before;
	}
}

/* Returns the cores that are left to divide. */
static IdSet hold_fixed(Arena *arena, const IdSet *resting)
{
	IdSet left = arena->cores;

	JOBS_FOREACH(job, arena, ROLE_FIXED) {
		if (job->account)
			id_set_unite(&job->account->cores, &job->share);
	}
	JOBS_FOREACH(job, arena, ROLE_FIXED) {
		const Lease *lease = job->lease;

		if (lease_own_kind(lease) == LEASE_FIRM && lease->state != LEASE_RESERVED &&
		    lease_is_movable(lease) && lease_lacks_cores(lease))
			grow_firm(arena, job, resting);
		id_set_subtract(&left, &job->share);
	}
	return left;
}

/*
 * Removes busy cores from the job's reach. The job keeps at least what the kernel would give it:
 * half of the reach, or more if its weight is above the default.
 */
static void step_aside(Job *job, const IdSet *busy)
{
	const Lease *lease = job->lease;
	unsigned weight =
		MAX(lease->request.weight ? 0 : lease_weight(lease).among_users, WEIGHT_DEFAULT);
	unsigned size = id_set_count(&job->reach), all = weight + WEIGHT_DEFAULT;
	unsigned least = MAX((size * weight + all / 2) / all, lease_floor(lease));
	IdSet taken = job->reach;

	id_set_intersect(&taken, busy);
	id_set_subtract(&job->reach, busy);
	ID_SET_FOREACH(core, &taken)
		if (id_set_count(&job->reach) < least)
			id_set_add(&job->reach, core);
}

/*
 * Finds the cores that each elastic job may use. A job that cannot lower its thread count keeps the
 * busy cores that it has, but does not grow onto other busy cores.
 */
static void find_reaches(Arena *arena, const IdSet *left, const IdSet *resting)
{
	IdSet busy = topology_cores_of(arena->topology, &arena->input->busy_cpus);

	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		bool follows = lease_steps_aside(job->lease) && !arena->parent;
		IdSet barred = *resting;

		if (!follows)
			id_set_unite(&barred, &busy);
		id_set_subtract(&barred, &job->had_mask);
		if (job->kind == LEASE_SHARED)
			id_set_unite(&barred, resting);
		job->reach = lease_cores_in_reach(arena->topology, job->lease);
		id_set_intersect(&job->reach, left);
		id_set_subtract(&job->reach, &barred);
		if (follows)
			step_aside(job, &busy);
		job->bid = bid_of(arena, job);
	}
	ARRAY_FOREACH(job, arena->jobs, arena->job_count)
		if (job->role != ROLE_ELASTIC)
			job->bid = bid_of(arena, job);
}

/* The cores of their shares that the jobs which work steadily need. */
static IdSet steady_cores(const Arena *arena)
{
	IdSet cores = {};

	JOBS_FOREACH(job, arena, ROLE_ELASTIC) {
		unsigned needed = job->lease->use.steady ? lease_cores_in_use(job->lease) : 0;

		ID_SET_FOREACH(core, &job->share)
			if (needed) {
				id_set_add(&cores, core);
				needed--;
			}
	}
	return cores;
}

/*
 * A job without a share runs on its own user's shares. Otherwise a user could gain cores by
 * starting more jobs.
 */
static IdSet cores_to_crowd(const Arena *arena, const Job *job)
{
	IdSet own = {}, cores = job->reach;

	JOBS_FOREACH(other, arena, ROLE_ELASTIC) {
		if (other->bid.user == job->bid.user && !job->bid.outweighed)
			id_set_unite(&own, &other->share);
	}
	id_set_intersect_unless_empty(&cores, &own);
	return cores;
}

/*
 * Only a steady job avoids the cores of steady neighbours. A new job must not, since its runtimes
 * size their pools by its mask, for life. A job whose threads spin without a bound gets a CPU for
 * each thread where possible.
 */
static void widen_mask(const Arena *arena, Job *job, const IdSet *steady)
{
	const Lease *lease = job->lease;
	unsigned size = id_set_count(&job->share), least = MAX(size, job->bid.floor), wanted;
	IdSet quiet = job->reach;

	if (lease->use.steady)
		id_set_subtract(&quiet, steady);
	id_set_unite(&quiet, &job->share);
	if (id_set_is_empty(&quiet))
		quiet = cores_to_crowd(arena, job);
	if (!lease->following.bounded)
		least = MAX(least, lease_cores_for_threads(arena->topology, lease));
	wanted = MAX(bid_round(&job->bid, id_set_count(&quiet)), MIN(least, job->bid.most));
	job->kind = size ? LEASE_ELASTIC : LEASE_SHARED;
	job->mask = job->share;
	job->liked = job->had_mask;
	size += job_take(arena, job, &quiet, wanted - size, &job->mask);
	size += job_take(arena, job, &job->reach, wanted - size, &job->mask);
	/* No core is available, so the job keeps its old mask and shares those cores. */
	if (size == 0)
		job->mask = job->had_mask;
}

static void corner_if_outweighed(const Arena *arena, Job *job, const IdSet *steady)
{
	const Lease *lease = job->lease;
	Corners corners;
	int last = -1;

	if (!job->bid.outweighed || job->kind != LEASE_SHARED || !lease->use.steady ||
	    lease_claims(lease) || !id_set_contains(steady, &job->reach))
		return;
	corners = arena_find_corners(arena, job);
	ID_SET_FOREACH(core, &job->reach)
		if (corner_at(&corners, core) == CORNER_OWNERS_YIELD &&
		    id_set_has(&job->mask, core))
			last = core;
	if (last < 0)
		return;
	job->mask = (IdSet){};
	id_set_add(&job->mask, last);
	job->cornered = true;
}

/* If the mask has lost spare cores, its last cores become spare. Each worker keeps a core. */
static void keep_spare_cores(const Topology *topology, const Job *job, Placement *placement)
{
	IdSet spare = topology_cores_of(topology, &placement->spare_cpus), mask;
	unsigned size = id_set_count(&job->mask);
	unsigned wanted = MIN(job->lease->request.spare, size - MIN(size, placement->workers));

	if (id_set_count(&spare) == wanted)
		return;
	spare = job->mask;
	for (; size > wanted; size--)
		id_set_remove(&spare, id_set_first(&spare));
	mask = placement_mask(placement);
	placement->spare_cpus = topology_cpus_of(topology, &spare, &mask, true);
}

static int add_change(const Arena *arena, const Job *job, Allocation *allocation)
{
	const Placement *now = &job->lease->placement;
	IdSet allowed, reached;
	Placement next;

	if (job->kind == now->kind && job->starved == now->starved &&
	    id_set_equal(&job->mask, &job->had_mask) &&
	    (job->kind == LEASE_SHARED || id_set_equal(&job->share, &now->cores)))
		return 0;
	allowed = job->starved
			  ? *topology_cpus_or_all(arena->topology, &lease_budget(job->lease)->cpus)
			  : lease_cpus_allowed(arena->topology, job->lease);
	next = placement_on_cores(arena->topology, now,
				  job->kind == LEASE_SHARED ? &job->mask : &job->share, &job->mask,
				  &allowed);
	keep_spare_cores(arena->topology, job, &next);
	next.kind = job->kind;
	next.starved = job->starved;
	/* Some cores are outside the job's cpuset. Only a new plan can fix that. */
	reached = placement_mask_cores(arena->topology, &next);
	if (!id_set_equal(&reached, &job->mask))
		return 0;
	return ARRAY_APPEND(allocation->changes, allocation->change_count,
			    (Allotment){ job->lease, next });
}

int allocate(const AllocationInput *input, const Lease *parent, Allocation *allocation)
{
	_cleanup_(arena_clear) Arena arena = { input, input->topology, parent };
	IdSet resting = topology_cores_of(input->topology, &input->resting_cpus), left, steady;
	int r = arena_build(&arena);

	if (r < 0)
		return r;
	left = hold_fixed(&arena, &resting);
	find_reaches(&arena, &left, &resting);
	r = arena_deal(&arena, ROLE_ELASTIC);
	if (r < 0)
		return r;
	steady = steady_cores(&arena);
	JOBS_FOREACH(job, &arena, ROLE_ELASTIC) {
		widen_mask(&arena, job, &steady);
	}
	JOBS_FOREACH(job, &arena, ROLE_ELASTIC) {
		corner_if_outweighed(&arena, job, &steady);
	}
	r = arena_place_background(&arena);
	ARRAY_FOREACH(job, arena.jobs, arena.job_count)
		if (r >= 0)
			r = add_change(&arena, job, allocation);
	return r < 0 ? r : arena_list_seats(&arena, allocation);
}
