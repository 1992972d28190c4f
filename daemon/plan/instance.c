#include "daemon/plan/instance.h"

#include "daemon/plan/size.h"
#include "lib/text.h"

static int pick(const HostState *host, const IdSet *offered, unsigned cores, unsigned spare,
		uint64_t memory, Placement *placement)
{
	const PlanInput *input = host->input;
	const Request *request = &input->request;
	unsigned workers = request_workers(request);
	Need need = { .cores = cores, .spare = spare, .part = 1, .memory = memory };
	Domain domain = workers > 1 && cores % workers == 0
				? host_state_worker_domain(host, cores / workers)
				: DOMAIN_HOST;

	if (domain == DOMAIN_SOCKET && host->may_span)
		domain = DOMAIN_HOST;
	if (domain != DOMAIN_HOST)
		need.part = cores / workers;
	if (domain == DOMAIN_SOCKET || (domain == DOMAIN_NODE && instance_spreads_workers(request)))
		return host_state_pick_parts(host, offered, &need, domain, &placement->cores,
					     &placement->mems);
	if (input->profile && input->profile->cores == cores) {
		need.spread = input->profile->nodes;
	} else if (instance_takes_socket_memory(request)) {
		IdSet nodes = topology_nodes_of(host->topology, offered);

		need.spread = MIN(id_set_count(&nodes), cores);
	}
	return host_state_pick(host, offered, &need, &placement->cores, &placement->mems);
}

/* If guessed memory does not fit, picks without it: a guess must not fail a launch. */
static int pick_with_memory(const HostState *host, const IdSet *offered, unsigned cores,
			    unsigned spare, Placement *placement)
{
	int r = pick(host, offered, cores, spare, host->memory, placement);

	if (r == -ENOSPC && !host->input->request.memory)
		return pick(host, offered, cores, spare, 0, placement);
	return r;
}

static IdSet free_part(const HostState *host, const IdSet *within)
{
	IdSet offered = *within;

	id_set_intersect(&offered, &host->free);
	return offered;
}

int instance_place_free(const HostState *host, const IdSet *within, unsigned cores,
			Placement *placement)
{
	IdSet usable = host_state_without_isolated(host, within),
	      offered = free_part(host, &usable);

	placement->kind = LEASE_FIRM;
	return pick(host, &offered, cores, host->input->request.spare, host->memory, placement);
}

/*
 * Whether `cores` suffice. One team needs them close together: sharing a neighbour's node beats
 * free cores on several nodes.
 */
static bool are_enough(const HostState *host, const IdSet *cores, unsigned wanted)
{
	Domain domain = plan_has_many_processes(host->input)
				? DOMAIN_HOST
				: host_state_domain_for(host, &host->allowed, wanted);

	return topology_most_cores_in(host->topology, cores, domain) >= wanted;
}

static int place_shrinking(const HostState *host, const IdSet *within, unsigned cores,
			   Placement *placement)
{
	unsigned spare = host->input->request.spare;
	IdSet offered = free_part(host, within);
	int r = are_enough(host, &offered, cores + spare)
			? pick_with_memory(host, &offered, cores, spare, placement)
			: -EBUSY;

	placement->kind = LEASE_FIRM;
	if (r != -EBUSY)
		return r;
	offered = host_state_open_to_firm(host, within);
	return pick_with_memory(host, &offered, cores, spare, placement);
}

int instance_place_firm(HostState *host, const IdSet *within, unsigned cores, Placement *placement)
{
	IdSet usable = host_state_without_isolated(host, within);
	int r = place_shrinking(host, &usable, cores, placement);

	if (r == -EBUSY && !id_set_equal(&usable, within))
		r = place_shrinking(host, within, cores, placement);
	/* As a last resort, let a worker span two sockets, as a single team may. */
	if (r == -EBUSY && host->input->request.workers > 1) {
		host->may_span = true;
		r = place_shrinking(host, within, cores, placement);
		host->may_span = false;
	}
	return r;
}

/*
 * If the memory does not fit, places the job without booking any. It still fails with
 * `always_firm`, and with the bind policy, under which the kernel would kill the job.
 */
static int pick_leniently(const HostState *host, const IdSet *offered, unsigned cores,
			  unsigned spare, Placement *placement)
{
	const PlanInput *input = host->input;
	int r = pick_with_memory(host, offered, cores, spare, placement);

	if (r != -ENOSPC || input->request.mem_policy == MEM_POLICY_BIND || input->always_firm)
		return r;
	r = pick(host, offered, cores, spare, 0, placement);
	host_state_add_all_memory(host, &placement->mems);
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

unsigned instance_knee(const HostState *host, unsigned best)
{
	const Request *request = &host->input->request;
	unsigned workers = request_workers(request);
	unsigned each = (best - MIN(request->spare, best)) / workers;

	return each ? MIN(size_knee(host, each) * workers + request->spare, best) : best;
}

/* The cores that a job can expect in `part`: the free ones, or its share under the load. */
static double cores_expected(const HostState *host, const IdSet *part, unsigned count)
{
	IdSet nodes = topology_nodes_of(host->topology, part), unowned = free_part(host, part);
	double size = id_set_count(part), load = 0;

	ID_SET_FOREACH(id, &nodes)
		load += host->nodes[topology_node_index(host->topology, id)].load;
	return MIN(MAX(size * size / (size + load), id_set_count(&unowned)), count);
}

/*
 * How many cores of `open` to take. Uses the smallest kind of domain that has enough, and of those
 * the one where the job can expect the most.
 */
static unsigned cores_to_take(const HostState *host, const IdSet *open, unsigned least,
			      unsigned wanted)
{
	unsigned count = 0;
	double best = 0;

	if (plan_has_many_processes(host->input))
		return id_set_count(open) < least ? 0 : MIN(id_set_count(open), wanted);
	/*
	 * Choose the domain by `allowed`, not `open`: one busy core in each socket is no reason to
	 * span both sockets.
	 */
	for (Domain domain = host_state_domain_for(host, &host->allowed, wanted);
	     domain <= DOMAIN_HOST && !count; domain++)
		for (IdSet left = *open; !id_set_is_empty(&left);) {
			IdSet part = topology_take_domain(host->topology, &left, domain);
			unsigned here = MIN(id_set_count(&part), wanted);
			double expected = cores_expected(host, &part, here);

			if (here >= least && expected > best) {
				best = expected;
				count = here;
			}
		}
	return count;
}

static IdSet cores_open(const HostState *host, const IdSet *within, unsigned wanted)
{
	IdSet open = free_part(host, within), unplanned;

	if (are_enough(host, &open, wanted))
		return open;
	if (plan_holds_cores(host->input))
		return host_state_open_to_firm(host, within);
	open = unplanned = host_state_open_to_elastic(host, within);
	id_set_subtract(&unplanned, &host->planned);
	id_set_intersect_unless_empty(&open, &unplanned);
	return open;
}

int instance_place_elastic(HostState *host, const IdSet *within, unsigned most, bool greedy,
			   Placement *placement)
{
	IdSet usable = host_state_without_isolated(host, within), quiet = usable, offered;
	unsigned spare = host->input->request.spare, least = host->input->request.min_cores ?: 1;
	unsigned wanted = instance_best_size(host, most, greedy), count;
	int r = -EBUSY;

	if (most < least)
		return -EBUSY;
	/* Ranks work in step, so one that is smaller than its share would hold up the others. */
	if (!host->input->ranks)
		id_set_subtract(&quiet, &host->busy);
	offered = cores_open(host, &quiet, wanted);
	count = cores_to_take(host, &offered, least, wanted);
	/* Where others keep every core busy, no choice avoids them. */
	if (!count) {
		offered = cores_open(host, &usable, wanted);
		count = cores_to_take(host, &offered, least, wanted);
	}
	placement->kind = plan_holds_cores(host->input) ? LEASE_FIRM : LEASE_ELASTIC;
	for (; r == -EBUSY && count >= least; count--) {
		unsigned cores = useful_cores(host, count, greedy);

		cores = MAX(cores, least - MIN(spare, least));
		r = pick_leniently(host, &offered, cores, MIN(spare, count - cores), placement);
	}
	return r;
}

int instance_place_background(HostState *host, const IdSet *within, Placement *placement)
{
	IdSet usable = host_state_without_isolated(host, within), offered = usable;

	id_set_subtract(&offered, &host->others_firm);
	id_set_intersect_unless_empty(&usable, &offered);
	offered = cores_open(host, &usable, placement->best_cores);
	id_set_intersect_unless_empty(&usable, &offered);
	placement->kind = LEASE_BACKGROUND;
	return pick_leniently(host, &usable, cores_to_take(host, &usable, 1, placement->best_cores),
			      0, placement);
}

int instance_place_shared(const HostState *host, const IdSet *within, unsigned count,
			  Placement *placement)
{
	IdSet cores = host_state_pick_shared(host, within, MAX(count, 1U));

	placement->kind = LEASE_SHARED;
	return pick_leniently(host, &cores, 1, id_set_count(&cores) - 1, placement);
}

/* Chooses the spare cores: first those left over from whole parts, then the last cores. */
static IdSet find_spare_cores(const HostState *host, const IdSet *cores)
{
	unsigned count = id_set_count(cores), workers = request_workers(&host->input->request);
	unsigned spare = MIN(host->input->request.spare, count - MIN(count, workers));
	unsigned part = MAX((count - spare) / workers, 1U);
	IdSet found = {};

	if (workers > 1 && host->input->request.spare) {
		Domain domain = host_state_worker_domain(host, part);
		IdSet whole = cores_in_whole_parts(host->topology, cores, domain, part);

		ID_SET_FOREACH(core, cores)
			if (spare && !id_set_has(&whole, core)) {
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

void instance_set_threads(const HostState *host, Placement *placement, Plan *plan)
{
	const PlanInput *input = host->input;
	unsigned asked = input->request.threads, inherited = input->inherited_threads;
	unsigned room = NO_LIMIT;

	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet cpus = placement_worker_cpus(host->topology, placement, worker);

		room = MIN(room, id_set_count(&cpus));
	}
	placement->max_threads = asked ?: inherited;
	placement->threads_asked = asked > 0;
	if (asked && placement->kind == LEASE_FIRM && !request_is_elastic(&input->request)) {
		placement->threads = asked;
		if (asked > room)
			plan_note(plan, "%u threads on %u CPU%s will slow each other down", asked,
				  room, plural(room));
	} else {
		unsigned most;

		placement->threads = MIN(asked ?: inherited ?: room, room);
		most = placement_most_threads(host->topology, placement);
		if (!asked && inherited > most)
			plan_note(plan,
				  "OMP_NUM_THREADS is lowered from %u to %u, to fit the job's CPUs",
				  inherited, most);
	}
}

/* The named nodes that have no cores, or with `all` every named node. */
static IdSet named_nodes(const HostState *host, const IdSet *named, bool all)
{
	IdSet found = {};

	ID_SET_FOREACH(index, &host->allowed_nodes) {
		const Node *node = &host->topology->nodes[index];

		if (id_set_has(named, node->id) && (all || node->core_count == 0))
			id_set_add(&found, node->id);
	}
	return found;
}

/* The nodes of the sockets that the cores are in, with or without cores of their own. */
static IdSet nodes_in_sockets_of(const Topology *topology, const IdSet *cores)
{
	IdSet sockets = {}, found = {};

	ID_SET_FOREACH(core, cores)
		id_set_add(&sockets, (int)topology->cores[core].socket);
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		if (id_set_has(&sockets, (int)node->socket))
			id_set_add(&found, node->id);
	return found;
}

/*
 * Adds the memory nodes that the request names. Given a choice, an instance takes those in its own
 * sockets.
 */
static void add_named_memory(const HostState *host, Placement *placement)
{
	const Request *request = &host->input->request;
	bool by_mem_nodes = !id_set_is_empty(&request->mem_nodes);
	bool several =
		request->instances > 1 || request->layout || request->goal == GOAL_THROUGHPUT;
	bool interleaves = request->mem_policy == MEM_POLICY_INTERLEAVE;
	IdSet named = named_nodes(host, by_mem_nodes ? &request->mem_nodes : &request->on_nodes,
				  by_mem_nodes || interleaves);

	if (id_set_is_empty(&named))
		return;
	if (by_mem_nodes ? several : !interleaves) {
		IdSet near = nodes_in_sockets_of(host->topology, &placement->cores);

		id_set_intersect_unless_empty(&named, &near);
	}
	id_set_unite(&placement->mems, &named);
}

/* A process has one policy from its start, so workers in different sockets can only be local. */
static MemPolicy choose_memory_policy(const HostState *host, const Placement *placement,
				      bool workers_apart)
{
	IdSet own_nodes = topology_nodes_of(host->topology, &placement->cores);
	bool named = !id_set_is_empty(&host->input->request.mem_nodes);

	if (id_set_count(&placement->mems) == 1)
		return named ? MEM_POLICY_PREFERRED : MEM_POLICY_LOCAL;
	return !named && workers_apart && id_set_equal(&own_nodes, &placement->mems)
		       ? MEM_POLICY_LOCAL
		       : MEM_POLICY_INTERLEAVE;
}

static Domain domain_of(const HostState *host, const IdSet *cores)
{
	return host_state_domain_for(host, cores, id_set_count(cores));
}

void instance_finish(HostState *host, Placement *placement)
{
	const Request *request = &host->input->request;
	const Topology *topology = host->topology;
	IdSet spare = find_spare_cores(host, &placement->cores);
	Domain widest = DOMAIN_NODE;

	placement->spread = host->input->spread;
	placement->for_gpus = host->input->for_gpus;
	placement->workers =
		placement->spread ? MAX(host->input->guess.workers, 1U) : request_workers(request);
	/* One core's siblings can be more than the quota allows. */
	placement->smt = host->smt && budget_cpu_limit(&host->input->budget) >= host->siblings;
	placement->cpus =
		topology_cpus_of(topology, &placement->cores, &host->allowed_cpus, placement->smt);
	placement->spare_cpus = topology_cpus_of(topology, &spare, &placement->cpus, true);
	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet cpus = placement_worker_cpus(topology, placement, worker);
		IdSet cores = topology_cores_of(topology, &cpus);

		widest = MAX(widest, domain_of(host, &cores));
	}
	add_named_memory(host, placement);
	placement->mem_policy = request->mem_policy;
	if (request->mem_policy <= MEM_POLICY_AUTO)
		placement->mem_policy = choose_memory_policy(
			host, placement,
			placement->spread || widest < domain_of(host, &placement->cores));
	host_state_take(host, placement);
	if (placement->kind != LEASE_BACKGROUND)
		return;
	placement->borrowed_cpus = placement->cpus;
	placement->cores = placement->cpus = placement->spare_cpus = (IdSet){};
}
