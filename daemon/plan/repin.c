#include "daemon/plan/repin.h"

#include "daemon/plan/bounds.h"
#include "daemon/plan/reserved.h"
#include "lib/text.h"

static bool is_elastic(const PlanInput *given, const RunningJob *job)
{
	return request_is_elastic(&given->request) ||
	       (given->request.weight && !job->lease && !request_is_sized(&given->request)) ||
	       (job->lease && job->lease->placement.kind != LEASE_FIRM);
}

/* The nodes that the job's memory is on, so that the least has to move. */
static IdSet home_nodes(const Topology *topology, const RunningJob *job)
{
	IdSet nodes = {}, cpu = {}, core;
	int fullest = -1;

	if (job->lease)
		return job->lease->placement.mems;
	ARRAY_FOREACH(node, topology->nodes, job->resident ? topology->node_count : 0)
		if (job->resident[node->id] > (fullest < 0 ? 0 : job->resident[fullest]))
			fullest = node->id;
	id_set_add(&nodes, fullest);
	id_set_add(&cpu, job->last_cpu);
	core = topology_cores_of(topology, &cpu);
	return fullest < 0 ? topology_nodes_of(topology, &core) : nodes;
}

static PlanInput input_for(const PlanInput *given, const RunningJob *job)
{
	const Lease *lease = job->lease;
	PlanInput input = *given;
	Request *request = &input.request;

	input.is_running = true;
	input.always_firm = input.profile && !is_elastic(given, job);
	request->instances = 1;
	request->mem_policy = lease ? lease->placement.mem_policy : MEM_POLICY_LOCAL;
	if (id_set_is_empty(&input.preferred_nodes))
		input.preferred_nodes = home_nodes(input.topology, job);
	if (lease) {
		request->memory = request->memory ?: lease->placement.memory;
		request->dtype = lease->placement.dtype;
		if (id_set_is_empty(&request->mem_nodes))
			request->mem_nodes = lease->request.mem_nodes;
		request->lend |= lease->request.lend;
		request->weight = request->weight ?: lease->request.weight;
		request->background = lease->placement.kind == LEASE_BACKGROUND;
		if (!request_is_sized(request)) {
			request->min_cores = request->min_cores ?: lease->request.min_cores;
			request->smt |= lease->placement.smt;
		}
		input.parent = leases_find(input.leases, lease->parent);
		input.replaced = lease;
	} else {
		input.current_cpu = job->last_cpu;
		id_set_subtract(&input.busy_cpus, &job->busy_cpus);
		id_set_remove(&input.busy_cpus, job->last_cpu);
	}
	if (!request->memory)
		input.node_free = NULL;
	return input;
}

static int plan_in_or_out_of_parent(PlanInput *input, Plan *plan, Error *error)
{
	int r = plan_place(input, plan, error);

	if (r != -ERANGE || !input->parent)
		return r;
	input->parent = NULL;
	return plan_place(input, plan, error);
}

static int plan_firm_on_what_there_is(PlanInput *input, Plan *plan, Error *error)
{
	int r;

	input->request.elastic = input->always_firm = true;
	r = plan_place(input, plan, error);
	plan->request.elastic = false;
	return r;
}

static int plan_for_busy_threads(PlanInput *input, const RunningJob *job, Plan *plan, Error *error)
{
	bool keeps_width = !job->busy_threads || job->follows || is_elastic(input, job);
	Request *request = &input->request;
	int r;

	if (!job->counted)
		return -EAGAIN;
	request->elastic = is_elastic(input, job);
	/* A job that follows, or works in bursts, has fewer busy threads now than it can use. */
	if (!keeps_width) {
		request->threads =
			MIN(howmany(job->busy_threads, request_workers(request)), ID_SET_SIZE);
		input->size_reason = "for the threads that are busy";
	} else {
		IdSet cores = topology_cores_of(input->topology, &job->cpus);

		request->cores = job->lease ? lease_best_cores(job->lease) : id_set_count(&cores);
		request->cores = roundup(MAX(request->cores, 1U), request_workers(request));
		input->size_reason =
			job->busy_threads
				? "as before, where there is room"
				: "as before, where there is room, since no thread is busy";
	}
	/* A job without a lease may have any mask, so treat its size as an upper bound. */
	if (keeps_width && !job->lease && !request->elastic)
		return plan_firm_on_what_there_is(input, plan, error);
	r = plan_in_or_out_of_parent(input, plan, error);
	if (r >= 0 && request->elastic && job->lease)
		plan->placements[0].best_cores =
			MAX(plan->placements[0].best_cores, job->lease->placement.best_cores);
	if (request->elastic || !(r == -ERANGE || (r == -EBUSY && keeps_width)))
		return r;
	return plan_firm_on_what_there_is(input, plan, error);
}

static int check_crowding(const PlanInput *given, const RunningJob *job, unsigned cpus,
			  Error *error)
{
	unsigned had = MIN(id_set_count(&job->cpus), budget_cpu_limit(&given->budget));

	if (job->force || is_elastic(given, job) || cpus >= had || cpus >= job->thread_count)
		return 0;
	if (!job->counted)
		return -EAGAIN;
	if (job->busy_threads <= cpus || job->follows)
		return 0;
	error_format(error,
		     "the job has %u busy threads and would get %u CPU%s: threads that spin while "
		     "they wait for each other can run 25 times slower there",
		     job->busy_threads, cpus, plural(cpus));
	error_hint(error, "give it more cores, start it again with fewer threads, or use --force");
	return -ETXTBSY;
}

static int check_room(const PlanInput *given, const RunningJob *job, const IdSet *mems,
		      Error *error)
{
	const Topology *topology = given->topology;
	double needed = 0, room = 0;

	for (unsigned i = 0; job->resident && given->node_free && i < topology->node_count; i++)
		if (id_set_has(mems, topology->nodes[i].id))
			room += (double)given->node_free[i];
		else
			needed += (double)job->resident[topology->nodes[i].id];
	if (needed <= room)
		return 0;
	error_format(error,
		     "no room for the job's pages: %s would move, and node %.200s has %s free",
		     SIZE_TEXT((uint64_t)MIN(needed, 0x1p63)), ID_SET_TEXT(mems),
		     SIZE_TEXT((uint64_t)room));
	error_hint(error, "say with --memory how much it needs, or use --no-migrate");
	return -EBUSY;
}

/* An elastic job that got less than it asked for may grow to that. */
static unsigned cores_asked(const Request *request, const Placement *placement)
{
	if (!request_is_elastic(request))
		return 0;
	return request->cores ?: placement->smt ? 0 : request->threads * placement->workers;
}

static int plan_new_weight(const PlanInput *given, const Lease *lease, Plan *plan, Error *error)
{
	plan->request = lease->request;
	plan->request.weight = given->request.weight;
	plan->basis = lease->basis;
	plan->parent = leases_find(given->leases, lease->parent);
	snprintf(plan->reason, sizeof(plan->reason), "as before, with weight %u",
		 plan->request.weight);
	if (lease->placement.kind == LEASE_FIRM)
		plan_note(plan, FIRM_WEIGHT_NOTE);
	return request_check(&plan->request, error) ?: plan_add(plan, &lease->placement);
}

int plan_repin(const PlanInput *given, const RunningJob *job, Plan *plan, Error *error)
{
	PlanInput input = input_for(given, job);
	const Lease *lease = job->lease;
	Placement *placement;
	int r;

	if (lease && !job->reservation && job->changes_only_weight)
		return plan_new_weight(given, lease, plan, error);
	/* numapin sets a job's scheduling class only at launch. */
	if (given->request.background && !(lease && input.request.background))
		return error_set(error, -EINVAL, "only numapin run puts a job in the background");
	if (input.request.background && job->reservation)
		return error_set(error, -EINVAL,
				 "the job runs in the background, and can own no core");
	if (job->reservation)
		r = plan_as_reserved(&input, job->reservation, plan, error);
	else if (request_is_sized(&input.request) || input.profile)
		r = plan_in_or_out_of_parent(&input, plan, error);
	else
		r = plan_for_busy_threads(&input, job, plan, error);
	/* A re-pin neither waits nor shares. */
	if (r == -EBUSY || r == -EUSERS)
		error_hint(error, "ask for less, or let --elastic take what there is");
	if (r < 0)
		return r;
	placement = &plan->placements[0];
	if (lease && lease->placement.spread && placement->kind != LEASE_FIRM &&
	    !given->request.workers) {
		placement->spread = lease->placement.spread;
		placement->for_gpus = lease->placement.for_gpus;
		placement->workers = lease->placement.workers;
	}
	if (job->reservation)
		placement->mem_policy = input.request.mem_policy;
	if (!given->request.threads) {
		placement->max_threads = lease ? lease->placement.max_threads : 0;
		placement->threads_asked = false;
	}
	/* The job's thread pools were sized when it was launched, unless they follow. */
	if (lease && lease_follows(lease))
		placement->threads = placement_page(given->topology, placement).threads;
	else if (lease && !lease->adopted && !given->request.threads &&
		 placement->workers == lease->placement.workers)
		placement->threads = lease->placement.threads;
	placement->best_cores = MAX(placement->best_cores, cores_asked(&plan->request, placement));
	r = check_crowding(given, job, id_set_count(&placement->cpus), error);
	return r < 0 ? r : check_room(given, job, &placement->mems, error);
}
