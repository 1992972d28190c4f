/* GetCapacity: what a scheduler ranks hosts by. */
#include "daemon/allocate/order.h"
#include "daemon/api/methods.h"
#include "daemon/lease/table.h"

static unsigned leases_left(const Manager *manager, const Order *order)
{
	unsigned left = manager->config.max_leases;

	if (order->admin)
		return UINT32_MAX;
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		left -= left && lease->uid == order->uid && lease->state != LEASE_WAITING;
	return left;
}

/* Inside a lease, the cores that nothing nested in it holds. */
static IdSet find_free_cores(Manager *manager, const Order *order)
{
	const Lease *parent = ledger_find(manager->ledger, order->parent);
	IdSet cores =
		parent ? parent->placement.cores : manager_free_cores(manager, &order->budget);

	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (parent && streq(lease->parent, parent->id))
			id_set_subtract(&cores, &lease->placement.cores);
	return cores;
}

static json_t *describe_full(const char *reason)
{
	return json_pack("{s:i,s:o,s:[]}", "jobs", 0, "reason", json_text(reason), "notes");
}

static json_t *describe_room(const Manager *manager, const Order *order, const Plan *plan)
{
	size_t jobs = MIN(plan->jobs, leases_left(manager, order) / plan->placement_count);
	json_int_t cores = 0;
	json_t *reply;

	if (jobs == 0)
		return describe_full("the user holds as many leases as max-leases allows");
	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		cores += id_set_count(&placement->cores);
	reply = plan_to_json(manager, plan, NULL);
	json_object_del(reply, "placements");
	json_object_set_new(reply, "jobs", json_integer((json_int_t)jobs));
	json_object_set_new(reply, "cores", json_integer(cores));
	json_object_set_new(reply, "threads", json_integer(plan->placements[0].threads));
	if (plan->jobs_gflops > 0 && jobs == plan->jobs)
		json_object_set_new(reply, "total_gflops", json_real(plan->jobs_gflops));
	return reply;
}

int method_get_capacity(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	_cleanup_(order_clear) Order order = {};
	_cleanup_(plan_clear) Plan plan = {};
	Manager *manager = call->manager;
	IdSet cores, cpus;
	json_t *reply;
	int r;

	r = order_from_call(call, &order, error);
	if (r >= 0)
		r = ledger_begin(manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	order.always_firm = order.count_jobs = true;
	order_find_parent(manager, &order, call->peer->pid);
	r = order_plan(manager, &order, &plan, error);
	if (r < 0 && r != -EBUSY && r != -EDQUOT)
		return r;
	reply = r < 0 ? describe_full(error->message) : describe_room(manager, &order, &plan);
	cores = find_free_cores(manager, &order);
	cpus = topology_cpus_of(manager->topology, &cores, NULL, true);
	json_object_set_new(reply, "free_cores", json_integer(id_set_count(&cores)));
	json_object_set_new(reply, "free_cpus", json_id_set(&cpus));
	return call_reply(call, reply);
}
