#include "daemon/plan/company.h"

#include "daemon/plan/divide.h"

static int add_copy(Company *company, const Lease *lease)
{
	_cleanup_(freep) Lease *copy = malloc(sizeof(*copy));

	if (!copy || !ARRAY_GROW(company->leases.items, company->leases.count) ||
	    lease_copy(lease, copy) < 0)
		return -ENOMEM;
	company->leases.items[company->leases.count++] = TAKE_PTR(copy);
	return 0;
}

int company_start(const Leases *real, Company *company)
{
	company->real_count = real->count;
	LEASES_FOREACH(lease, real)
		if (add_copy(company, lease) < 0)
			return -ENOMEM;
	return 0;
}

void company_clear(Company *company)
{
	LEASES_FOREACH(lease, &company->leases)
		lease_free(lease);
	leases_clear(&company->leases);
}

static int join(Company *company, const PlanInput *input, const Plan *plan, size_t index)
{
	size_t number = company->leases.count - company->real_count + 1;
	Lease lease;

	lease_draft(input, &plan->placements[index], &lease);
	lease.instance = index;
	lease.instances = plan->placement_count;
	snprintf(lease.id, sizeof(lease.id), "with-%u", (unsigned)number % (COMPANY_MAX + 1));
	strcpy(lease.name, "imagined");
	lease.following = (Following){ .hooks = 1, .grows = true, .counted = true };
	lease.use = (Use){ .steady = true };
	return add_copy(company, &lease);
}

int company_add(Company *company, const PlanInput *given, Plan *ret_plan, Error *error)
{
	_cleanup_(allocation_clear) Allocation allocation = {};
	PlanInput input = *given;
	AllocationInput all;
	int r;

	input.leases = &company->leases;
	input.is_steady = true;
	input.parent = given->parent ? leases_find(input.leases, given->parent->id) : NULL;
	r = plan_place(&input, ret_plan, error);
	if (r >= 0 &&
	    company->leases.count - company->real_count + ret_plan->placement_count > COMPANY_MAX)
		return error_set(error, -EINVAL,
				 "one plan can hold %d instances at most beside others",
				 COMPANY_MAX);
	for (size_t i = 0; r >= 0 && i < ret_plan->placement_count; i++)
		r = join(company, &input, ret_plan, i);
	all = plan_allocation_input(&input);
	if (r >= 0)
		r = allocate(&all, input.parent, &allocation);
	ARRAY_FOREACH(change, allocation.changes, allocation.change_count) {
		Lease *lease = (Lease *)change->lease;

		lease_set_placement(lease, &change->placement);
		lease->placement.threads =
			placement_page(input.topology, &lease->placement).threads;
	}
	return r;
}
