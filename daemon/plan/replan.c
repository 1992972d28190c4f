#include "daemon/plan/replan.h"

#include "daemon/plan/bounds.h"

Budget lease_budget_in(const Lease *lease, const Leases *leases, const Budget *cpuset)
{
	const Lease *parent = leases_find(leases, lease->parent);
	Budget budget = *cpuset;

	if (is_container(lease->container))
		return budget;
	/* A nested job's launcher had the parent's mask, which may have changed since. */
	if (parent)
		id_set_intersect_unless_empty(&budget.cpus, &parent->placement.cpus);
	if (!parent || parent->state == LEASE_POOL)
		id_set_intersect_unless_empty(&budget.cpus, &lease->budget.cpus);
	return budget;
}

static PlanInput input_for(const PlanInput *given, const Lease *lease)
{
	const Placement *placement = &lease->placement;
	PlanInput input = *given;

	input.request = (Request){
		.cores = MAX(lease->max_cores, 1U),
		.smt = placement->smt,
		.elastic = lease_own_kind(lease) == LEASE_ELASTIC,
		.instances = 1,
		.mem_policy = placement->mem_policy,
		.mem_nodes = lease->request.mem_nodes,
		.distribute = lease->request.distribute,
		.workload = lease->request.workload ?: WORKLOAD_ENCODER,
		.dtype = placement->dtype,
		.goal = GOAL_LATENCY,
	};
	input.uid = lease_account(lease);
	/* A firm lease asks for what it has been granted, whatever the limit is by now. */
	if (placement->kind == LEASE_FIRM)
		input.user_limit = 0;
	input.parent = leases_find(input.leases, lease->parent);
	input.replaced = lease;
	input.is_running = true;
	input.preferred_nodes = placement->mems;
	input.always_firm = lease->state != LEASE_RUNNING;
	return input;
}

static int find_cores(const PlanInput *given, const Lease *lease, Plan *plan, Error *error)
{
	PlanInput input = input_for(given, lease);
	Request *request = &input.request;

	/* A job that shared its whole pool does so again. */
	if (input.parent && lease->placement.kind == LEASE_SHARED &&
	    lease->max_cores >= input.parent->max_cores) {
		Placement whole = input.parent->placement;

		whole.kind = LEASE_SHARED;
		return plan_add(plan, &whole);
	}
	if (request->elastic)
		request->min_cores = MIN(lease->request.min_cores, request->cores);
	request->on_nodes = lease->placement.mems;
	id_set_intersect_unless_empty(&request->on_nodes, &lease->request.on_nodes);
	if (plan_place(&input, plan, error) >= 0) {
		if (plan->placements[0].kind != LEASE_SHARED)
			return 0;
		plan_clear(plan);
	}
	request->on_nodes = lease->request.on_nodes;
	if (plan_place(&input, plan, error) >= 0)
		return 0;
	request->elastic = true;
	request->min_cores = 0;
	if (plan_place(&input, plan, error) >= 0)
		return 0;
	request->on_nodes = (IdSet){};
	return plan_place(&input, plan, error);
}

int plan_again(const PlanInput *given, const Lease *lease, Plan *plan, Error *error)
{
	Placement placement = lease->placement, *found;
	int r;

	r = find_cores(given, lease, plan, error);
	if (r < 0)
		return r;
	/* The job keeps its thread count and its policy, which nothing can change from outside. */
	found = &plan->placements[0];
	placement.kind = found->kind == LEASE_SHARED ? LEASE_SHARED : lease_own_kind(lease);
	placement.cores = found->cores;
	placement.cpus = found->cpus;
	placement.borrowed_cpus = found->borrowed_cpus;
	placement.smt = found->smt;
	id_set_intersect(&placement.spare_cpus, &placement.cpus);
	if (!id_set_contains(&placement.mems, &found->mems))
		placement.mems = found->mems;
	*found = placement;
	return 0;
}
