#include "daemon/allocate/rebalance.h"

#include "daemon/allocate/replan.h"
#include "daemon/plan/loans.h"
#include "daemon/plan/replan.h"
#include "daemon/process/workers.h"

static Budget present_budget(const Allocator *allocator, const Lease *lease)
{
	Budget cpuset = allocator_job_cpuset(allocator, lease);

	return lease_budget_in(lease, lease_table_leases(allocator->table), &cpuset);
}

static void apply_growth(Allocator *allocator, const Grower *grower)
{
	const Lease *lease = grower->lease;
	const char *why = lease->placement.kind == LEASE_SHARED ? "got cores of its own" : "grown";
	Lease next = *lease;

	next.placement = grower->placement;
	next.max_cores = MAX(next.max_cores, id_set_count(&next.placement.cores));
	if (allocator_move(allocator, lease, &next, NULL, NULL, why, &(Error){}) >= 0)
		allocator_replan_nested(allocator, lease);
}

void allocator_grow(Allocator *allocator, const Leases *candidates, const IdSet *withheld)
{
	_cleanup_(freep) Grower *growers = NULL;
	RegrowInput input = {
		.topology = allocator->topology,
		.leases = lease_table_leases(allocator->table),
		.withheld_cpus = *withheld,
		.user_limit = config_limits(allocator->config, false)->max_cores,
		.containers_limit = allocator->config->containers.max_total_cores,
	};
	bool host_has_cores;
	size_t count = 0;

	id_set_unite(&input.withheld_cpus, &allocator->config->reserved_cpus);
	host_has_cores = regrow_has_cores(&input, NULL);
	LEASES_FOREACH(lease, candidates) {
		const Lease *parent = leases_find(input.leases, lease->parent);

		/* With nothing to hand out, there is no need to read any cgroup. */
		if (lease_wants_cores(lease) && lease_is_movable(lease) &&
		    (parent ? regrow_has_cores(&input, parent) : host_has_cores))
			(void)ARRAY_APPEND(growers, count,
					   (Grower){ lease, present_budget(allocator, lease) });
	}
	if (count == 0)
		return;
	input.busy_cpus = load_busy_cpus(allocator->load);
	plan_regrow(&input, growers, count);
	ARRAY_FOREACH(grower, growers, count)
		if (grower->grows)
			apply_growth(allocator, grower);
}

static bool gives_back(const Loan *loan)
{
	const Placement *now = &loan->lease->placement;

	return !now->starved &&
	       (loan->placement.starved ||
		!id_set_contains(&loan->placement.borrowed_cpus, &now->borrowed_cpus));
}

static void apply_placement(Allocator *allocator, Loan *loan, const char *why)
{
	Lease next = *loan->lease;

	next.placement = loan->placement;
	(void)allocator_move(allocator, loan->lease, &next, NULL, NULL, why, &(Error){});
	loan->changes = false;
}

static void apply_loan(Allocator *allocator, Loan *loan)
{
	apply_placement(allocator, loan,
			loan->placement.starved ? "has no core left"
			: gives_back(loan)      ? "gave cores back"
						: "borrowed cores");
}

IdSet allocator_lend(Allocator *allocator)
{
	_cleanup_(freep) Loan *loans = NULL;
	LoanInput input = { allocator->topology, lease_table_leases(allocator->table),
			    allocator->config->reserved_cpus,
			    config_limits(allocator->config, false)->max_cores,
			    .containers_limit = allocator->config->containers.max_total_cores };
	size_t count = 0;
	IdSet watched;

	LEASES_FOREACH(lease, input.leases)
		if (lease_may_borrow(lease) && lease_has_local_job(lease) && !lease->leaving)
			(void)ARRAY_APPEND(loans, count,
					   (Loan){ lease, present_budget(allocator, lease) });
	if (count == 0)
		return (IdSet){};
	ARRAY_FOREACH(loan, loans, count) {
		plan_step_aside(&input, loan);
		if (loan->changes)
			apply_placement(allocator, loan, "moved to an idle job's cores");
	}
	watched = plan_loans(&input, loans, count);
	/* Owners that have woken are waiting for these. */
	ARRAY_FOREACH(loan, loans, count)
		if (loan->changes && gives_back(loan))
			apply_loan(allocator, loan);
	ARRAY_FOREACH(loan, loans, count)
		if (loan->changes)
			apply_loan(allocator, loan);
	return watched;
}

void allocator_rebalance(Allocator *allocator)
{
	const Leases *leases = lease_table_leases(allocator->table);
	bool has_waiters = false;

	LEASES_FOREACH(lease, leases)
		has_waiters |= lease->state == LEASE_WAITING;
	if (!has_waiters)
		allocator_grow(allocator, leases, &(IdSet){});
	(void)allocator_lend(allocator);
	LEASES_FOREACH(lease, leases) {
		_cleanup_(pinned_workers_clear) PinnedWorkers pinned = {};

		if (lease_has_workers(lease) && allocator_find_members(allocator, NULL) >= 0)
			workers_pin(&pinned, allocator->topology, &allocator->processes, lease);
	}
}
