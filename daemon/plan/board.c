#include "daemon/plan/board.h"

#include "daemon/plan/choose.h"

/* Stands for a node whose size is unknown, and can still be added up. */
#define AMPLE_BYTES (UINT64_C(1) << 50)
#define SLOW_KINDS_MAX 2

static int check_named_nodes(const PlanInput *input, Error *error)
{
	const Topology *topology = input->topology;

	ID_SET_FOREACH(id, &input->request.on_nodes)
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

static int find_allowed_cpus(Board *board, Error *error)
{
	const PlanInput *input = board->input;
	const Request *request = &input->request;
	IdSet *cpus = &board->allowed_cpus, outside = request->on_cpus;

	*cpus = board->topology->cpus;
	if (!id_set_is_empty(&input->budget.cpus))
		id_set_intersect(cpus, &input->budget.cpus);
	if (input->parent) {
		IdSet held = topology_cpus_of(board->topology, &input->parent->placement.cores,
					      NULL, true);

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

static int find_allowed_cores(Board *board, Error *error)
{
	const Request *request = &board->input->request;
	const Topology *topology = board->topology;
	IdSet unreserved, reserved = topology_cores_of(topology, &board->input->reserved_cpus);

	board->allowed = topology_cores_of(topology, &board->allowed_cpus);
	if (!id_set_is_empty(&request->on_nodes))
		ID_SET_FOREACH(core, &board->allowed)
			if (!id_set_has(&request->on_nodes,
					topology->nodes[topology->cores[core].node].id))
				id_set_remove(&board->allowed, core);
	if (id_set_is_empty(&board->allowed))
		return error_set(error, -ERANGE,
				 "node %.200s has none of the CPUs that the job may use (%.200s)",
				 ID_SET_TEXT(&request->on_nodes),
				 ID_SET_TEXT(&board->allowed_cpus));
	unreserved = board->allowed;
	id_set_subtract(&unreserved, &reserved);
	if (!id_set_is_empty(&request->on_cpus) && !request->cores && !request->threads &&
	    !id_set_equal(&unreserved, &board->allowed))
		return error_set(error, -ERANGE,
				 "--on-cpus names cores that numapind.conf reserves (CPUs %.200s)",
				 ID_SET_TEXT(&board->input->reserved_cpus));
	board->on_reserved = id_set_is_empty(&unreserved);
	if (!board->on_reserved)
		board->allowed = unreserved;
	board->isolated = topology_cores_of(topology, &topology->isolated_cpus);
	if (!id_set_is_empty(&request->on_cpus) ||
	    id_set_contains(&board->isolated, &board->allowed))
		board->isolated = (IdSet){};
	return 0;
}

static void count_limits(Board *board)
{
	board->siblings = 1;
	if (board->input->request.smt)
		ID_SET_FOREACH(index, &board->allowed) {
			const Core *core = &board->topology->cores[index];
			unsigned count = 0;

			for (unsigned i = 0; i < core->cpu_count; i++)
				count += id_set_has(&board->allowed_cpus, core->cpus[i]);
			board->siblings = MAX(board->siblings, count);
		}
	board->quota_cores = MAX(budget_cpu_limit(&board->input->budget) / board->siblings, 1U);
	board->user_cores = board->input->parent ? NO_LIMIT : board->input->user_limit ?: NO_LIMIT;
}

static void find_memory(Board *board)
{
	const PlanInput *input = board->input;
	const IdSet *named = &input->request.on_nodes;
	IdSet in_budget = {};

	for (unsigned i = 0; i < board->topology->node_count; i++) {
		const Node *node = &board->topology->nodes[i];

		board->node_room[i] = board->node_size[i] = node->bytes ?: AMPLE_BYTES;
		if (!id_set_is_empty(&input->budget.mems) &&
		    !id_set_has(&input->budget.mems, node->id))
			continue;
		id_set_add(&in_budget, (int)i);
		if (id_set_is_empty(named) || id_set_has(named, node->id))
			id_set_add(&board->allowed_nodes, (int)i);
	}
	if (id_set_is_empty(&board->allowed_nodes))
		board->allowed_nodes = in_budget;
}

static void book_memory(Board *board, const Placement *placement)
{
	uint64_t each;

	if (!placement->memory || id_set_is_empty(&placement->mems))
		return;
	each = placement->memory / id_set_count(&placement->mems);
	ID_SET_FOREACH(id, &placement->mems) {
		int node = topology_node_index(board->topology, id);

		if (node >= 0)
			board->node_room[node] -= MIN(each, board->node_room[node]);
	}
}

static bool has_nested(const Leases *leases, const Lease *lease)
{
	LEASES_FOREACH(other, leases)
		if (other->parent[0] && streq(other->parent, lease->id))
			return true;
	return false;
}

static void add_lease(Board *board, Lease *lease)
{
	const Placement *placement = &lease->placement;
	const PlanInput *input = board->input;
	bool own = lease->uid == input->uid;
	unsigned size = 0;
	int donor = -1;

	/* Moving a lease from under those nested in it would break their promises. */
	if (placement->kind == LEASE_ELASTIC && input->may_shrink && lease_is_movable(lease) &&
	    !input->count_jobs && !has_nested(input->leases, lease))
		donor = (int)board->donor_count++;
	ID_SET_FOREACH(core, &placement->cores) {
		size++;
		board->cores[core].lease_count++;
		if (placement->kind == LEASE_SHARED) {
			id_set_add(&board->busy, core);
			continue;
		}
		board->cores[core].donor = donor;
		id_set_remove(&board->free, core);
		if (own)
			id_set_add(&board->own, core);
		else if (placement->kind == LEASE_FIRM)
			id_set_add(&board->others_firm, core);
	}
	if (donor >= 0)
		board->donors[donor] = (Donor){ lease, size };
	if (own && placement->kind != LEASE_SHARED && board->user_cores != NO_LIMIT)
		board->user_cores -= MIN(size, board->user_cores);
	book_memory(board, placement);
}

static void add_leases_and_load(Board *board)
{
	const PlanInput *input = board->input;
	const char *parent = input->parent ? input->parent->id : "";

	/* Inside a lease, the load is the job's own. */
	if (!input->parent)
		board->busy = topology_cores_of(board->topology, &input->busy_cpus);
	LEASES_FOREACH(lease, input->leases)
		if (lease != input->replaced && lease->state != LEASE_WAITING &&
		    streq(lease->parent, parent))
			add_lease(board, lease);
	/* What a lease has booked and touched is in both figures, so they are not added. */
	for (unsigned i = 0; input->node_free && i < board->topology->node_count; i++)
		board->node_room[i] = MIN(board->node_room[i], input->node_free[i]);
}

static void rate_cores(Board *board)
{
	const Lease *replaced = board->input->replaced;
	IdSet slow = choose_slow_nodes(board->input->records, board->input->tolerance);

	ID_SET_FOREACH(index, &board->allowed) {
		const Core *core = &board->topology->cores[index];

		board->cores[index].penalty =
			(replaced && !id_set_has(&replaced->placement.cores, index)) *
				PENALTY_AWAY +
			id_set_has(&slow, board->topology->nodes[core->node].id) *
				PENALTY_SLOW_NODE +
			MIN(core->kind, SLOW_KINDS_MAX) * PENALTY_SLOW_KIND +
			id_set_has(&board->busy, index) * PENALTY_BUSY;
	}
}

static int build(const PlanInput *input, bool idle, Board *board, Error *error)
{
	const Topology *topology = input->topology;

	*board = (Board){
		.input = input,
		.topology = topology,
		.cores = calloc(topology->core_count, sizeof(BoardCore)),
		.donors = calloc(input->leases->count + 1, sizeof(Donor)),
		.node_room = calloc(topology->node_count, sizeof(uint64_t)),
		.node_size = calloc(topology->node_count, sizeof(uint64_t)),
	};
	if (!board->cores || !board->donors || !board->node_room || !board->node_size)
		return -ENOMEM;
	if (check_named_nodes(input, error) < 0 || find_allowed_cpus(board, error) < 0 ||
	    find_allowed_cores(board, error) < 0)
		return -ERANGE;
	for (unsigned i = 0; i < topology->core_count; i++)
		board->cores[i].donor = -1;
	board->free = board->allowed;
	count_limits(board);
	find_memory(board);
	if (id_set_is_empty(&board->allowed_nodes))
		return error_set(error, -ERANGE,
				 "the job may use only node %.200s, which has no memory",
				 ID_SET_TEXT(&input->budget.mems));
	if (!idle)
		add_leases_and_load(board);
	rate_cores(board);
	return 0;
}

int board_build(const PlanInput *input, Board *board, Error *error)
{
	return build(input, false, board, error);
}

int board_build_idle(const PlanInput *input, Board *board, Error *error)
{
	return build(input, true, board, error);
}

void board_clear(Board *board)
{
	free(board->cores);
	free(board->donors);
	free(board->node_room);
	free(board->node_size);
}

void board_take(Board *board, const Placement *placement)
{
	ID_SET_FOREACH(core, &placement->cores) {
		board->cores[core].lease_count++;
		if (placement->kind == LEASE_SHARED)
			continue;
		id_set_remove(&board->free, core);
		id_set_add(&board->own, core);
		if (board->user_cores && board->user_cores != NO_LIMIT)
			board->user_cores--;
	}
	book_memory(board, placement);
}

IdSet board_in_node(const Board *board, const IdSet *cores, unsigned node)
{
	IdSet part = {};

	for (int core = 0; core < (int)board->topology->core_count; core++)
		if (board->topology->cores[core].node == node && id_set_has(cores, core))
			id_set_add(&part, core);
	return part;
}

IdSet board_in_package(const Board *board, const IdSet *cores, unsigned package)
{
	IdSet part = {};

	for (int core = 0; core < (int)board->topology->core_count; core++)
		if (board->topology->cores[core].package == package && id_set_has(cores, core))
			id_set_add(&part, core);
	return part;
}

static unsigned longest_run(const Board *board, const IdSet *cores, bool by_node)
{
	unsigned most = 0, run = 0;
	const Core *last = NULL;

	ID_SET_FOREACH(index, cores) {
		const Core *core = &board->topology->cores[index];

		if (last &&
		    (core->package != last->package || (by_node && core->node != last->node)))
			run = 0;
		run++;
		most = MAX(most, run);
		last = core;
	}
	return most;
}

unsigned board_most_in_node(const Board *board, const IdSet *cores)
{
	return longest_run(board, cores, true);
}

unsigned board_most_in_package(const Board *board, const IdSet *cores)
{
	return longest_run(board, cores, false);
}
