/* Plans by the workers, threads and GPUs guessed from the command. A guess never fails a launch. */
#include "daemon/plan/gpus.h"
#include "daemon/plan/plan.h"
#include "lib/text.h"

/* The user has said how many cores, processes or copies, or somebody else lays them out. */
static bool is_laid_out(const PlanInput *input)
{
	const Request *request = &input->request;

	return request_is_exact(request) || request->threads || request->workers ||
	       request->instances > 1 || request->layout || request->goal == GOAL_THROUGHPUT ||
	       request->background || input->always_firm || input->profile || input->ranks > 1;
}

static bool try_plan(const PlanInput *input, Plan *plan)
{
	Plan tried = {};

	if (request_check(&input->request, NULL) < 0 || plan_place_stated(input, &tried, NULL) < 0)
		return false;
	plan_clear(plan);
	*plan = tried;
	return true;
}

static bool place_beside_gpus(const PlanInput *given, const JobGpus *gpus, Plan *plan)
{
	PlanInput input = *given;

	input.spread = SPREAD_SELF;
	input.for_gpus = true;
	/* Ranks that may turn out to use no GPU need the whole host. */
	if (id_set_is_empty(&input.request.on_nodes) && id_set_is_empty(&input.request.on_cpus) &&
	    (gpus->use == GPU_USE_YES || given->guess.workers <= 1))
		input.request.on_nodes = gpus->nodes;
	if (try_plan(&input, plan) && plan->placements[0].kind != LEASE_SHARED)
		return true;
	input.request.on_nodes = given->request.on_nodes;
	return try_plan(&input, plan);
}

/* If a server's ranks would not get a node each, plans them as workers with a CPU list each. */
static void give_ranks_lists(const PlanInput *given, Plan *plan)
{
	IdSet cores = placement_mask_cores(given->topology, &plan->placements[0]);
	IdSet nodes = topology_nodes_of(given->topology, &cores);
	PlanInput input = *given;

	input.request.workers = given->guess.ranks;
	if (id_set_count(&nodes) < given->guess.ranks &&
	    given->topology->node_count >= given->guess.ranks && !given->request.workers &&
	    !request_is_elastic(&input.request))
		(void)try_plan(&input, plan);
}

static bool place_by_counts(const PlanInput *given, Plan *plan)
{
	const Guess *guess = &given->guess;
	PlanInput input = *given;

	if (guess->threads && !request_is_sized(&given->request)) {
		input.request.threads = guess->threads;
		input.request.elastic = true;
		input.size_reason = "for the threads that the command asks for";
		return try_plan(&input, plan);
	}
	if (guess->workers <= 1)
		return false;
	/* Such ranks work in step, so none is idle while another works. */
	input.request.workers = guess->workers;
	if (guess->wants_count && try_plan(&input, plan))
		return true;
	input.request.workers = 0;
	input.spread = guess->ranks ? SPREAD_SELF : SPREAD_NODES;
	return try_plan(&input, plan);
}

static void say_how_to_choose(GpuUse use, Plan *plan)
{
	if (use == GPU_USE_LIKELY)
		text_append(plan->reason, sizeof(plan->reason),
			    " If it uses no GPU, set CUDA_VISIBLE_DEVICES to nothing.");
	else if (use == GPU_USE_UNKNOWN)
		text_append(plan->reason, sizeof(plan->reason),
			    " If it uses GPUs, name them in CUDA_VISIBLE_DEVICES, or give --near "
			    "gpu:N.");
}

int plan_place(const PlanInput *given, Plan *ret_plan, Error *error)
{
	JobGpus gpus = job_gpus(given->topology, &given->request, &given->guess);
	bool on_gpus = gpus.use >= GPU_USE_LIKELY, is_placed = false;
	PlanInput input = *given;
	Plan plan = {};
	int r;

	if (on_gpus && id_set_is_empty(&input.preferred_nodes))
		input.preferred_nodes = gpus.nodes;
	if (!is_laid_out(&input))
		is_placed = on_gpus ? place_beside_gpus(&input, &gpus, &plan)
				    : place_by_counts(&input, &plan);
	r = is_placed ? 0 : plan_place_stated(&input, &plan, error);
	if (r < 0)
		return r;
	plan.request = given->request;
	if (given->guess.ranks > 1 && !on_gpus)
		give_ranks_lists(&input, &plan);
	if (!is_laid_out(&input) && !given->is_running && given->topology->node_count > 1)
		say_how_to_choose(gpus.use, &plan);
	*ret_plan = plan;
	return 0;
}
