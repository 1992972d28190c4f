#include "daemon/plan/explain.h"

#include "daemon/plan/instance.h"
#include "daemon/plan/layout.h"
#include "lib/text.h"

#define SAY(plan, ...) text_append((plan)->reason, sizeof((plan)->reason), __VA_ARGS__)

static void describe_size(char *text, size_t size, unsigned instances, unsigned fewest,
			  unsigned cores)
{
	text[0] = '\0';
	if (instances > 1)
		text_append(text, size, "%u instances of ", instances);
	if (fewest < cores)
		text_append(text, size, "%u to ", fewest);
	text_append(text, size, "%u core%s", cores, plural(cores));
}

static void say_count(const HostState *host, Plan *plan)
{
	unsigned fewest = NO_LIMIT, most = 0;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count) {
		IdSet cores = placement_mask_cores(host->topology, placement);

		fewest = MIN(fewest, id_set_count(&cores));
		most = MAX(most, id_set_count(&cores));
	}
	describe_size(plan->reason, sizeof(plan->reason), plan->placement_count, fewest, most);
}

static void say_why_that_size(const HostState *host, Plan *plan)
{
	const PlanInput *input = host->input;
	const Request *request = &input->request;
	const char *work = request->shape.m ? "this shape" : workload_names[request->workload];
	IdSet mask = placement_mask_cores(host->topology, &plan->placements[0]);
	unsigned cores = id_set_count(&mask);

	if (plan->basis == BASIS_PROFILE)
		SAY(plan, ", as numapin tune found for profile %s", input->profile->name);
	else if (plan->placements[0].kind == LEASE_SHARED)
		SAY(plan, ", shared since too few are free");
	else if (plan->placements[0].starved)
		SAY(plan, ", beside its owner, since none is idle for a job in the background");
	else if (request->background)
		SAY(plan, ", of those that nobody uses now, for a job in the background");
	else if (input->size_reason)
		SAY(plan, ", %s", input->size_reason);
	else if (request_is_sized(request) && request_is_elastic(request))
		SAY(plan, ", the most that is asked for and free");
	else if (request_is_sized(request))
		SAY(plan, request->cores || request->threads ||
					  (request->workers <= 1 && request->instances <= 1)
				  ? ", as asked"
				  : ", an even split of those asked for");
	else if (request->min_cores > 1 && cores == request->min_cores)
		SAY(plan, ", the least that --min-cores allows");
	else if (input->for_gpus)
		SAY(plan, ", all beside its GPUs, and with no thread count set");
	else if (input->spread == SPREAD_SELF)
		SAY(plan, ", since the server wants a node for each of its ranks");
	else if (input->spread)
		SAY(plan, ", for the %u workers that the command starts", input->guess.workers);
	else if (input->ranks > 1)
		SAY(plan, ", an even share among %u local ranks", input->ranks);
	else if (input->ranks)
		SAY(plan, ", all that this task is bound to");
	else if (plan->widened)
		SAY(plan, ", for %s throughput, widened to fill their nodes", work);
	else if (plan->basis == BASIS_PROBE && plan->disturbed && plan->placement_count > 1 &&
		 request->goal == GOAL_THROUGHPUT)
		SAY(plan, ", for %s throughput by a probe that other programs disturbed", work);
	else if (plan->basis == BASIS_PROBE && plan->disturbed)
		SAY(plan, ", no fewer than a rule of thumb gives %s, since the probe was disturbed",
		    work);
	else if (plan->basis == BASIS_PROBE && plan->gflops <= 0)
		SAY(plan,
		    ", by a rule of thumb for %s, since the probe's records end at fewer cores",
		    work);
	else if (plan->basis == BASIS_PROBE)
		SAY(plan, ", the best for %s %s by the probe, among the cores that can be had%s",
		    work, goal_names[request->goal],
		    size_limit(host) < id_set_count(&host->allowed)
			    ? " on as few sockets as its memory allows"
			    : "");
	else
		SAY(plan, ", by a rule of thumb for %s, since %s measured yet", work,
		    input->records->count ? "that is not" : "nothing is");
}

/* Counts the elastic leases whose share the plan makes smaller. */
static unsigned count_shrunk(const Plan *plan, const Allotment **ret_first)
{
	unsigned count = 0;

	ARRAY_FOREACH(shrink, plan->shrinks, plan->shrink_count)
		if (shrink->lease->placement.kind == LEASE_ELASTIC &&
		    id_set_count(&shrink->placement.cores) <
			    id_set_count(&shrink->lease->placement.cores) &&
		    count++ == 0)
			*ret_first = shrink;
	return count;
}

static void say_size(const HostState *host, Plan *plan)
{
	const PlanInput *input = host->input;
	const Placement *first = plan->placements;
	const Allotment *shrink;
	unsigned shrunk = count_shrunk(plan, &shrink);

	say_count(host, plan);
	say_why_that_size(host, plan);
	if (plan->laid_out && layout_is_one_a_node(host))
		SAY(plan, "; one a node at most, since each holds its own weights%s",
		    input->guess.bytes ? "" : " and their size is unknown");
	else if (plan->laid_out && plan->capped && host->memory)
		SAY(plan, "; the memory holds no more of %s each", SIZE_TEXT(host->memory));
	if (plan->placements[0].smt && !input->request.smt)
		SAY(plan, input->spread && input->guess.workers > id_set_count(&host->allowed)
				  ? "; with SMT, since they outnumber the cores"
				  : "; with SMT, which was measured as faster");
	if (host->quota_cores < id_set_count(&host->allowed))
		SAY(plan, "; the CPU quota of %g allows %u", input->budget.quota,
		    host->quota_cores);
	if (input->parent)
		SAY(plan, "; inside lease %s", input->parent->id);
	if (first->kind == LEASE_ELASTIC && !id_set_is_empty(&first->borrowed_cpus))
		SAY(plan, "; it is sure of %u while its neighbours work",
		    id_set_count(&first->cores));
	if (shrunk)
		SAY(plan, "; %u elastic lease%s to make room", shrunk,
		    shrunk == 1 ? " shrinks" : "s shrink");
	SAY(plan, ".");
}

/* Why a team that would fit a node, or a socket, spans several. NULL where it does not. */
static const char *cause_of_spanning(const HostState *host, const Placement *placement)
{
	unsigned cores = id_set_count(&placement->cores);
	Domain fits = host_state_domain_for(host, &host->allowed, cores);
	IdSet open = host_state_open_to_elastic(host, &host->allowed);

	if (host_state_domain_for(host, &placement->cores, cores) <= fits || host->memory ||
	    placement->workers > 1 || placement->spread || host->input->profile ||
	    placement->kind == LEASE_SHARED || instance_takes_socket_memory(&host->input->request))
		return NULL;
	if (host->input->request.layout == LAYOUT_PER_SOCKET)
		return "no node of its socket has that many cores to give";
	id_set_unite(&open, &host->planned);
	if (placement->kind != LEASE_FIRM &&
	    cores <= topology_most_cores_in(host->topology, &open, fits))
		return NULL;
	if (placement->kind != LEASE_FIRM)
		return fits == DOMAIN_NODE ? "no node has that many cores to give"
					   : "no socket has that many cores to give";
	if (host->yielding.count)
		return fits == DOMAIN_NODE
			       ? "no node has that many cores left above its elastic jobs' floors"
			       : "no socket has that many cores left above its elastic jobs' "
				 "floors";
	return fits == DOMAIN_NODE ? "no node has that many cores free"
				   : "no socket has that many cores free";
}

static void say_why_several_nodes(const HostState *host, const Placement *placement, Plan *plan)
{
	const char *cause = cause_of_spanning(host, placement);
	unsigned cores = id_set_count(&placement->cores);

	if (cause)
		SAY(plan, ", since %s", cause);
	else if (instance_spreads_workers(&host->input->request))
		SAY(plan, ", for its workers, which are spread over the memory controllers");
	else if (host_state_domain_for(host, &host->allowed, cores) > DOMAIN_NODE)
		SAY(plan, ", since one node is not enough");
	else if (placement->workers > 1)
		SAY(plan, ", for its workers");
	else if (instance_takes_socket_memory(&host->input->request))
		SAY(plan, ", for the memory of the whole socket");
	else if (host->memory && !host->input->profile && placement->kind != LEASE_SHARED)
		SAY(plan, ", since no one node has both the cores and %s free",
		    SIZE_TEXT(host->memory));
}

/* Packing is given as the reason only where it leaves something whole. */
static void say_what_stays_free(const HostState *host, Plan *plan)
{
	const Topology *topology = host->topology;
	IdSet nodes = {}, l3s = {}, broken_nodes = {}, broken_l3s = {};

	for (unsigned i = 0; i < topology->core_count; i++) {
		bool is_free = id_set_has(&host->free, (int)i) && !id_set_has(&host->busy, (int)i);

		id_set_add(is_free ? &nodes : &broken_nodes, (int)topology->cores[i].node);
		id_set_add(is_free ? &l3s : &broken_l3s, (int)topology->cores[i].l3);
	}
	id_set_subtract(&nodes, &broken_nodes);
	id_set_subtract(&l3s, &broken_l3s);
	if (!id_set_is_empty(&nodes))
		SAY(plan, ", packed so that %s free",
		    id_set_count(&nodes) > 1 ? "whole nodes stay" : "a whole node stays");
	else if (!id_set_is_empty(&l3s))
		SAY(plan, ", packed so that %s free",
		    id_set_count(&l3s) > 1 ? "whole L3 groups stay" : "a whole L3 group stays");
}

static void say_place(const HostState *host, const Placement *placement, Plan *plan)
{
	const Request *request = &host->input->request;
	IdSet nodes = topology_nodes_of(host->topology, &placement->cores);
	IdSet allowed_nodes = topology_nodes_of(host->topology, &host->allowed);
	bool spreads = request_spreads(request) && host->topology->node_count > 1;

	SAY(plan, "%s node%s %s", plan->placement_count > 1 ? " The first is on" : " On",
	    plural(id_set_count(&nodes)), SHORT_LIST(&nodes));
	if (!id_set_is_empty(&request->near_cpus) && request->near[0])
		SAY(plan, ", beside %s", request->near);
	if (id_set_count(&nodes) > 1)
		say_why_several_nodes(host, placement, plan);
	else if (spreads && id_set_count(&allowed_nodes) > 1)
		SAY(plan, ", as such jobs are spread over the memory controllers");
	else if (!spreads && (placement->kind == LEASE_FIRM || placement->kind == LEASE_ELASTIC))
		say_what_stays_free(host, plan);
	if (id_set_overlaps(&host->busy, &host->allowed) && placement->kind != LEASE_SHARED)
		SAY(plan, id_set_overlaps(&host->busy, &placement->cores)
				  ? ", though other programs keep some of the cores busy"
				  : ", away from cores that other programs keep busy");
	SAY(plan, "; memory policy %s", mem_policy_names[placement->mem_policy]);
	if (!id_set_equal(&nodes, &placement->mems))
		SAY(plan, ", with memory on node%s %s", plural(id_set_count(&placement->mems)),
		    SHORT_LIST(&placement->mems));
	SAY(plan, ".");
}

static void say_guess(const Guess *guess, Plan *plan)
{
	if (!guess_knows_work(guess))
		return;
	SAY(plan, " Going by %s, the work ", guess->source[0] ? guess->source : "a guess");
	if (guess->workload)
		SAY(plan, "is %s%s", workload_names[guess->workload],
		    guess->dtype || guess->bytes ? ", with" : "");
	else
		SAY(plan, "has");
	if (guess->bytes)
		SAY(plan, " %s of", SIZE_TEXT(guess->bytes));
	if (guess->dtype)
		SAY(plan, " %s", dtype_names[guess->dtype]);
	SAY(plan, guess->dtype || guess->bytes ? " weights." : ".");
}

static void say_precision(const HostState *host, Plan *plan)
{
	SAY(plan, " It computes in %s", dtype_names[plan->placements[0].dtype]);
	if (plan->basis == BASIS_PROFILE)
		SAY(plan, ".");
	else if (plan->precisions_compared)
		SAY(plan, ", which was measured as best.");
	else if (host->topology->identity.bf16 == BF16_ABSENT &&
		 host->input->request.dtype == (plan->placements[0].dtype ^ DTYPE_BF16))
		SAY(plan, ", since this CPU has no bf16 matmul.");
	else
		SAY(plan, " until %s precisions are measured.",
		    host->input->request.dtype == DTYPE_ALL ? "the" : "both");
}

/* A lease that keeps its mask loses nothing until the newcomer works. */
static void note_shrinks(const PlanInput *input, Plan *plan)
{
	const Allotment *first = NULL;
	unsigned count = count_shrunk(plan, &first);
	char more[48] = "";

	if (!first)
		return;
	if (count > 1)
		snprintf(more, sizeof(more), ", and %u more shrink%s", count - 1,
			 count == 2 ? "s" : "");
	plan_note(plan, "lease %s (%s) shrinks from %u cores to %u%s%s", first->lease->id,
		  first->lease->name, id_set_count(&first->lease->placement.cores),
		  id_set_count(&first->placement.cores), more,
		  plan->placements[0].kind == LEASE_ELASTIC ? ", but only while this job works"
		  : input->has_monitor                      ? ""
				       : "; without the service, cores go back only with a later "
					 "numapin command");
}

static void note_small_start(const HostState *host, const Placement *placement, Plan *plan)
{
	const PlanInput *input = host->input;
	unsigned cores = id_set_count(&placement->cores);
	IdSet loaded = topology_cores_of(host->topology, &input->busy_cpus);

	if (placement->kind == LEASE_BACKGROUND && !input->has_monitor)
		plan_note(plan,
			  "without the service nothing is lent, so a background job gets only "
			  "free cores");
	if (placement->starved)
		plan_note(plan, "no core is idle now, so the job gets little done until some are");
	if (placement->kind == LEASE_FIRM && input->request.weight)
		plan_note(plan, FIRM_WEIGHT_NOTE);
	if (placement->kind == LEASE_ELASTIC && cores < placement->best_cores &&
	    id_set_overlaps(&loaded, &host->free))
		plan_note(plan,
			  "other programs keep cores busy, so the job starts on %u of the %u that "
			  "suit it, and grows %s",
			  cores, placement->best_cores,
			  input->has_monitor ? "when they are idle"
					     : "with a later numapin command");
}

static void note_spanning(const HostState *host, const Placement *placement, Plan *plan)
{
	const char *cause = cause_of_spanning(host, placement);
	IdSet nodes = topology_nodes_of(host->topology, &placement->cores);

	if (cause)
		plan_note(plan, "the job spans nodes %s, since %s", SHORT_LIST(&nodes), cause);
	for (unsigned i = 0; placement->workers > 1 && i < placement->workers; i++) {
		IdSet cpus = placement_worker_cpus(host->topology, placement, i);
		IdSet cores = topology_cores_of(host->topology, &cpus);
		unsigned count = id_set_count(&cores);

		if (host_state_domain_for(host, &cores, count) == DOMAIN_HOST &&
		    host_state_domain_for(host, &host->allowed, count) < DOMAIN_HOST)
			plan_note(plan,
				  "a worker spans two sockets, which have no room for %u whole "
				  "parts of %u cores",
				  placement->workers, count);
	}
}

static void add_notes(const HostState *host, const Placement *placement, Plan *plan)
{
	const Request *request = &host->input->request;
	unsigned cpus = id_set_count(&placement->cpus);

	if (placement->kind == LEASE_FIRM ||
	    (placement->kind == LEASE_ELASTIC && placement->workers > 1 && !placement->spread))
		note_spanning(host, placement, plan);
	if (request->near[0] && id_set_is_empty(&request->near_cpus) &&
	    host->topology->node_count > 1)
		plan_note(plan,
			  "%s is as near to one node as to another, so --near changes nothing",
			  request->near);
	note_small_start(host, placement, plan);
	if (placement->kind == LEASE_SHARED)
		plan_note(plan,
			  "%s, so the job shares cores with others, and is slower while they work",
			  host->on_reserved ? "its CPUs are all reserved in numapind.conf"
			  : host->user_cores < MAX(request->min_cores, 1U)
				  ? "the limit on this user's cores is reached"
				  : "too few cores are free");
	if (request->workers > cpus)
		plan_note(plan, "%u workers have to take turns on %u CPU%s", placement->workers,
			  cpus, plural(cpus));
	if (request->memory && !placement->memory)
		plan_note(plan, "%s of memory is not free, so none is booked",
			  SIZE_TEXT(request->memory));
	if (id_set_overlaps(&placement->cpus, &host->topology->isolated_cpus))
		plan_note(plan,
			  "some CPUs are isolated: the kernel will not spread threads on them");
	if (placement->dtype == DTYPE_BF16 && plan->basis != BASIS_PROFILE &&
	    host->topology->identity.bf16 == BF16_ABSENT)
		plan_note(plan,
			  "this CPU has no bf16 matmul: expect --dtype fp32 to be far faster");
}

void explain_plan(const HostState *host, Plan *plan)
{
	Placement first = placement_in_use(host->topology, &plan->placements[0]);

	say_size(host, plan);
	say_place(host, &first, plan);
	if (dtype_is_list(host->input->request.dtype))
		say_precision(host, plan);
	say_guess(&host->input->guess, plan);
	add_notes(host, &first, plan);
	ARRAY_FOREACH(placement, plan->placements + 1, plan->placement_count - 1)
		add_notes(host, placement, plan);
	note_shrinks(host->input, plan);
}

int explain_never(const HostState *idle, int code, unsigned instances, unsigned cores, Error *error)
{
	const PlanInput *input = idle->input;
	bool sockets = input->request.layout == LAYOUT_PER_SOCKET;
	unsigned allowed = id_set_count(&idle->allowed);
	IdSet cpus = topology_cpus_of(idle->topology, &idle->allowed, &idle->allowed_cpus, true);
	char size[64];

	describe_size(size, sizeof(size), instances, cores, cores);
	if (code == -ENOSPC)
		return error_set(
			error, -ERANGE,
			"%s of memory can never fit: the nodes that the job may use have %s",
			SIZE_TEXT(input->request.memory * instances),
			SIZE_TEXT(idle->room_at_start));
	if (idle->on_reserved)
		return error_set(error, -ERANGE,
				 "the job may use only CPUs %s, which numapind.conf reserves",
				 SHORT_LIST(&cpus));
	if (instances * cores > allowed)
		return error_set(error, -ERANGE, "%s can never fit: %s %u core%s (CPUs %s)", size,
				 input->parent ? "the lease that the job is in has"
					       : "the job may use",
				 allowed, plural(allowed), SHORT_LIST(&cpus));
	if (instances * cores > idle->quota_cores)
		return error_set(error, -ERANGE, "%s can never fit: the CPU quota of %g allows %u",
				 size, input->budget.quota, idle->quota_cores);
	return error_set(error, -ERANGE,
			 "%s can never fit with each part inside one %s, which has %u at most",
			 size, sockets ? "socket" : "node",
			 topology_most_cores_in(idle->topology, &idle->allowed,
						sockets ? DOMAIN_SOCKET : DOMAIN_NODE));
}

static void describe_largest_holder(const HostState *host, char *text, size_t size)
{
	const PlanInput *input = host->input;
	unsigned most = 0;

	text[0] = '\0';
	LEASES_FOREACH(lease, input->leases) {
		IdSet held = lease->placement.cores;

		id_set_intersect(&held, &host->allowed);
		if (lease == input->replaced || lease->placement.kind == LEASE_SHARED ||
		    !lease_is_child_of(lease, input->parent) || id_set_count(&held) <= most)
			continue;
		most = id_set_count(&held);
		snprintf(text, size, " (lease %s, %s, holds %u)", lease->id,
			 lease->name[0] ? lease->name : lease_state_names[lease->state], most);
	}
}

int explain_no_room(const HostState *host, int code, unsigned instances, unsigned cores,
		    Error *error)
{
	unsigned free_count = host->free_at_start;
	char size[64], holder[160];

	if (code == -ENOSPC) {
		error_format(error, "no room for %s of memory: %s is free and not booked",
			     SIZE_TEXT(host->input->request.memory * instances),
			     SIZE_TEXT(host->room_at_start));
		error_hint(error, "try a smaller --memory, or --if-full=wait");
		return -EBUSY;
	}
	describe_size(size, sizeof(size), instances, cores, cores);
	describe_largest_holder(host, holder, sizeof(holder));
	error_format(error, "no room for %s: %u of %u %s free%s%s", size, free_count,
		     id_set_count(&host->allowed), free_count == 1 ? "is" : "are",
		     free_count >= instances * cores ? ", but not on the right nodes" : "", holder);
	if (error && id_set_overlaps(&host->elastic, &host->allowed))
		text_append(error->message, sizeof(error->message),
			    ", and elastic jobs keep their floors");
	if (free_count >= instances && free_count < instances * cores)
		error_hint(error, "try --cores %u, --if-full=wait or --if-full=share",
			   free_count / instances);
	else
		error_hint(error, "try --if-full=wait or --if-full=share");
	return -EBUSY;
}
