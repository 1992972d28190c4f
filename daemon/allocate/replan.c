#include "daemon/allocate/replan.h"

#include "daemon/base/log.h"
#include "daemon/plan/replan.h"

int allocator_replan(Allocator *allocator, const Lease *lease, bool is_repair, const char *why,
		     Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	Budget cpuset = allocator_job_cpuset(allocator, lease);
	PlanInput input = allocator_input(
		allocator, &(PlacementRequest){ .exempt = lease->exempt, .current_cpu = -1 });
	Lease next = *lease;
	int r;

	if (lease_account(lease) == CONTAINERS_ACCOUNT)
		input.user_limit = allocator->config->containers.max_total_cores;
	input.budget = lease_budget_in(lease, input.leases, &cpuset);
	input.busy_cpus = load_busy_cpus(allocator->load);
	r = plan_again(&input, lease, &plan, error);
	if (r < 0)
		return r;
	next.former_mask = placement_mask(&lease->placement);
	next.placement = plan.placements[0];
	next.repairs += is_repair;
	r = allocator_move(allocator, lease, &next, &plan, NULL, why, error);
	if (r >= 0)
		allocator_replan_nested(allocator, lease);
	return r;
}

void allocator_replan_nested(Allocator *allocator, const Lease *parent)
{
	LEASES_FOREACH(lease, lease_table_leases(allocator->table)) {
		Error error = {};
		int r;

		if (!lease_is_child_of(lease, parent) || lease->state == LEASE_WAITING ||
		    (id_set_contains(&parent->placement.cores, &lease->placement.cores) &&
		     id_set_contains(&allocator->topology->cpus, &lease->placement.cpus)))
			continue;
		r = allocator_replan(allocator, lease, false, "moved with its parent", &error);
		if (r < 0)
			log_message(LOG_WARNING, "lease %s cannot follow lease %s: %s", lease->id,
				    parent->id, error_message(&error, r));
	}
}
