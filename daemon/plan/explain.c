#include "daemon/plan/explain.h"

#include "lib/text.h"

#define SAY(plan, ...) text_append((plan)->reason, sizeof((plan)->reason), __VA_ARGS__)

void plan_note(Plan *plan, const char *format, ...)
{
	char text[sizeof(plan->notes[0])];

	FORMAT_INTO(text, format);
	for (size_t i = 0; i < plan->note_count; i++)
		if (streq(plan->notes[i], text))
			return;
	if (plan->note_count < PLAN_NOTES_MAX)
		memcpy(plan->notes[plan->note_count++], text, sizeof(text));
}

static void describe_size(char *text, size_t size, unsigned instances, unsigned cores)
{
	text[0] = '\0';
	if (instances > 1)
		text_append(text, size, "%u instances of ", instances);
	text_append(text, size, "%u core%s", cores, plural(cores));
}

static void say_size(const HostState *host, Plan *plan, unsigned cores)
{
	const PlanInput *input = host->input;
	const Request *request = &input->request;
	const char *work = request->shape.m ? "this shape" : workload_names[request->workload];

	describe_size(plan->reason, sizeof(plan->reason), plan->placement_count, cores);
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
	else if (request_is_sized(request))
		SAY(plan, request_is_elastic(request) ? ", the most that is asked for and free"
						      : ", as asked");
	else if (input->ranks > 1)
		SAY(plan, ", an even share among %u local ranks", input->ranks);
	else if (input->ranks)
		SAY(plan, ", all that this task is bound to");
	else if (plan->basis == BASIS_PROBE && plan->disturbed)
		SAY(plan, ", no fewer than a rule of thumb gives %s, since the probe was disturbed",
		    work);
	else if (plan->basis == BASIS_PROBE && plan->gflops <= 0)
		SAY(plan,
		    ", by a rule of thumb for %s, since the probe's records end at fewer cores",
		    work);
	else if (plan->basis == BASIS_PROBE)
		SAY(plan, ", the best for %s %s by the probe, among the cores that can be had",
		    work, goal_names[request->goal]);
	else
		SAY(plan, ", by a rule of thumb for %s, since nothing is measured yet", work);
	if (host->quota_cores < id_set_count(&host->allowed))
		SAY(plan, "; the CPU quota of %g allows %u", input->budget.quota,
		    host->quota_cores);
	if (input->parent)
		SAY(plan, "; inside lease %s", input->parent->id);
	if (plan->shrink_count)
		SAY(plan, "; %zu elastic lease%s to make room", plan->shrink_count,
		    plan->shrink_count == 1 ? " shrinks" : "s shrink");
	SAY(plan, ".");
}

/* Why a team that would fit a node, or a socket, spans several. NULL where it does not. */
static const char *cause_of_spanning(const HostState *host, const Placement *placement)
{
	unsigned cores = id_set_count(&placement->cores);
	Domain fits = host_state_domain_for(host, &host->allowed, cores);

	if (host_state_domain_for(host, &placement->cores, cores) <= fits || placement->memory ||
	    placement->workers > 1 || host->input->profile)
		return NULL;
	if (host->donor_count)
		return fits == DOMAIN_NODE
			       ? "no node has that many cores left above its elastic jobs' floors"
			       : "no socket has that many cores left above its elastic jobs' "
				 "floors";
	return fits == DOMAIN_NODE ? "no node has that many cores free"
				   : "no socket has that many cores free";
}

static void say_place(const HostState *host, const Placement *placement, Plan *plan)
{
	const char *cause = cause_of_spanning(host, placement);
	unsigned cores = id_set_count(&placement->cores);
	uint64_t memory = placement->memory;

	SAY(plan, plan->placement_count > 1 ? " The first is on " : " On ");
	if (id_set_count(&placement->mems) == 1)
		SAY(plan, "node %s, packed so that whole nodes and L3 groups stay free",
		    ID_SET_TEXT(&placement->mems));
	else if (memory &&
		 cores <= topology_most_cores_in(host->topology, &host->allowed, DOMAIN_NODE))
		SAY(plan, "nodes %.100s, since no one node has both the cores and %s free",
		    ID_SET_TEXT(&placement->mems), SIZE_TEXT(memory));
	else
		SAY(plan, "nodes %.100s, since %s", ID_SET_TEXT(&placement->mems),
		    cause ?: "one node is not enough");
	if (cause && placement->kind == LEASE_FIRM)
		plan_note(plan, "the job spans nodes %.100s, since %s",
			  ID_SET_TEXT(&placement->mems), cause);
	if (id_set_overlaps(&host->busy, &host->allowed) && placement->kind != LEASE_SHARED)
		SAY(plan, id_set_overlaps(&host->busy, &placement->cores)
				  ? ", though other programs keep some of the cores busy"
				  : ", away from cores that other programs keep busy");
	SAY(plan, "; memory policy %s.", mem_policy_names[placement->mem_policy]);
}

static void say_precision(const HostState *host, Plan *plan)
{
	SAY(plan, " It computes in %s", dtype_names[plan->placements[0].dtype]);
	if (plan->basis == BASIS_PROFILE)
		SAY(plan, ".");
	else if (plan->precisions_compared)
		SAY(plan, ", which was measured as best.");
	else if (host->topology->identity.bf16 == BF16_ABSENT &&
		 plan->placements[0].dtype == DTYPE_FP32)
		SAY(plan, ", since this CPU has no bf16 matmul.");
	else
		SAY(plan, " until both precisions are measured.");
}

static void note_shrinks(const PlanInput *input, Plan *plan)
{
	const Shrink *first = plan->shrinks;
	char more[48] = "";

	if (!first)
		return;
	if (plan->shrink_count > 1)
		snprintf(more, sizeof(more), ", and %zu more shrink%s", plan->shrink_count - 1,
			 plan->shrink_count == 2 ? "s" : "");
	plan_note(plan, "lease %s (%s) shrinks from %u cores to %u%s%s", first->lease->id,
		  first->lease->name, id_set_count(&first->lease->placement.cores),
		  id_set_count(&first->placement.cores), more,
		  !input->lends
			  ? "; without the service nothing is lent, and cores go back only with "
			    "a later numapin command"
		  : plan->placements[0].kind == LEASE_ELASTIC
			  ? "; cores that this job leaves idle are lent back"
			  : "");
}

static void note_small_start(const HostState *host, const Placement *placement, Plan *plan)
{
	const PlanInput *input = host->input;
	unsigned cores = id_set_count(&placement->cores);
	IdSet loaded = topology_cores_of(host->topology, &input->busy_cpus);

	if (placement->kind == LEASE_BACKGROUND && !input->lends)
		plan_note(plan,
			  "without the service nothing is lent, so a background job gets only "
			  "free cores");
	if (placement->starved)
		plan_note(plan, "no core is idle now, so the job starts with one thread, and gets "
				"little done until some are");
	if (placement->kind == LEASE_ELASTIC && cores < placement->best_cores &&
	    id_set_overlaps(&loaded, &host->free))
		plan_note(plan,
			  "other programs keep cores busy, so the job starts on %u of the %u that "
			  "suit it, and grows %s",
			  cores, placement->best_cores,
			  input->lends ? "when they are idle" : "with a later numapin command");
}

static void add_notes(const HostState *host, const Placement *placement, Plan *plan)
{
	const Request *request = &host->input->request;
	unsigned cpus = id_set_count(&placement->cpus);

	note_small_start(host, placement, plan);
	if (placement->kind == LEASE_SHARED)
		plan_note(plan, "%s, so the job shares cores with others and both run slower",
			  host->on_reserved ? "its CPUs are all reserved in numapind.conf"
			  : host->user_cores < MAX(request->min_cores, 1U)
				  ? "the limit on this user's cores is reached"
				  : "too few cores are free");
	if (placement->workers > cpus)
		plan_note(plan, "%u workers have to take turns on %u CPU%s", placement->workers,
			  cpus, plural(cpus));
	if (request->memory && !placement->memory)
		plan_note(plan, "%s of memory is not free, so none is booked",
			  SIZE_TEXT(request->memory));
	if (id_set_overlaps(&placement->cores, &host->isolated))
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

	say_size(host, plan, id_set_count(&first.cores));
	say_place(host, &first, plan);
	if (host->input->request.dtype == DTYPE_AUTO)
		say_precision(host, plan);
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

	describe_size(size, sizeof(size), instances, cores);
	if (code == -ENOSPC)
		return error_set(
			error, -ERANGE,
			"%s of memory can never fit: the nodes that the job may use have %s",
			SIZE_TEXT(input->request.memory * instances),
			SIZE_TEXT(idle->room_at_start));
	if (idle->on_reserved)
		return error_set(error, -ERANGE,
				 "the job may use only CPUs %.200s, which numapind.conf reserves",
				 ID_SET_TEXT(&cpus));
	if (instances * cores > allowed)
		return error_set(
			error, -ERANGE, "%s can never fit: %s %u core%s (CPUs %.200s)", size,
			input->parent ? "the lease that the job is in has" : "the job may use",
			allowed, plural(allowed), ID_SET_TEXT(&cpus));
	if (instances * cores > idle->quota_cores)
		return error_set(error, -ERANGE, "%s can never fit: the CPU quota of %g allows %u",
				 size, input->budget.quota, idle->quota_cores);
	return error_set(error, -ERANGE,
			 "%s can never fit with each part inside one %s, which has %u at most",
			 size, sockets ? "socket" : "node",
			 topology_most_cores_in(idle->topology, &idle->allowed,
						sockets ? DOMAIN_PACKAGE : DOMAIN_NODE));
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
	describe_size(size, sizeof(size), instances, cores);
	describe_largest_holder(host, holder, sizeof(holder));
	error_format(error, "no room for %s: %u of %u %s free%s%s", size, free_count,
		     id_set_count(&host->allowed), free_count == 1 ? "is" : "are",
		     free_count >= instances * cores ? ", but not on the right nodes" : "", holder);
	ARRAY_FOREACH(donor, host->donors, error ? host->donor_count : 0)
		if (donor->floor > 1 &&
		    id_set_overlaps(&donor->lease->placement.cores, &host->allowed)) {
			text_append(error->message, sizeof(error->message),
				    ", and elastic jobs keep their floors");
			break;
		}
	if (free_count >= instances && free_count < instances * cores)
		error_hint(error, "try --cores %u, --if-full=wait or --if-full=share",
			   free_count / instances);
	else
		error_hint(error, "try --if-full=wait or --if-full=share");
	return -EBUSY;
}
