/* From a request to its instances, and what to try when they do not fit. */
#include "daemon/plan/divide.h"
#include "daemon/plan/explain.h"
#include "daemon/plan/instance.h"
#include "daemon/plan/layout.h"
#include "daemon/plan/speed.h"
#include "lib/text.h"

typedef struct Attempt {
	HostState host;
	EvidenceCache evidence;
	Plan plan;
	bool sharing;
	unsigned instances; /* how many instances to place */
	unsigned cores;     /* of the last instance tried, spare cores included */
	unsigned used;      /* cores of the instances placed so far */
	Choice layout;      /* where the throughput records chose it */
} Attempt;

static void attempt_clear(Attempt *attempt)
{
	host_state_clear(&attempt->host);
	evidence_cache_clear(&attempt->evidence);
	plan_clear(&attempt->plan);
	*attempt = (Attempt){};
}

static int accept_placement(Attempt *attempt, Placement *placement)
{
	instance_finish(&attempt->host, placement);
	attempt->used += id_set_count(&placement->cores);
	return plan_add(&attempt->plan, placement);
}

static bool passes_container_limit(const Attempt *attempt)
{
	unsigned limit = attempt->host.input->container_limit;

	return limit && attempt->cores > limit;
}

static int place_exact(Attempt *attempt, const IdSet *within, unsigned sharers,
		       Placement *placement)
{
	HostState *host = &attempt->host;
	unsigned cores = size_given(host, within, sharers);
	int r;

	attempt->cores = cores + host->input->request.spare;
	if (host->on_reserved || attempt->used + attempt->cores > host->quota_cores)
		return -EBUSY;
	if ((attempt->cores > host->user_cores || passes_container_limit(attempt)) &&
	    attempt->cores <= id_set_count(within))
		return -EDQUOT;
	r = instance_place_firm(host, within, cores, placement);
	if (r < 0 && attempt->sharing)
		r = instance_place_shared(host, within, attempt->cores, placement);
	return r;
}

static int place_flexible(Attempt *attempt, const IdSet *within, unsigned sharers,
			  Placement *placement)
{
	HostState *host = &attempt->host;
	const PlanInput *input = host->input;
	unsigned ranks = input->ranks ?: 1, jobs = attempt->instances;
	bool sized = request_is_sized(&input->request);
	bool greedy = sized || input->ranks || input->spread;
	IdSet usable = *within, own = host->own;
	unsigned most;
	int r = -EBUSY;
	bool at_limit;

	id_set_subtract(&usable, &host->isolated);
	most = MIN(id_set_count(&usable) / sharers,
		   host->quota_cores / MAX(attempt->instances, 1U)) /
	       ranks;
	most = MIN(most, input->container_limit ?: NO_LIMIT);
	if (sized)
		most = MIN(most, size_given(host, within, sharers) + input->request.spare);
	else
		most = size_of_share(host, &usable, sharers * ranks, most);
	if (input->spread == SPREAD_NODES && !sized)
		most = MIN(most, input->guess.workers * size_for_latency(host, most));
	attempt->cores = input->request.min_cores ?: 1;
	if (input->request.min_cores > MIN(id_set_count(within), host->quota_cores))
		return -EBUSY;
	if ((input->user_limit && !input->parent && attempt->cores > input->user_limit) ||
	    passes_container_limit(attempt))
		return -EDQUOT;
	at_limit = host->user_cores < attempt->cores;
	most = MAX(most, attempt->cores);
	placement->best_cores = instance_best_size(host, most, greedy);
	if (!greedy)
		placement->knee_cores = instance_knee(host, placement->best_cores);
	if (input->request.background)
		return instance_place_background(host, within, placement);
	if (at_limit && input->uid == CONTAINERS_ACCOUNT &&
	    !id_set_overlaps(&host->own_elastic, within))
		return -EDQUOT;
	if (!at_limit && !host->on_reserved && attempt->used < host->quota_cores)
		r = instance_place_elastic(
			host, within, plan_holds_cores(input) ? MIN(most, host->user_cores) : most,
			greedy, placement);
	if (r != -EBUSY || input->always_firm)
		return r == -EBUSY && at_limit ? -EDQUOT : r;
	/* Past the limit or the quota, a job crowds its own user's cores. */
	id_set_intersect(&own, within);
	if ((at_limit || attempt->used >= host->quota_cores) && !id_set_is_empty(&own))
		within = &own;
	else if (at_limit)
		most = 1;
	LEASES_FOREACH(lease, input->leases)
		jobs += id_set_overlaps(&lease->placement.cores, within);
	most = MIN(most, id_set_count(within) / MAX(jobs, 1U));
	return instance_place_shared(host, within,
				     MAX(size_for_latency(host, most), attempt->cores), placement);
}

/* `sharers` is how many instances split `within`. */
static int place_one(Attempt *attempt, const IdSet *within, unsigned sharers)
{
	const Request *request = &attempt->host.input->request;
	Placement placement = { .memory = request->memory };
	int r = request_is_exact(request) ? place_exact(attempt, within, sharers, &placement)
					  : place_flexible(attempt, within, sharers, &placement);

	return r < 0 ? r : accept_placement(attempt, &placement);
}

static int place_per_domain(Attempt *attempt)
{
	const HostState *host = &attempt->host;
	Domain domain =
		host->input->request.layout == LAYOUT_PER_NODE ? DOMAIN_NODE : DOMAIN_SOCKET;
	unsigned count = MAX(host->topology->node_count, host->topology->socket_count);
	int r = 0;

	attempt->instances = 0;
	for (unsigned i = 0; i < count; i++) {
		IdSet part = topology_cores_in(host->topology, &host->allowed, domain, i);

		attempt->instances += !id_set_is_empty(&part);
	}
	for (unsigned i = 0; r >= 0 && i < count; i++) {
		IdSet part = topology_cores_in(host->topology, &host->allowed, domain, i);

		if (!id_set_is_empty(&part))
			r = place_one(attempt, &part, 1);
	}
	return r;
}

/* As many instances as the free cores take, or for throughput as many as serve it best. */
static int place_many(Attempt *attempt)
{
	HostState *host = &attempt->host;
	const Request *request = &host->input->request;
	_cleanup_(slots_clear) Slots slots = {};
	int r = layout_find(host, &slots, &attempt->layout);

	attempt->plan.laid_out = slots.count > 0;
	attempt->plan.widened = slots.widened;
	attempt->plan.capped = slots.capped;
	ARRAY_FOREACH(slot, slots.items, slots.count) {
		if (!request_is_exact(request) && !host->input->always_firm)
			slot->kind = LEASE_ELASTIC;
		if (r >= 0)
			r = accept_placement(attempt, slot);
	}
	return r < 0 || attempt->plan.placement_count ? r : place_one(attempt, &host->allowed, 1);
}

static int attempt_run(Attempt *attempt)
{
	const Request *request = &attempt->host.input->request;
	int r = 0;

	attempt->instances = request->instances ?: 1;
	if (request->layout == LAYOUT_PER_NODE || request->layout == LAYOUT_PER_SOCKET)
		return place_per_domain(attempt);
	if (request->layout == LAYOUT_FILL ||
	    (request->goal == GOAL_THROUGHPUT && !request->instances && !request->workers &&
	     !request->background && !attempt->host.input->ranks))
		return place_many(attempt);
	for (unsigned i = 0; r >= 0 && i < attempt->instances; i++)
		r = place_one(attempt, &attempt->host.allowed, attempt->instances);
	return r;
}

static int attempt_start(Attempt *attempt, const PlanInput *input, bool idle, Error *error)
{
	int r = host_state_build(input, idle, &attempt->host, error);

	if (r < 0)
		return r;
	attempt->host.evidence = &attempt->evidence;
	/* Also use SMT if workers outnumber cores, as they would without numapin. */
	if (size_smt_wins(&attempt->host) ||
	    (input->spread == SPREAD_NODES && !request_is_sized(&input->request) &&
	     input->budget.quota <= 0 &&
	     input->guess.workers > id_set_count(&attempt->host.allowed)))
		host_state_set_smt(&attempt->host, true);
	return attempt_run(attempt);
}

/* Places the request again and again, for as long as each job gets as much as the first. */
static void count_jobs(Attempt *attempt, Plan *first)
{
	const Placement *placement = &first->placements[0];
	unsigned size = attempt->used, spare = attempt->host.input->request.spare;
	unsigned cores = id_set_count(&placement->cores), workers;
	Choice together;

	do {
		first->jobs++;
		plan_clear(&attempt->plan);
		attempt->used = 0;
	} while (attempt_run(attempt) >= 0 && attempt->used >= size);

	cores = MAX((cores - MIN(spare, cores)) / placement->workers, 1U);
	workers = first->jobs * first->placement_count * placement->workers;
	together = size_for_throughput(&attempt->host, cores, workers * cores);
	if (first->jobs == 1)
		first->jobs_gflops = first->gflops;
	else if (!together.open_ended && together.dtype == placement->dtype)
		first->jobs_gflops = together.gflops;
	/*
	 * Throughput was measured on an idle host. Later jobs have at least as many neighbours as
	 * the first, so none is faster than the first.
	 */
	if (first->gflops > 0 && request_is_bandwidth_bound(&attempt->host.input->request))
		first->jobs_gflops = MIN(first->jobs_gflops, first->gflops * first->jobs);
}

static int explain_limit(const Attempt *idle, bool never_fits, Error *error)
{
	const PlanInput *input = idle->host.input;
	bool alone = passes_container_limit(idle);
	bool together = !alone && input->uid == CONTAINERS_ACCOUNT;
	unsigned limit = alone ? input->container_limit : input->user_limit;

	error_format(error, "%s may hold %u core%s at most",
		     alone      ? "a container"
		     : together ? "all containers together"
				: "a user",
		     limit, plural(limit));
	error_hint(error, "%s, or have max-%scores raised in numapind.conf",
		   never_fits ? "ask for less"
		   : together ? "stop a container"
			      : "end a job, try --if-full=wait",
		   together ? "total-" : "");
	return never_fits ? -EDQUOT : -EUSERS;
}

/* Returns -EBUSY only where an idle host would take the request. */
static int explain_failure(const PlanInput *input, const Attempt *failed, int code, Error *error)
{
	_cleanup_(attempt_clear) Attempt idle = {};
	int r = attempt_start(&idle, input, true, error);

	if (r == -ENOMEM)
		return r;
	if (r == -EBUSY || r == -ENOSPC)
		return explain_never(&idle.host, r, idle.instances, idle.cores, error);
	if (code == -EDQUOT || r == -EDQUOT)
		return explain_limit(&idle, r == -EDQUOT, error);
	return explain_no_room(&failed->host, code, failed->instances, failed->cores, error);
}

static int place_as_given(const PlanInput *input, bool from_profile, Plan *ret_plan, Error *error)
{
	_cleanup_(attempt_clear) Attempt attempt = {};
	int r = attempt_start(&attempt, input, false, error);

	if (r == -EBUSY || r == -ENOSPC || r == -EDQUOT)
		r = explain_failure(input, &attempt, r, error);
	if (r == -EBUSY && input->share_if_full && request_is_exact(&input->request)) {
		attempt_clear(&attempt);
		attempt.sharing = true;
		r = attempt_start(&attempt, input, false, error);
		r = r == -ENOSPC ? -EBUSY : r;
	}
	if (r >= 0)
		r = plan_divide(input, &attempt.plan);
	if (r < 0)
		return r;

	ARRAY_FOREACH(placement, attempt.plan.placements, attempt.plan.placement_count)
		instance_set_threads(&attempt.host, placement, &attempt.plan);
	speed_expect(&attempt.host, &attempt.layout, &attempt.plan);
	if (from_profile) {
		attempt.plan.basis = BASIS_PROFILE;
		attempt.plan.measured_at = input->profile->measured_at;
	}
	explain_plan(&attempt.host, &attempt.plan);
	*ret_plan = attempt.plan;
	attempt.plan = (Plan){};
	if (input->count_jobs)
		count_jobs(&attempt, ret_plan);
	return 0;
}

/* If automatic spreading or guessed weights make the plan fail, tries again without them. */
static int place(const PlanInput *given, bool from_profile, Plan *ret_plan, Error *error)
{
	const Request *request = &given->request;
	bool spreads = request->distribute <= DISTRIBUTION_AUTO && request_spreads(request);
	PlanInput input = *given;

	if (request->workers <= 1 || request->instances <= 1 || !(spreads || given->guess.bytes))
		return place_as_given(given, from_profile, ret_plan, error);
	input.share_if_full = false;
	if (place_as_given(&input, from_profile, ret_plan, NULL) >= 0)
		return 0;
	input = *given;
	input.guess.bytes = 0;
	if (spreads)
		input.request.distribute = DISTRIBUTION_PACK;
	return place_as_given(&input, from_profile, ret_plan, error);
}

/* A profile, where there is one, fills in only what the request leaves open. */
static int place_with_profile(const PlanInput *given, Plan *ret_plan, Error *error)
{
	const ProfileShape *profile = given->profile;
	PlanInput input = *given, tuned;
	Request *request = &tuned.request;
	int r;

	if (!profile)
		return place(given, false, ret_plan, error);
	if (profile->dtype & given->request.dtype)
		input.request.dtype = profile->dtype;
	if (profile->mem_policy && given->request.mem_policy <= MEM_POLICY_AUTO)
		input.request.mem_policy = profile->mem_policy;
	if (request_is_sized(&given->request) || given->request.background ||
	    given->request.min_cores > profile->cores ||
	    (given->request.workers && given->request.workers != profile->workers))
		return place(&input, false, ret_plan, error);
	tuned = input;
	/* The tuned size is an upper bound. Where it is to be held, only free cores will do. */
	tuned.keep_others = plan_holds_cores(given);
	request->elastic |= !tuned.keep_others;
	tuned.share_if_full = false;
	tuned.inherited_threads = 0;
	request->cores = profile->cores;
	request->threads = profile->threads;
	request->smt |= profile->smt;
	request->workers = profile->workers;
	request->spare = request->spare ?: profile->spare;
	if (!request->instances && !request->layout)
		request->instances = profile->instances ?: 1;
	if (place(&tuned, true, ret_plan, NULL) >= 0)
		return 0;
	input.profile = NULL;
	r = place(&input, false, ret_plan, error);
	if (r >= 0)
		plan_note(ret_plan,
			  "the %u cores of profile %s are not free, so the job takes what is",
			  profile->cores * MAX(profile->instances, 1U), profile->name);
	return r;
}

/*
 * Naming cores must not put a job on another user's firm lease. Replaces `plan` with a plan on
 * other cores, or fails if the request is exact.
 */
static int place_away_from(const Lease *lease, const PlanInput *input, Plan *plan, Error *error)
{
	PlanInput wider = *input;
	int r;

	wider.request.on_cpus = wider.request.on_nodes = (IdSet){};
	wider.request.near[0] = '\0';
	wider.request.layout = LAYOUT_UNSET;
	wider.request.instances = plan->placement_count;
	plan_clear(plan);
	if (request_is_exact(&input->request)) {
		error_format(error, "no room to share: the cores are another user's (lease %s)",
			     lease->id);
		error_hint(error, "ask for other cores, or try --if-full=wait");
		return -EBUSY;
	}
	r = place_with_profile(&wider, plan, error);
	if (r >= 0)
		plan_note(plan,
			  "the cores asked for are another user's (lease %s), so the job runs on "
			  "others",
			  lease->id);
	return r;
}

int plan_place_stated(const PlanInput *input, Plan *ret_plan, Error *error)
{
	const Lease *lease;
	int r;

	if (input->request.background && input->always_firm)
		return error_set(error, -EINVAL,
				 "a background job owns no core, so none can be held for it");
	if (input->request.background && request_check(&input->request, error) < 0)
		return -EINVAL;
	r = place_with_profile(input, ret_plan, error);
	if (r >= 0 && (lease = plan_intrudes_on(input, ret_plan)))
		r = place_away_from(lease, input, ret_plan, error);
	if (r < 0)
		return r;
	ret_plan->request = input->request;
	ret_plan->parent = input->parent;
	return 0;
}
