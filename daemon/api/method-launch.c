/* Launch: a lease for the calling process, which then becomes the job. */
#include "daemon/allocate/pools.h"
#include "daemon/allocate/queue.h"
#include "daemon/api/methods.h"
#include "daemon/lease/table.h"
#include "daemon/plan/size.h"
#include "daemon/probe/prober.h"

static int caller_of(const Call *call, ProcessId *ret_process, Error *error)
{
	unsigned pid = call->peer->pid;
	ProcStat stat;
	int r = peer_process(call->peer, &stat, error);

	if (r >= 0)
		r = json_read_unsigned(call->parameters, "pid", 1, INT32_MAX, &pid, error);
	if (r > 0)
		r = peer_other_process(call->peer, (pid_t)pid, &stat, error);
	if (r >= 0)
		*ret_process = (ProcessId){ (pid_t)pid, stat.start_time };
	return r;
}

/* Pinned during the turn, so that the caller cannot undo a shrink that comes right after it. */
static int hand_over(Call *call, const Lease *lease, json_t *reply)
{
	if (affinity_set(lease->process.pid, &lease->placement.cpus) >= 0)
		json_object_set_new(reply, "pinned", json_true());
	return call_reply_with_fd(call, reply, ledger_hold(call->manager->ledger, lease));
}

static int grant(Call *call, const Order *order, const Plan *plan, Error *error)
{
	Lease draft = { .state = plan->placement_count == 1 ? LEASE_RUNNING : LEASE_RESERVED };
	Leases leases = {};
	json_t *reply;
	int r;

	r = caller_of(call, &draft.process, error);
	if (r >= 0)
		r = order_commit(call->manager, order, plan, &draft, &leases, error);
	if (r < 0)
		return r;
	reply = order_reply(call->manager, order, plan, &leases);
	r = leases.count == 1 ? hand_over(call, leases.items[0], reply) : call_reply(call, reply);
	free(leases.items);
	return r;
}

static bool lasts_for(const Lease *lease, ProcessId process)
{
	return lease->process.pid == process.pid && lease->process.start_time == process.start_time;
}

/* What the last service stored for this very launch, and did not live to hand over. */
static void withdraw_unanswered(const Call *call, const Order *order)
{
	const Leases *leases = ledger_leases(call->manager->ledger);
	ProcessId process;

	for (size_t i = leases->count; i-- > 0;)
		if (order_has_key_of(order, leases->items[i]) &&
		    caller_of(call, &process, NULL) >= 0 && lasts_for(leases->items[i], process))
			ledger_remove(call->manager->ledger, leases->items[i], "withdrawn");
}

static bool leaves(const IdSet *asked, const IdSet *held)
{
	return !id_set_is_empty(asked) && !id_set_contains(asked, held);
}

static uint64_t bytes_of(const Topology *topology, const IdSet *nodes)
{
	uint64_t bytes = 0;

	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		bytes += id_set_has(nodes, node->id) ? node->bytes : 0;
	return bytes;
}

/* The cores were chosen before the job came, but what it says of itself still holds. */
static int fit_to_job(const Call *call, const Lease *lease, Placement *placement, Error *error)
{
	IdSet nodes = topology_nodes_of(call->manager->topology, &placement->cores);
	Request given;

	/* The order's request has the defaults filled in, and those yield to the lease. */
	if (request_from_json(json_get(call->parameters, "request"), &given, error) < 0)
		return -EINVAL;
	if (leaves(&given.on_nodes, &nodes) || leaves(&given.on_cpus, &placement->cpus) ||
	    (given.cores && given.cores != lease->request.cores &&
	     given.cores + given.spare != id_set_count(&placement->cores))) {
		error_format(error,
			     "lease %s holds CPUs %.200s, which is not what the job asks for",
			     lease->id, ID_SET_TEXT(&placement->cpus));
		error_hint(error, "leave out --cores, --on-cpus and --on-nodes");
		return -ERANGE;
	}
	if (given.memory > bytes_of(call->manager->topology, &placement->mems) ||
	    given.instances > 1 || given.layout ||
	    (given.workers && given.workers != placement->workers) ||
	    (given.smt && !placement->smt) ||
	    (given.spare && given.spare != lease->request.spare) ||
	    (given.all_cores && !lease->request.all_cores)) {
		error_format(error, "lease %s was not made for this request", lease->id);
		error_hint(error, "--memory, --instances, --workers, --spare, --smt and --cores "
				  "all belong to the reservation or pool");
		return -ERANGE;
	}
	placement->memory = MAX(placement->memory, given.memory);
	if (given.threads)
		placement->threads = given.threads;
	if (given.dtype != DTYPE_UNSET && given.dtype != DTYPE_AUTO)
		placement->dtype = given.dtype;
	if (given.mem_policy > MEM_POLICY_AUTO)
		placement->mem_policy = given.mem_policy;
	return 0;
}

static int take_up(Call *call, const Order *order, Error *error)
{
	Manager *manager = call->manager;
	ProcessId process;
	Lease *lease;
	int r;

	r = lease_of_call(call, &lease, error);
	if (r >= 0)
		r = caller_of(call, &process, error);
	if (r < 0)
		return r;
	/* The same process asks again when a restart has cost it the reply. */
	if (lease->state != LEASE_RESERVED && !lasts_for(lease, process))
		return error_set(error, -EINVAL, "lease %s is already taken up, by process %d",
				 lease->id, lease->process.pid);
	r = lease_check_budget(lease, &order->budget, error)
		    ?: fit_to_job(call, lease, &lease->placement, error);
	if (r < 0)
		return r;
	lease->state = LEASE_RUNNING;
	lease->expires = 0;
	lease->uid = order->uid;
	lease->budget = order->budget;
	if (!lease->request.threads && !order->request.threads && order->inherited_threads)
		lease->placement.threads = MIN(lease->placement.threads, order->inherited_threads);
	memcpy(lease->name, order->name, sizeof(lease->name));
	ledger_set_process(manager->ledger, lease, process);
	r = ledger_update(manager->ledger, lease, "taken up", error);
	if (r < 0)
		return r;
	return hand_over(call, lease,
			 leases_to_reply(manager, &(Leases){ &lease, 1 }, "As it was reserved."));
}

/* A job without a size has the whole pool, beside the instance that it replaces. */
static int join_pool(Call *call, Order *order, const char *name, Error *error)
{
	Placement placement;
	Plan plan = { .placements = &placement, .placement_count = 1 };
	Lease *pool;
	int r;

	r = pools_find(call, name, &pool, error);
	if (r < 0)
		return r;
	memcpy(order->parent, pool->id, sizeof(order->parent));
	if (request_is_sized(&order->request) || order->request.instances ||
	    order->request.layout || order->request.workers) {
		if (!json_get(call->parameters, "if_full"))
			order->if_full = IF_FULL_SHARE;
		return queue_submit(call, order, grant, error);
	}
	placement = pool->placement;
	r = lease_check_budget(pool, &order->budget, error)
		    ?: fit_to_job(call, pool, &placement, error);
	if (r < 0)
		return r;
	placement.kind = LEASE_SHARED;
	placement.memory = 0;
	placement.threads = MIN(placement.threads, order->inherited_threads ?: NO_LIMIT);
	plan.basis = pool->basis;
	snprintf(plan.reason, sizeof(plan.reason), "All the cores of pool %s.", pool->name);
	return grant(call, order, &plan, error);
}

/* With its size and precision settled, no measurement would change the launch. */
static bool needs_probe(Manager *manager, const Order *order)
{
	const Request *request = &order->request;

	if (order->records.count || ((request_is_sized(request) || order->ranks) &&
				     request->dtype != DTYPE_AUTO && request->goal == GOAL_LATENCY))
		return false;
	return prober_is_needed(manager->prober, request, &order->budget, order->uid);
}

int method_launch(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	_cleanup_(order_clear) Order order = {};
	Manager *manager = call->manager;
	const char *pool = NULL;
	bool may_probe = false;
	int r;

	if (manager->topology->simulated)
		return error_set(error, -EOPNOTSUPP,
				 "the service simulates another machine, so it launches nothing");
	if (order_from_call(call, &order, error) < 0 ||
	    json_read_string(call->parameters, "pool", &pool, error) < 0 ||
	    json_read_boolean(call->parameters, "may_probe", &may_probe, error) < 0)
		return -EINVAL;
	if (pool && json_get(call->parameters, "lease"))
		return error_set(error, -EINVAL, "give a lease or a pool, not both");
	r = ledger_begin(manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	if (json_get(call->parameters, "lease"))
		return take_up(call, &order, error);
	withdraw_unanswered(call, &order);
	if (pool)
		return join_pool(call, &order, pool, error);
	order_find_parent(manager, &order, call->peer->pid);
	if (may_probe && !order.parent[0] && needs_probe(manager, &order)) {
		_cleanup_(plan_clear) Plan plan = {};

		/* A request that is refused anyway is not worth a probe. */
		if (order_plan(manager, &order, &plan, NULL) >= 0 && plan.basis != BASIS_PROFILE)
			return error_set(error, -ENODATA,
					 "this host is not probed for the request");
	}
	return queue_submit(call, &order, grant, error);
}
