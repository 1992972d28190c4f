#include "daemon/plan/instance.h"

#include "daemon/plan/offer.h"
#include "daemon/plan/size.h"
#include "lib/text.h"

static int pick(const HostState *host, const IdSet *offered, unsigned cores, unsigned spare,
		uint64_t memory, Placement *placement)
{
	const PlanInput *input = host->input;
	unsigned workers = request_workers(&input->request), part = cores / workers;
	Need need = { .cores = cores, .spare = spare, .part = 1, .memory = memory };

	if (workers > 1 && cores % workers == 0 &&
	    part <= topology_most_cores_in(host->topology, &host->allowed, DOMAIN_NODE))
		need.part = part;
	if (input->profile && input->profile->cores == cores)
		need.spread = input->profile->nodes;
	return host_state_pick(host, offered, &need, &placement->cores, &placement->mems);
}

static IdSet free_part(const HostState *host, const IdSet *within)
{
	IdSet offered = *within;

	id_set_intersect(&offered, &host->free);
	return offered;
}

static IdSet without_isolated(const HostState *host, const IdSet *within)
{
	IdSet usable = *within;

	id_set_subtract(&usable, &host->isolated);
	return id_set_is_empty(&usable) ? *within : usable;
}

static int place_exactly(const HostState *host, const IdSet *within, unsigned cores,
			 Placement *placement)
{
	const Request *request = &host->input->request;
	IdSet offered = free_part(host, within);

	placement->kind = LEASE_FIRM;
	return pick(host, &offered, cores, request->spare, request->memory, placement);
}

int instance_place_free(const HostState *host, const IdSet *within, unsigned cores,
			Placement *placement)
{
	IdSet usable = without_isolated(host, within);

	return place_exactly(host, &usable, cores, placement);
}

static int place_shrinking(HostState *host, const IdSet *within, unsigned cores,
			   Placement *placement)
{
	unsigned wanted = cores + host->input->request.spare;
	int r;

	/* Free cores on several nodes are worse for one team than a neighbour's on one. */
	if (host->donor_count && host->input->request.workers <= 1)
		(void)host_state_shrink_donors(host, within, wanted, wanted);
	r = place_exactly(host, within, cores, placement);
	/* It can take more to make each worker's part whole. What is not used goes back. */
	for (; r == -EBUSY && host_state_shrink_donors(host, within, wanted, wanted); wanted++)
		r = place_exactly(host, within, cores, placement);
	return r;
}

int instance_place_firm(HostState *host, const IdSet *within, unsigned cores, Placement *placement)
{
	IdSet usable = without_isolated(host, within);
	int r = place_shrinking(host, &usable, cores, placement);

	if (r == -EBUSY && !id_set_equal(&usable, within))
		r = place_shrinking(host, within, cores, placement);
	return r;
}

/* A job that is never refused goes without its memory, unless the kernel would kill it for that. */
static int pick_leniently(const HostState *host, const IdSet *offered, unsigned cores,
			  unsigned spare, Placement *placement)
{
	const PlanInput *input = host->input;
	int r = pick(host, offered, cores, spare, input->request.memory, placement);

	if (r != -ENOSPC || input->request.mem_policy == MEM_POLICY_BIND || input->always_firm)
		return r;
	r = pick(host, offered, cores, spare, 0, placement);
	ID_SET_FOREACH(node, &host->allowed_nodes)
		id_set_add(&placement->mems, host->topology->nodes[node].id);
	placement->memory = 0;
	return r;
}

/* How many of `most` cores go to workers, leaving as many spare ones as can be. */
static unsigned useful_cores(const HostState *host, unsigned most, bool greedy)
{
	unsigned workers = request_workers(&host->input->request);
	unsigned cores = most - MIN(host->input->request.spare, most - MIN(most, workers));

	if (cores <= workers)
		return cores;
	return workers * (greedy ? cores / workers : size_for_latency(host, cores / workers));
}

unsigned instance_best_size(const HostState *host, unsigned most, bool greedy)
{
	const Request *request = &host->input->request;

	return MAX(MIN(useful_cores(host, most, greedy) + request->spare, most),
		   request->min_cores);
}

int instance_place_elastic(HostState *host, const IdSet *within, unsigned most, bool greedy,
			   Placement *placement)
{
	IdSet usable = without_isolated(host, within), quiet = usable, offered;
	unsigned spare = host->input->request.spare, least = host->input->request.min_cores ?: 1;
	unsigned wanted = instance_best_size(host, most, greedy), count;
	int r = -EBUSY;

	if (most < least)
		return -EBUSY;
	/* Ranks work in step, so one that is smaller than its share would hold up the others. */
	if (!host->input->ranks)
		id_set_subtract(&quiet, &host->busy);
	count = host_state_shrink_donors(host, &quiet, least, wanted);
	/* Where others keep every core busy, no choice avoids them. */
	if (count)
		usable = quiet;
	else
		count = host_state_shrink_donors(host, &usable, least, wanted);
	offered = free_part(host, &usable);
	/* Workers and ranks need not share a node with each other. */
	if (host->input->request.workers > 1 || host->input->ranks)
		count = MIN(id_set_count(&offered), wanted);
	placement->kind = host->input->always_firm ? LEASE_FIRM : LEASE_ELASTIC;
	for (; r == -EBUSY && count >= least; count--) {
		unsigned cores = useful_cores(host, count, greedy);

		cores = MAX(cores, least - MIN(spare, least));
		r = pick_leniently(host, &offered, cores, MIN(spare, count - cores), placement);
	}
	return r;
}

/* The node or socket with the most of `offered`, as small a part as would hold `wanted` cores. */
static IdSet fullest_part(const HostState *host, const IdSet *offered, unsigned wanted)
{
	Domain domain = host_state_domain_for(host, &host->allowed, wanted);
	IdSet left = *offered, fullest = {};

	while (!id_set_is_empty(&left)) {
		IdSet part = topology_take_domain(host->topology, &left, domain);

		if (id_set_count(&part) > id_set_count(&fullest))
			fullest = part;
	}
	return fullest;
}

int instance_place_background(HostState *host, const IdSet *within, unsigned most, bool greedy,
			      Placement *placement)
{
	const PlanInput *input = host->input;
	LoanInput loans = { input->topology, input->leases, input->reserved_cpus, input->user_limit,
			    input->replaced };
	IdSet usable = without_isolated(host, within), offered, untaken;
	Borrower borrower = { input->uid, input->parent, usable };
	unsigned count = instance_best_size(host, most, greedy);

	placement->kind = LEASE_BACKGROUND;
	offered = loans_open_to_newcomer(&loans, &borrower);
	untaken = offered;
	id_set_subtract(&untaken, &host->in_background);
	id_set_narrow(&offered, &untaken);
	offered = fullest_part(host, &offered, count);
	offered = loans_within_limit(&loans, &borrower, &offered);
	count = MIN(count, id_set_count(&offered));
	placement->starved = count == 0;
	if (placement->starved)
		id_set_add(&offered,
			   loans_fallback_core(&loans, &borrower, input->replaced, &usable));
	return pick_leniently(host, &offered, MAX(count, 1U), 0, placement);
}

int instance_place_shared(const HostState *host, const IdSet *within, unsigned count,
			  Placement *placement)
{
	IdSet cores = host_state_pick_shared(host, within, MAX(count, 1U));

	placement->kind = LEASE_SHARED;
	return pick_leniently(host, &cores, 1, id_set_count(&cores) - 1, placement);
}

/* What each node holds beyond whole parts, and then the last cores. */
static IdSet find_spare_cores(const HostState *host, const IdSet *cores)
{
	unsigned count = id_set_count(cores), workers = request_workers(&host->input->request);
	unsigned spare = MIN(host->input->request.spare, count - MIN(count, workers));
	unsigned part = MAX((count - spare) / workers, 1U);
	IdSet found = {};

	for (unsigned node = 0; spare && workers > 1 && node < host->topology->node_count; node++) {
		IdSet here = topology_cores_in(host->topology, cores, DOMAIN_NODE, node);
		unsigned keep = id_set_count(&here) / part * part;

		ID_SET_FOREACH(core, &here)
			if (keep) {
				keep--;
			} else if (spare) {
				id_set_add(&found, core);
				spare--;
			}
	}
	for (int core = (int)host->topology->core_count - 1; spare && core >= 0; core--)
		if (id_set_has(cores, core) && !id_set_has(&found, core)) {
			id_set_add(&found, core);
			spare--;
		}
	return found;
}

static void set_threads(const HostState *host, Placement *placement, unsigned room, Plan *plan)
{
	const PlanInput *input = host->input;
	unsigned asked = input->request.threads, inherited = input->inherited_threads;

	placement->max_threads = asked ?: inherited;
	placement->threads_asked = asked > 0;
	if (asked && placement->kind == LEASE_FIRM && !request_is_elastic(&input->request)) {
		placement->threads = asked;
		if (asked > room)
			plan_note(plan, "%u threads on %u CPU%s will slow each other down", asked,
				  room, plural(room));
	} else {
		placement->threads = MIN(asked ?: inherited ?: room, room);
		if (!asked && inherited > room)
			plan_note(plan,
				  "OMP_NUM_THREADS is lowered from %u to %u, to fit the job's CPUs",
				  inherited, room);
	}
}

static void set_memory_policy(const HostState *host, Placement *placement, bool workers_in_nodes)
{
	const Request *request = &host->input->request;
	IdSet own_nodes = topology_nodes_of(host->topology, &placement->cores);

	placement->mem_policy = request->mem_policy;
	if (request->mem_policy == MEM_POLICY_INTERLEAVE && !id_set_is_empty(&request->on_nodes))
		ID_SET_FOREACH(node, &host->allowed_nodes)
			id_set_add(&placement->mems, host->topology->nodes[node].id);
	if (request->mem_policy > MEM_POLICY_AUTO)
		return;
	placement->mem_policy =
		id_set_count(&placement->mems) == 1 ||
				(workers_in_nodes && id_set_equal(&own_nodes, &placement->mems))
			? MEM_POLICY_LOCAL
			: MEM_POLICY_INTERLEAVE;
}

void instance_finish(HostState *host, Placement *placement, Plan *plan)
{
	const Request *request = &host->input->request;
	const Topology *topology = host->topology;
	IdSet spare = find_spare_cores(host, &placement->cores);
	bool workers_in_nodes = true;
	unsigned room = NO_LIMIT;

	placement->workers = request_workers(&host->input->request);
	/* One core's siblings can be more than the quota allows. */
	placement->smt = request->smt && budget_cpu_limit(&host->input->budget) >= host->siblings;
	placement->cpus =
		topology_cpus_of(topology, &placement->cores, &host->allowed_cpus, placement->smt);
	placement->spare_cpus = topology_cpus_of(topology, &spare, &placement->cpus, true);
	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet cpus = placement_worker_cpus(topology, placement, worker);
		IdSet cores = topology_cores_of(topology, &cpus);
		IdSet nodes = topology_nodes_of(topology, &cores);

		room = MIN(room, id_set_count(&cpus));
		workers_in_nodes &= id_set_count(&nodes) == 1;
	}
	set_threads(host, placement, room, plan);
	set_memory_policy(host, placement, workers_in_nodes);
	host_state_take(host, placement);
	if (placement->kind != LEASE_BACKGROUND)
		return;
	placement->borrowed_cpus = placement->cpus;
	placement->cores = placement->cpus = placement->spare_cpus = (IdSet){};
}
