#include "daemon/plan/host-state.h"

#include "daemon/plan/bounds.h"
#include "daemon/plan/divide.h"
#include "daemon/plan/weight.h"

/* Stands for a node whose size is unknown, and can still be added up. */
#define AMPLE_BYTES (UINT64_C(1) << 50)
#define SLOW_KINDS_MAX 2
/* In cores: what even an idle job adds to its node, so that many do not gather on one. */
#define LOAD_MIN 0.25

static int check_named_nodes(const Topology *topology, const IdSet *named, Error *error)
{
	ID_SET_FOREACH(id, named)
		if (topology_node_index(topology, id) < 0) {
			IdSet nodes = {};

			ARRAY_FOREACH(node, topology->nodes, topology->node_count)
				id_set_add(&nodes, node->id);
			return error_set(error, -ERANGE,
					 "there is no node %d with memory: the nodes are %.200s",
					 id, ID_SET_TEXT(&nodes));
		}
	return 0;
}

static int check_nodes(const PlanInput *input, Error *error)
{
	const IdSet *mems = &input->request.mem_nodes, *allowed = &input->budget.mems;

	if (check_named_nodes(input->topology, &input->request.on_nodes, error) < 0 ||
	    check_named_nodes(input->topology, mems, error) < 0)
		return -ERANGE;
	if (!id_set_is_empty(allowed) && !id_set_contains(allowed, mems))
		return error_set(error, -ERANGE,
				 "--mem-nodes names %.200s, but the job may use only node %.200s",
				 ID_SET_TEXT(mems), ID_SET_TEXT(allowed));
	return 0;
}

static int find_allowed_cpus(HostState *host, Error *error)
{
	const PlanInput *input = host->input;
	const Request *request = &input->request;
	IdSet *cpus = &host->allowed_cpus, outside = request->on_cpus;

	*cpus = *topology_cpus_or_all(host->topology, &input->budget.cpus);
	id_set_intersect(cpus, &host->topology->cpus);
	if (input->parent) {
		IdSet held = topology_cpus_of(host->topology, &input->parent->placement.cores, NULL,
					      true);

		id_set_intersect(cpus, &held);
	}
	if (id_set_is_empty(cpus))
		return error_set(error, -ERANGE,
				 "none of the CPUs that the job may use (%.200s) %s",
				 ID_SET_TEXT(&input->budget.cpus),
				 input->parent ? "is in the lease that it draws on" : "is online");
	if (id_set_is_empty(&request->on_cpus))
		return 0;
	id_set_subtract(&outside, cpus);
	if (!id_set_is_empty(&outside))
		return error_set(error, -ERANGE,
				 "--on-cpus names %.200s, but the job may use only CPUs %.200s",
				 ID_SET_TEXT(&outside), ID_SET_TEXT(cpus));
	*cpus = request->on_cpus;
	return 0;
}

static int find_allowed_cores(HostState *host, Error *error)
{
	const Request *request = &host->input->request;
	const Topology *topology = host->topology;
	IdSet unreserved, reserved = topology_cores_of(topology, &host->input->reserved_cpus);

	host->allowed = topology_cores_of(topology, &host->allowed_cpus);
	if (!id_set_is_empty(&request->on_nodes))
		host->allowed = topology_cores_on(topology, &host->allowed, &request->on_nodes);
	if (id_set_is_empty(&host->allowed))
		return error_set(error, -ERANGE,
				 "node %.200s has none of the CPUs that the job may use (%.200s)",
				 ID_SET_TEXT(&request->on_nodes), ID_SET_TEXT(&host->allowed_cpus));
	unreserved = host->allowed;
	id_set_subtract(&unreserved, &reserved);
	if (!id_set_is_empty(&request->on_cpus) && !request->cores && !request->threads &&
	    !id_set_equal(&unreserved, &host->allowed))
		return error_set(error, -ERANGE,
				 "--on-cpus names cores that numapind.conf reserves (CPUs %.200s)",
				 ID_SET_TEXT(&host->input->reserved_cpus));
	host->on_reserved = id_set_is_empty(&unreserved);
	if (!host->on_reserved)
		host->allowed = unreserved;
	host->isolated = topology_cores_of(topology, &topology->isolated_cpus);
	if (!id_set_is_empty(&request->on_cpus) || id_set_contains(&host->isolated, &host->allowed))
		host->isolated = (IdSet){};
	return 0;
}

void host_state_set_smt(HostState *host, bool smt)
{
	host->smt = smt;
	host->siblings = smt ? topology_siblings_in(host->topology, &host->allowed_cpus) : 1;
	host->quota_cores = MAX(budget_cpu_limit(&host->input->budget) / host->siblings, 1U);
}

uint64_t host_state_room(const HostState *host, const IdSet *nodes)
{
	uint64_t room = 0;

	ID_SET_FOREACH(node, nodes)
		room += host->nodes[node].room;
	return room;
}

Domain host_state_domain_for(const HostState *host, const IdSet *within, unsigned count)
{
	Domain domain = DOMAIN_NODE;

	while (domain < DOMAIN_HOST &&
	       count > topology_most_cores_in(host->topology, within, domain))
		domain++;
	return domain;
}

/*
 * The guessed size of the weights, or 0 if not every instance's copy fits. The instances then page
 * the weights in from their file, or share them through it.
 */
static uint64_t guessed_memory(const HostState *host)
{
	const Request *request = &host->input->request;
	uint64_t bytes = host->input->guess.bytes, copies = 0;

	if (!bytes || request->layout)
		return 0;
	if (request->instances <= 1)
		return bytes <= host_state_room(host, &host->allowed_nodes) ? bytes : 0;
	ID_SET_FOREACH(node, &host->allowed_nodes)
		if (host->topology->nodes[node].core_count)
			copies += host->nodes[node].room / bytes;
	return copies >= request->instances ? bytes : 0;
}

static void find_memory(HostState *host)
{
	const PlanInput *input = host->input;
	const Request *request = &input->request;
	const IdSet *named =
		id_set_is_empty(&request->mem_nodes) ? &request->on_nodes : &request->mem_nodes;
	IdSet in_budget = {};

	for (unsigned i = 0; i < host->topology->node_count; i++) {
		const Node *node = &host->topology->nodes[i];

		host->nodes[i].room = node->bytes ?: AMPLE_BYTES;
		if (node->core_count)
			host->largest_node = MAX(host->largest_node, host->nodes[i].room);
		if (!id_set_is_empty(&input->budget.mems) &&
		    !id_set_has(&input->budget.mems, node->id))
			continue;
		id_set_add(&in_budget, (int)i);
		if (id_set_is_empty(named) || id_set_has(named, node->id))
			id_set_add(&host->allowed_nodes, (int)i);
	}
	if (id_set_is_empty(&host->allowed_nodes))
		host->allowed_nodes = in_budget;
	host->memory = request->memory ?: guessed_memory(host);
}

static void use_nodes(HostState *host, const IdSet *mems, uint64_t bytes, unsigned decoding)
{
	unsigned count = bytes || decoding ? id_set_count(mems) : 0;

	for (int id = -1, left = (int)count; left-- > 0;) {
		int index = topology_node_index(host->topology, id = id_set_next(mems, id));
		NodeState *node = &host->nodes[MAX(index, 0)];

		if (index < 0)
			continue;
		node->room -= MIN(bytes / count, node->room);
		node->decoding += howmany(decoding, count);
	}
}

static void add_load(HostState *host, const IdSet *cores, double load)
{
	double each = MAX(load, LOAD_MIN) / MAX(id_set_count(cores), 1U);

	ID_SET_FOREACH(core, cores) {
		host->nodes[host->topology->cores[core].node].load += each;
		host->cores[core].penalty = PENALTY_USED;
	}
}

/* Whether the lease may shrink. A parent may not: its nested leases would lose their cores. */
static bool yields(const PlanInput *input, const Lease *lease, const Leases *parents)
{
	return lease_own_kind(lease) == LEASE_ELASTIC && !input->keep_others &&
	       !input->count_jobs && lease_is_movable(lease) && !leases_find(parents, lease->id);
}

/* Until it has been measured, a job counts as working. A lighter one counts for less. */
static double load_of(const Lease *lease, const Lease *newcomer, const IdSet *mask)
{
	double load = lease->use.known ? lease->use.average : id_set_count(mask);
	unsigned theirs = weight_beside(lease, lease_account(newcomer));
	unsigned ours = weight_beside(newcomer, lease_account(lease));

	return theirs < ours ? load * theirs / ours : load;
}

static int add_lease(HostState *host, const Lease *lease, const Lease *newcomer,
		     const Leases *parents)
{
	const Placement *placement = &lease->placement;
	const PlanInput *input = host->input;
	IdSet mask = placement_mask_cores(host->topology, placement);
	bool own = lease_account(lease) == input->uid, yielding = yields(input, lease, parents);
	unsigned held = yielding ? lease_floor(lease) : id_set_count(&placement->cores);

	use_nodes(host, &placement->mems, placement->memory, 0);
	ID_SET_FOREACH(core, &placement->cores)
		host->cores[core].lease_count++;
	if (placement->kind == LEASE_BACKGROUND || yielding)
		add_load(host, &mask, yielding ? load_of(lease, newcomer, &mask) : 0);
	else if (placement->kind == LEASE_SHARED)
		id_set_unite(&host->busy, &placement->cores);
	/* Its job could not be moved off the cores that it has borrowed. */
	else if (!lease_is_movable(lease))
		id_set_unite(&host->planned, &mask);
	if (placement->kind == LEASE_FIRM && !lease_is_own(lease, input->uid))
		id_set_unite(&host->others_firm, &placement->cores);
	if (own && placement->kind != LEASE_SHARED) {
		id_set_unite(&host->own, &placement->cores);
		if (host->user_cores != NO_LIMIT)
			host->user_cores -= MIN(held, host->user_cores);
	}
	if (yielding && placement->kind == LEASE_ELASTIC && !id_set_is_empty(&placement->cores)) {
		id_set_unite(&host->elastic, &placement->cores);
		host->nodes[host->topology->cores[id_set_first(&placement->cores)].node].jobs++;
		if (own)
			id_set_unite(&host->own_elastic, &placement->cores);
	}
	return yielding ? leases_add(&host->yielding, lease) : 0;
}

/* What the replaced lease has booked counts as free, since its job is the one to place. */
static uint64_t free_bytes(const PlanInput *input, unsigned node)
{
	const Placement *own = input->replaced ? &input->replaced->placement : NULL;
	uint64_t bytes = MIN(input->node_free[node], AMPLE_BYTES);

	if (own && id_set_has(&own->mems, input->topology->nodes[node].id))
		bytes += own->memory / id_set_count(&own->mems);
	return bytes;
}

static int add_leases_and_load(HostState *host)
{
	_cleanup_(leases_clear) Leases parents = {};
	const PlanInput *input = host->input;
	FreeCores cores = leases_free_cores(input->leases, host->topology, input->parent,
					    &(IdSet){}, input->replaced);
	Lease newcomer;

	lease_draft(input, &(Placement){ .workers = 1 }, &newcomer);
	if (leases_list_parents(input->leases, &parents) < 0)
		return -ENOMEM;
	id_set_intersect(&host->free, &cores.unowned);
	/* Inside a lease, the load is the job's own. */
	if (!input->parent)
		host->busy = topology_cores_of(host->topology, &input->busy_cpus);
	LEASES_FOREACH(lease, input->leases) {
		bool sibling = lease_is_child_of(lease, input->parent);

		if (lease == input->replaced || lease == input->parent ||
		    lease->state == LEASE_WAITING)
			continue;
		if (sibling && add_lease(host, lease, &newcomer, &parents) < 0)
			return -ENOMEM;
		/* A memory bus is shared with the jobs outside the parent too. */
		if ((sibling || !lease->parent[0]) && request_is_bandwidth_bound(&lease->request))
			use_nodes(host, &lease->placement.mems, 0,
				  id_set_count(&lease->placement.cores));
	}
	id_set_subtract(&host->free, &host->planned);
	/* Take the minimum: memory that is booked and in use is already missing from both. */
	for (unsigned i = 0; input->node_free && i < host->topology->node_count; i++)
		host->nodes[i].room = MIN(host->nodes[i].room, free_bytes(input, i));
	return 0;
}

static void rate_cores(HostState *host)
{
	const Lease *replaced = host->input->replaced;
	IdSet had = replaced ? replaced->placement.cores : (IdSet){};
	IdSet slow = choose_slow_nodes(host->input->records, host->input->tolerance);

	ID_SET_FOREACH(index, &host->allowed) {
		const Core *core = &host->topology->cores[index];

		host->cores[index].penalty +=
			(replaced && !id_set_has(&had, index)) * PENALTY_AWAY +
			id_set_has(&slow, host->topology->nodes[core->node].id) *
				PENALTY_SLOW_NODE +
			MIN(core->kind, SLOW_KINDS_MAX) * PENALTY_SLOW_KIND +
			id_set_has(&host->busy, index) * PENALTY_BUSY;
	}
}

int host_state_build(const PlanInput *input, bool idle, HostState *host, Error *error)
{
	const Topology *topology = input->topology;

	*host = (HostState){
		.input = input,
		.topology = topology,
		.cores = calloc(topology->core_count, sizeof(CoreState)),
		.nodes = calloc(topology->node_count, sizeof(NodeState)),
		.user_cores = input->parent ? NO_LIMIT : input->user_limit ?: NO_LIMIT,
	};
	if (!host->cores || !host->nodes)
		return -ENOMEM;
	if (check_nodes(input, error) < 0 || find_allowed_cpus(host, error) < 0 ||
	    find_allowed_cores(host, error) < 0)
		return -ERANGE;
	host->free = host->allowed;
	host_state_set_smt(host, input->request.smt);
	find_memory(host);
	if (id_set_is_empty(&host->allowed_nodes))
		return error_set(error, -ERANGE,
				 "the job may use only node %.200s, which has no memory",
				 ID_SET_TEXT(&input->budget.mems));
	if (!idle && add_leases_and_load(host) < 0)
		return -ENOMEM;
	rate_cores(host);
	host->free_at_start = id_set_count(&host->free);
	host->room_at_start = host_state_room(host, &host->allowed_nodes);
	return 0;
}

void host_state_clear(HostState *host)
{
	free(host->cores);
	leases_clear(&host->yielding);
	free(host->nodes);
}

int host_state_copy(const HostState *host, HostState *ret_copy)
{
	const Topology *topology = host->topology;

	*ret_copy = *host;
	ret_copy->yielding = (Leases){};
	ret_copy->cores = calloc(topology->core_count, sizeof(CoreState));
	ret_copy->nodes = calloc(topology->node_count, sizeof(NodeState));
	if (!ret_copy->cores || !ret_copy->nodes)
		return -ENOMEM;
	memcpy(ret_copy->nodes, host->nodes, topology->node_count * sizeof(NodeState));
	for (unsigned i = 0; i < topology->core_count; i++)
		ret_copy->cores[i].penalty = host->cores[i].penalty;
	return 0;
}

IdSet host_state_without_isolated(const HostState *host, const IdSet *within)
{
	IdSet usable = *within;

	id_set_subtract(&usable, &host->isolated);
	return id_set_is_empty(&usable) ? *within : usable;
}

void host_state_add_all_memory(const HostState *host, IdSet *mems)
{
	ID_SET_FOREACH(node, &host->allowed_nodes)
		id_set_add(mems, host->topology->nodes[node].id);
}

Pressure host_state_pressure(const HostState *host, unsigned node)
{
	const Request *request = &host->input->request;
	const Node *nodes = host->topology->nodes;
	Pressure pressure = { host->nodes[node].decoding };

	if (!request_is_bandwidth_bound(request) || !request_spreads(request))
		return (Pressure){};
	for (unsigned i = 0; i < host->topology->node_count; i++)
		if (nodes[i].socket == nodes[node].socket)
			pressure.on_socket += host->nodes[i].decoding;
	return pressure;
}

/* Guessed weights are not booked, but the plan's next instance has to allow for them. */
void host_state_take(HostState *host, const Placement *placement)
{
	const Request *request = &host->input->request;
	unsigned held = placement->kind == LEASE_FIRM ? id_set_count(&placement->cores)
						      : request->min_cores ?: 1;

	ID_SET_FOREACH(core, &placement->cores)
		host->cores[core].lease_count++;
	if (placement->kind != LEASE_SHARED)
		id_set_unite(&host->planned, &placement->cores);
	if (placement->kind == LEASE_FIRM || placement->kind == LEASE_ELASTIC) {
		id_set_subtract(&host->free, &placement->cores);
		id_set_unite(&host->own, &placement->cores);
		if (host->user_cores != NO_LIMIT)
			host->user_cores -= MIN(held, host->user_cores);
	}
	use_nodes(host, &placement->mems, request->memory ? placement->memory : host->memory,
		  request_is_bandwidth_bound(request) ? id_set_count(&placement->cores) : 0);
}
