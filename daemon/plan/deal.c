#include "daemon/plan/deal.h"

#include "daemon/plan/rank.h"

typedef struct Deal {
	Arena *arena;
	Job **jobs;
	Bid *bids;
	unsigned *rivals; /* demand for each core; jobs with a small reach count for more */
	IdSet taken;
} Deal;

static bool is_within_limit(const Job *job, int core)
{
	return !job->account || id_set_has(&job->account->cores, core) ||
	       id_set_count(&job->account->cores) < job->limit;
}

static void add_core(Job *job, int core, IdSet *cores)
{
	id_set_add(cores, core);
	if (job->account)
		id_set_add(&job->account->cores, core);
}

static int best_core(const Arena *arena, const Job *job, const IdSet *offered, const IdSet *cores)
{
	const Core *all = arena->topology->cores;
	uint64_t best[6] = { UINT64_MAX };
	IdSet nodes = {}, l3s = {};
	int winner = -1;

	ID_SET_FOREACH(core, cores) {
		id_set_add(&nodes, (int)all[core].node);
		id_set_add(&l3s, (int)all[core].l3);
	}
	ID_SET_FOREACH(core, offered)
		if (is_within_limit(job, core) &&
		    IMPROVES(best, !id_set_has(&job->had, core), !id_set_has(&job->liked, core),
			     all[core].kind, !id_set_has(&nodes, (int)all[core].node),
			     !id_set_has(&l3s, (int)all[core].l3), id_set_has(&arena->owned, core)))
			winner = core;
	return winner;
}

unsigned job_take(const Arena *arena, Job *job, const IdSet *offered, unsigned count, IdSet *cores)
{
	IdSet left = *offered, sure;
	unsigned done = 0;

	id_set_subtract(&left, cores);
	/* The usual case needs no ranking: the job takes all, or keeps what it has. */
	sure = left;
	if (id_set_count(&sure) > count)
		id_set_intersect(&sure, &job->liked);
	if (!job->account && id_set_count(&sure) <= count) {
		done = id_set_count(&sure);
		id_set_unite(cores, &sure);
		id_set_subtract(&left, &sure);
	}
	for (int core; done < count && (core = best_core(arena, job, &left, cores)) >= 0; done++) {
		add_core(job, core, cores);
		id_set_remove(&left, core);
	}
	return done;
}

/* Cores that few jobs can reach go first, so that the others are left for those who need them. */
static bool take_least_wanted(const Bid *bid, unsigned count, void *userdata)
{
	Deal *deal = userdata;
	Job *job = deal->jobs[bid - deal->bids];
	IdSet left = job->reach, share = job->share;
	Account before = job->account ? *job->account : (Account){};

	id_set_subtract(&left, &deal->taken);
	for (; count > 0; count--) {
		uint64_t best[2] = { UINT64_MAX };
		int winner = -1;

		ID_SET_FOREACH(core, &left)
			if (is_within_limit(job, core) &&
			    IMPROVES(best, job->account && !id_set_has(&before.cores, core),
				     deal->rivals[core]))
				winner = core;
		if (winner < 0) {
			if (job->account)
				*job->account = before;
			return false;
		}
		add_core(job, winner, &share);
		id_set_remove(&left, winner);
	}
	job->share = share;
	id_set_unite(&deal->taken, &share);
	return true;
}

/* First each job keeps what it has, and then it takes the rest. Returns whether all have enough. */
static bool choose_cores(Deal *deal, size_t count)
{
	bool enough = true;

	deal->taken = (IdSet){};
	for (int keeping = 1; keeping >= 0; keeping--)
		for (size_t i = 0; i < count; i++) {
			Job *job = deal->jobs[i];
			IdSet offered = job->reach;
			unsigned wanted = job->bid.cores;

			if (keeping) {
				job->share = (IdSet){};
				id_set_intersect(&offered, &job->had);
			}
			if (wanted == 0)
				continue;
			wanted -= id_set_count(&job->share);
			id_set_subtract(&offered, &deal->taken);
			wanted -= job_take(deal->arena, job, &offered, wanted, &job->share);
			id_set_unite(&deal->taken, &job->share);
			enough &= keeping || wanted == 0;
		}
	return enough;
}

/* The counts come from trying real cores, so that they suit reaches that overlap in any way. */
static void count_cores(Deal *deal, size_t count, const Account *accounts)
{
	Arena *arena = deal->arena;

	/*
	 * A granted floor is held from then on. Repeat with it held, so that the next run of the
	 * allocator gets the same result.
	 */
	for (bool again = true; again;) {
		deal->taken = (IdSet){};
		memcpy(arena->accounts, accounts, arena->account_count * sizeof(*accounts));
		for (size_t i = 0; i < count; i++)
			deal->jobs[i]->share = (IdSet){};
		fill(deal->bids, count, take_least_wanted, deal);
		again = false;
		for (size_t i = 0; i < count; i++) {
			Bid *bid = &deal->bids[i];

			if (bid->cores && deal->jobs[i]->lease->request.min_cores &&
			    !bid->holds_floor)
				again = bid->holds_floor = true;
		}
	}
	for (size_t i = 0; i < count; i++) {
		deal->jobs[i]->bid.cores = bid_round(&deal->bids[i], deal->bids[i].cores);
		deal->jobs[i]->bid.outweighed = deal->bids[i].outweighed;
	}
}

static bool is_scattered(const Topology *topology, const Job *job)
{
	unsigned groups = 0, largest = topology_most_cores_in(topology, &job->reach, DOMAIN_L3);

	for (IdSet left = job->had; !id_set_is_empty(&left); groups++)
		topology_take_domain(topology, &left, DOMAIN_L3);
	return largest && groups > howmany(id_set_count(&job->had), largest);
}

/* If shares change anyway, choose anew any share that spans more L3 groups than it needs. */
static void gather_scattered(const Deal *deal, size_t count)
{
	bool any_changes = false;

	ARRAY_FOREACH(job, deal->jobs, count)
		any_changes |= (*job)->bid.cores != id_set_count(&(*job)->had);
	ARRAY_FOREACH(job, deal->jobs, any_changes ? count : 0)
		if ((*job)->lease->id[0] && is_scattered(deal->arena->topology, *job))
			(*job)->had = (*job)->liked = (IdSet){};
}

int arena_deal(Arena *arena, Role role)
{
	_cleanup_(freep) Job **jobs = calloc(arena->job_count + 1, sizeof(Job *));
	_cleanup_(freep) Bid *bids = calloc(arena->job_count + 1, sizeof(Bid));
	_cleanup_(freep) Account *accounts = calloc(arena->account_count + 1, sizeof(Account));
	_cleanup_(freep) unsigned *rivals = calloc(arena->topology->core_count, sizeof(unsigned));
	Deal deal = { arena, jobs, bids, rivals };
	size_t count = 0;

	if (!jobs || !bids || !accounts || !rivals)
		return -ENOMEM;
	memcpy(accounts, arena->accounts, arena->account_count * sizeof(*accounts));
	JOBS_FOREACH(job, arena, role) {
		unsigned scarcity = ID_SET_SIZE / MAX(id_set_count(&job->reach), 1U);

		bids[count] = job->bid;
		jobs[count++] = job;
		ID_SET_FOREACH(core, &job->reach)
			rivals[core] += scarcity;
	}
	count_cores(&deal, count, accounts);
	memcpy(arena->accounts, accounts, arena->account_count * sizeof(*accounts));
	gather_scattered(&deal, count);
	if (choose_cores(&deal, count))
		return 0;
	/* One job kept cores that another needs. Start again from count_cores()'s trial shares. */
	count_cores(&deal, count, accounts);
	memcpy(arena->accounts, accounts, arena->account_count * sizeof(*accounts));
	for (size_t i = 0; i < count; i++)
		jobs[i]->had = jobs[i]->share;
	(void)choose_cores(&deal, count);
	return 0;
}
