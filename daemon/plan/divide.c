#include "daemon/plan/divide.h"

AllocationInput plan_allocation_input(const PlanInput *input)
{
	return (AllocationInput){ input->topology,  input->leases,       input->reserved_cpus,
				  input->busy_cpus, input->resting_cpus, input->limits };
}

/* A lease that is placed anew keeps what is known of its job. */
void lease_draft(const PlanInput *input, const Placement *placement, Lease *draft)
{
	*draft = (Lease){ .state = LEASE_RUNNING,
			  .members = { &draft->process, 1 },
			  .uid = input->uid,
			  .placement = *placement,
			  .max_cores = id_set_count(&placement->cores),
			  .request = input->request,
			  .weight_by_admin = input->weight_by_admin,
			  .priority = input->priority,
			  .budget = input->budget,
			  .use = { .steady = input->is_steady, .settled = input->has_monitor } };
	draft->exempt = !input->user_limit || input->uid == CONTAINERS_ACCOUNT;
	strcpy(draft->container, input->uid == CONTAINERS_ACCOUNT ? "new" : "");
	strcpy(draft->parent, input->parent ? input->parent->id : "");
	if (input->replaced) {
		draft->following = input->replaced->following;
		draft->use = input->replaced->use;
		draft->priority = input->replaced->priority;
		draft->placement.threads = input->replaced->placement.threads;
	}
	/* A job that is adopted may have a thread for each CPU that it has had. */
	if (input->is_running && !input->replaced)
		draft->placement.threads = id_set_count(&placement->cpus) / placement->workers;
}

int plan_divide(const PlanInput *input, Plan *plan)
{
	_cleanup_(freep) Lease *drafts = calloc(plan->placement_count, sizeof(Lease));
	_cleanup_(allocation_clear) Allocation allocation = {};
	_cleanup_(leases_clear) Leases leases = {};
	AllocationInput with_drafts = plan_allocation_input(input);
	int r = drafts ? 0 : -ENOMEM;

	LEASES_FOREACH(lease, input->leases)
		if (r >= 0 && lease != input->replaced)
			r = leases_add(&leases, lease);
	for (size_t i = 0; r >= 0 && i < plan->placement_count; i++) {
		lease_draft(input, &plan->placements[i], &drafts[i]);
		if (drafts[i].placement.kind != LEASE_SHARED)
			r = leases_add(&leases, &drafts[i]);
	}
	with_drafts.leases = &leases;
	if (r >= 0)
		r = allocate(&with_drafts, input->parent, &allocation);
	ARRAY_FOREACH(change, allocation.changes, r < 0 ? 0 : allocation.change_count)
		if (!change->lease->id[0])
			plan->placements[change->lease - drafts] = change->placement;
		else if (allotment_takes_cores(change) &&
			 ARRAY_APPEND(plan->shrinks, plan->shrink_count, *change) < 0)
			return -ENOMEM;
	return r;
}
