/* Where a re-pin goes, and when it is refused. */
#include "daemon/allocate/repin.h"
#include "daemon/plan/size.h"
#include "daemon/process/load.h"
#include "lib/text.h"

static bool is_leased(const Lease *job)
{
	return job->id[0];
}

static bool is_elastic(const Repin *repin, const Lease *job)
{
	return repin->order.request.elastic ||
	       (is_leased(job) && job->placement.kind != LEASE_FIRM);
}

static uint64_t resident_on(const Repin *repin, int node)
{
	char key[16];

	snprintf(key, sizeof(key), "%d", node);
	return MAX(json_get_integer(repin->resident, key), 0);
}

/* Where its memory is, so that the least has to move. */
static IdSet home_nodes(const Topology *topology, const Repin *repin, const Lease *job)
{
	IdSet nodes = {}, cpu = {}, core;
	const Node *fullest = NULL;

	if (is_leased(job))
		return job->placement.mems;
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		if (resident_on(repin, node->id) > (fullest ? resident_on(repin, fullest->id) : 0))
			fullest = node;
	if (fullest) {
		id_set_add(&nodes, fullest->id);
		return nodes;
	}
	id_set_add(&cpu, repin->stat.last_cpu);
	core = topology_cores_of(topology, &cpu);
	return topology_nodes_of(topology, &core);
}

static void order_for(Manager *manager, const Repin *repin, const Lease *job, Order *order)
{
	Request *request = &order->request;

	*order = repin->order;
	order->budget = (Budget){};
	(void)budget_of_process(repin->target.pid, &order->budget);
	order->uid = job->uid;
	request->instances = 1;
	request->mem_policy = is_leased(job) ? job->placement.mem_policy : MEM_POLICY_LOCAL;
	if (id_set_is_empty(&order->preferred_nodes))
		order->preferred_nodes = home_nodes(manager->topology, repin, job);
	if (is_leased(job)) {
		request->memory = request->memory ?: job->placement.memory;
		request->dtype = job->placement.dtype;
		memcpy(order->parent, job->parent, sizeof(order->parent));
		memcpy(order->replaced, job->id, sizeof(order->replaced));
		return;
	}
	snprintf(order->name, sizeof(order->name), "%s", repin->stat.name);
	order->current_cpu = repin->stat.last_cpu;
	order->own_load = repin->busy.cpus;
	id_set_add(&order->own_load, repin->stat.last_cpu);
}

static int plan_in_or_out_of_parent(Manager *manager, Order *order, Plan *plan, Error *error)
{
	int r = order_plan(manager, order, plan, error);

	if (r != -ERANGE || !order->parent[0])
		return r;
	order->parent[0] = '\0';
	return order_plan(manager, order, plan, error);
}

static int plan_for_busy_threads(Manager *manager, const Repin *repin, const Lease *job,
				 Order *order, Plan *plan, Error *error)
{
	Request *request = &order->request;
	int r;

	if (!repin->busy.finished)
		return -EAGAIN;
	request->elastic = is_elastic(repin, job);
	if (repin->busy.threads) {
		request->threads =
			MIN(howmany(repin->busy.threads, request_workers(request)), ID_SET_SIZE);
		order->size_reason = "for the threads that are busy";
	} else {
		request->cores =
			is_leased(job) ? MAX(job->max_cores, 1U) : request_workers(request);
		order->size_reason = is_leased(job) ? "as before, since no thread is busy"
						    : "since no thread is busy";
	}
	r = plan_in_or_out_of_parent(manager, order, plan, error);
	if (r != -ERANGE || request->elastic)
		return r;
	/* It has more busy threads than it could ever have cores. */
	request->elastic = order->always_firm = true;
	r = order_plan(manager, order, plan, error);
	request->elastic = false;
	return r;
}

static int plan_as_reserved(const Lease *reservation, Order *order, Plan *plan, Error *error)
{
	int r = lease_check_budget(reservation, &order->budget, error);

	if (r < 0)
		return r;
	plan->placements = malloc(sizeof(Placement));
	if (!plan->placements)
		return -ENOMEM;
	plan->placements[plan->placement_count++] = reservation->placement;
	plan->placements[0].mem_policy = order->request.mem_policy;
	plan->basis = reservation->basis;
	snprintf(plan->reason, sizeof(plan->reason), "As it was reserved.");
	order->request = reservation->request;
	memcpy(order->parent, reservation->parent, sizeof(order->parent));
	return 0;
}

static int check_crowding(const Repin *repin, const Lease *job, const Order *order,
			  const Placement *placement, Error *error)
{
	unsigned had = MIN(id_set_count(&repin->move.remap.from), budget_cpu_limit(&order->budget));
	unsigned cpus = id_set_count(&placement->cpus);

	if (repin->force || is_elastic(repin, job) || cpus >= had ||
	    cpus >= repin->move.before.thread_count)
		return 0;
	if (!repin->busy.finished)
		return -EAGAIN;
	if (repin->busy.threads <= cpus)
		return 0;
	error_format(error,
		     "the job has %u busy threads and would get %u CPU%s: threads that spin while "
		     "they wait for each other can run 25 times slower there",
		     repin->busy.threads, cpus, plural(cpus));
	error_hint(error, "give it more cores, start it again with fewer threads, or use --force");
	return -ETXTBSY;
}

static int check_room(const Topology *topology, const Repin *repin, const IdSet *mems, Error *error)
{
	_cleanup_(freep) uint64_t *node_free = repin->resident ? load_node_free(topology) : NULL;
	double needed = 0, room = 0;

	for (unsigned i = 0; node_free && i < topology->node_count; i++)
		if (id_set_has(mems, topology->nodes[i].id))
			room += (double)node_free[i];
		else
			needed += (double)resident_on(repin, topology->nodes[i].id);
	if (needed <= room)
		return 0;
	error_format(error,
		     "no room for the job's pages: %s would move, and node %.200s has %s free",
		     SIZE_TEXT((uint64_t)MIN(needed, 0x1p63)), ID_SET_TEXT(mems),
		     SIZE_TEXT((uint64_t)room));
	error_hint(error, "say with --memory how much it needs, or use --no-migrate");
	return -EBUSY;
}

int repin_plan(Manager *manager, const Repin *repin, const Lease *job, const Lease *reservation,
	       Order *ret_order, Plan *ret_plan, Error *error)
{
	Placement *placement;
	int r;

	order_for(manager, repin, job, ret_order);
	if (reservation)
		r = plan_as_reserved(reservation, ret_order, ret_plan, error);
	else if (request_is_sized(&ret_order->request) || ret_order->profile.shape.cores)
		r = plan_in_or_out_of_parent(manager, ret_order, ret_plan, error);
	else
		r = plan_for_busy_threads(manager, repin, job, ret_order, ret_plan, error);
	/* A re-pin neither waits nor shares. */
	if (r == -EBUSY)
		error_hint(error, "ask for less, or let --elastic take what there is");
	if (r < 0)
		return r;
	placement = &ret_plan->placements[0];
	/* Its pools were sized when it was launched. */
	if (is_leased(job) && !job->adopted && !repin->order.request.threads &&
	    placement->workers == job->placement.workers)
		placement->threads = job->placement.threads;
	return check_crowding(repin, job, ret_order, placement, error)
		       ?: check_room(manager->topology, repin, &placement->mems, error);
}
