/* Launch: a lease for the calling process, which then becomes the job. */
#include "daemon/api/methods.h"
#include "daemon/api/reply.h"
#include "daemon/api/request.h"
#include "daemon/plan/reserved.h"
#include "daemon/probe/need.h"

static int find_job(const Call *call, ProcessId *ret_process, Error *error)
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

static int take_job(const Call *call, Lease *lease, Error *error)
{
	int r = find_job(call, &lease->process, error);

	if (r < 0)
		return r;
	lease->marked = proc_mark_of(lease->process.pid) == lease->process.pid;
	if (lease->state == LEASE_RUNNING && !lease->container[0])
		prepare_for_job(call->api, lease);
	return 0;
}

static int hand_over(Call *call, const Lease *lease, bool pinned, json_t *reply)
{
	describe_page(call->api, lease, reply);
	if (pinned)
		json_put(reply, "pinned", json_true());
	return call_reply_with_fd(call, reply, lease_table_hold(call->api->table, lease));
}

static int grant(Call *call, const PlacementRequest *wanted, const Plan *plan, Error *error)
{
	_cleanup_(leases_clear) Leases granted = {};
	bool single = plan->placement_count == 1;
	Lease draft = placement_request_draft(wanted, single ? LEASE_RUNNING : LEASE_RESERVED);
	json_t *reply;
	int r;

	r = take_job(call, &draft, error);
	if (r >= 0)
		r = allocator_grant(call->api->allocator, plan, &draft, NULL, &granted, error);
	if (r < 0)
		return r;
	reply = describe_plan_with_profile(call->api, plan, &granted, &wanted->profile);
	return single ? hand_over(call, granted.items[0], r > 0, reply) : call_reply(call, reply);
}

/*
 * Releases a lease that the previous service stored for this launch before it died without
 * replying.
 */
static void withdraw_unanswered(const Call *call, const PlacementRequest *wanted)
{
	const Leases *leases = lease_table_leases(call->api->table);
	ProcessId process;

	for (size_t i = leases->count; i-- > 0;)
		if (placement_request_has_key_of(wanted, leases->items[i]) &&
		    find_job(call, &process, NULL) >= 0 &&
		    process_id_equal(leases->items[i]->process, process))
			allocator_release(call->api->allocator, leases->items[i], "withdrawn");
}

static int take_up(Call *call, const PlacementRequest *wanted, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	PlanInput input = allocator_input(call->api->allocator, wanted);
	const Lease *lease;
	Lease next;
	int r;

	r = call_find_lease(call, &lease, error);
	if (r < 0)
		return r;
	next = *lease;
	next.state = LEASE_RUNNING;
	r = take_job(call, &next, error);
	if (r < 0)
		return r;
	/* A process repeats its call if the service restarted before it replied. */
	if (lease->state != LEASE_RESERVED && !process_id_equal(lease->process, next.process))
		return refuse_taken_up(lease, error);
	r = plan_take_up(&input, &wanted->given, lease, &plan, error);
	if (r < 0)
		return r;
	next.placement = plan.placements[0];
	next.request.lend |= wanted->given.lend;
	/* The caller only acts for a container, which keeps the budget that it was planned in. */
	if (!lease->container[0]) {
		next.uid = wanted->uid;
		next.exempt = wanted->exempt;
		next.budget = wanted->budget;
	}
	if (wanted->name[0])
		strcpy(next.name, wanted->name);
	r = allocator_activate(call->api->allocator, lease, &next, NULL, error);
	if (r < 0)
		return r;
	return hand_over(call, lease, r > 0,
			 describe_plan(call->api, &plan, &(Leases){ &lease, 1 }));
}

static int find_pool(const Call *call, const char *name, const Lease **ret_lease, Error *error)
{
	const PoolConfig *pool = config_find_pool(call->api->config, name);

	if (!call->api->pools)
		return error_set(error, -EOPNOTSUPP,
				 "pools need the service, and it is not running");
	if (!pool)
		return error_set(error, -ENOENT, "numapind.conf has no [pool %.64s]", name);
	if (!peer_may_join(call->peer, pool))
		return error_set(error, -EPERM, "pool %s does not name this user among its users",
				 pool->name);
	return pools_find_lease(call->api->pools, pool, ret_lease, error);
}

static int join_pool(Call *call, PlacementRequest *wanted, const char *name, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	const Lease *pool;
	PlanInput input;
	int r;

	r = find_pool(call, name, &pool, error);
	if (r < 0)
		return r;
	strcpy(wanted->parent, pool->id);
	if (!json_get(call->parameters, "if_full"))
		wanted->if_full = IF_FULL_SHARE;
	if (!plan_wants_whole_pool(&wanted->request))
		return call_submit(call, wanted, grant, error);
	input = allocator_input(call->api->allocator, wanted);
	r = plan_whole_pool(&input, &wanted->given, &plan, error);
	return r < 0 ? r : grant(call, wanted, &plan, error);
}

static bool needs_probe(Api *api, const PlacementRequest *wanted)
{
	_cleanup_(plan_clear) Plan plan = {};
	Request measured = guess_request_to_measure(&wanted->guess, &wanted->request);
	const Request *request = &measured;

	/* With its size and precision settled, no measurement would change the launch. */
	if (wanted->parent[0] || wanted->records.count ||
	    ((request_is_sized(request) || wanted->ranks) && !dtype_is_list(request->dtype) &&
	     request->goal == GOAL_LATENCY))
		return false;
	/* Nor is a request that is refused anyway worth a probe. */
	return probe_is_needed(api->prober->context, request, &wanted->budget, wanted->uid,
			       wanted->exempt) &&
	       allocator_plan(api->allocator, wanted, &plan, NULL) >= 0 &&
	       plan.basis != BASIS_PROFILE;
}

int method_launch(Call *call, Error *error)
{
	_cleanup_(placement_request_clear) PlacementRequest wanted = {};
	const char *pool = NULL;
	bool may_probe = false;
	int r;

	r = call_read_request(call, &wanted, error);
	if (r < 0)
		return r;
	if (json_read_string(call->parameters, "pool", &pool, error) < 0 ||
	    json_read_boolean(call->parameters, "may_probe", &may_probe, error) < 0)
		return -EINVAL;
	if (pool && json_get(call->parameters, "lease"))
		return error_set(error, -EINVAL, "give a lease or a pool, not both");
	if (json_get(call->parameters, "lease"))
		return take_up(call, &wanted, error);
	withdraw_unanswered(call, &wanted);
	if (lease_table_is_paused(call->api->table))
		wanted.if_full = IF_FULL_SHARE;
	if (pool)
		return join_pool(call, &wanted, pool, error);
	call_find_parent(call, &wanted);
	if (may_probe && !lease_table_is_paused(call->api->table) &&
	    needs_probe(call->api, &wanted))
		return error_set(error, -ENODATA, "this host is not probed for the request");
	return call_submit(call, &wanted, grant, error);
}
