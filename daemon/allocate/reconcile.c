#include "daemon/allocate/reconcile.h"

#include "daemon/base/log.h"
#include "daemon/plan/bounds.h"
#include "daemon/process/priority.h"
#include "daemon/process/workers.h"

int allocator_plan_in(Allocator *allocator, const PlacementRequest *wanted, Company *company,
		      Plan *ret_plan, Error *error)
{
	_cleanup_(freep) uint64_t *node_free =
		wanted->request.memory ? load_node_free(allocator->topology) : NULL;
	PlanInput input = allocator_input(allocator, wanted);
	unsigned instances = wanted->request.instances;

	/* Planning thousands of instances would keep every other caller waiting. */
	if (instances > config_limits(allocator->config, wanted->exempt)->max_leases)
		return allocator_check_leases_left(allocator, &(Lease){ .uid = wanted->uid },
						   instances, error);
	allocator_read_new_jobs(allocator);
	/*
	 * Read the neighbours' thread counts: they limit what a firm job may take, and the lease
	 * files do not hold them.
	 */
	LEASES_FOREACH(lease, input.leases)
		if ((request_is_exact(&input.request) || plan_holds_cores(&input)) &&
		    lease_own_kind(lease) == LEASE_ELASTIC && lease->page[0])
			allocator_read_reports(allocator, lease, NULL);
	/* Priority matters only beside other jobs, and reading it would slow every launch. */
	if (wanted->pid && !wanted->container[0] && (input.leases->count || company))
		input.priority = priority_of_thread("", wanted->pid, wanted->pid);
	input.busy_cpus = load_busy_cpus(allocator->load);
	input.node_free = node_free;
	return company ? company_add(company, &input, ret_plan, error)
		       : plan_place(&input, ret_plan, error);
}

int allocator_plan(Allocator *allocator, const PlacementRequest *wanted, Plan *ret_plan,
		   Error *error)
{
	return allocator_plan_in(allocator, wanted, NULL, ret_plan, error);
}

static const char *describe_change(const Placement *before, const Placement *after)
{
	unsigned had = id_set_count(&before->cores), has = id_set_count(&after->cores);

	if (before->kind != after->kind)
		return after->kind == LEASE_SHARED ? "lost its share" : "got cores of its own";
	if (had != has)
		return has > had ? "grown" : "shrunk";
	if (after->starved)
		return "has no core left";
	if (!id_set_equal(&before->cores, &after->cores))
		return "moved";
	return before->starved || id_set_contains(&after->borrowed_cpus, &before->borrowed_cpus)
		       ? "borrowed cores"
		       : "gave cores back";
}

/* The next run tries again, so a failure that lasts is logged once. */
static bool apply(Allocator *allocator, const Allotment *change)
{
	const Lease *lease = change->lease;
	Lease next = *lease;
	Error error = {};
	int r;

	lease_set_placement(&next, &change->placement);
	r = allocator_move(allocator, lease, &next, NULL, NULL,
			   describe_change(&lease->placement, &next.placement), &error);
	if (r < 0 && !streq(allocator->last_unmoved, lease->id))
		log_message(LOG_WARNING, "lease %s (%s) keeps its cores: %s", lease->id,
			    lease->name, error_message(&error, r));
	if (r < 0)
		strcpy(allocator->last_unmoved, lease->id);
	allocator->has_news |= r < 0;
	return r >= 0;
}

static int allocate_all(Allocator *allocator, Allocation *allocation)
{
	_cleanup_(leases_clear) Leases parents = {};
	AllocationInput input = { allocator->topology, lease_table_leases(allocator->table),
				  allocator->config->reserved_cpus,
				  .resting_cpus = allocator->resting_cpus,
				  .limits = allocator_core_limits(allocator) };
	int r = leases_list_parents(input.leases, &parents);

	allocator_read_new_jobs(allocator);
	input.busy_cpus = allocator->busy_cpus = load_contested_cpus(allocator->load);
	allocator->has_news = false;
	if (r >= 0)
		r = allocate(&input, NULL, allocation);
	LEASES_FOREACH(parent, &parents)
		if (r >= 0)
			r = allocate(&input, parent, allocation);
	return r;
}

static bool gains_share(const Placement *before, const Placement *after)
{
	return after->kind != LEASE_SHARED &&
	       (before->kind == LEASE_SHARED || !id_set_contains(&before->cores, &after->cores));
}

/*
 * Leases shrink before others grow. If a lease fails to give up a core, no other lease gets that
 * core, so no core has two owners.
 */
void allocator_reconcile(Allocator *allocator)
{
	_cleanup_(allocation_clear) Allocation allocation = {};
	IdSet stuck = {};

	if (allocate_all(allocator, &allocation) < 0)
		return;
	for (int gaining = 0; gaining <= 1; gaining++)
		ARRAY_FOREACH(change, allocation.changes, allocation.change_count) {
			const Placement *now = change->lease ? &change->lease->placement : NULL;

			if (!now || gaining != gains_share(now, &change->placement))
				continue;
			if ((gaining && id_set_overlaps(&stuck, &change->placement.cores)) ||
			    !apply(allocator, change))
				id_set_unite(&stuck, &now->cores);
			change->lease = NULL;
		}
	allocator_write_roster(allocator, allocation.seats, allocation.seat_count);
}

void allocator_reconcile_once(Allocator *allocator)
{
	const Leases *leases = lease_table_leases(allocator->table);
	IdSet unowned =
		leases_free_cores(leases, allocator->topology, NULL, &(IdSet){}, NULL).unowned;

	/* Leave the free cores to waiting requests, although other daemon processes serve those. */
	allocator->resting_cpus = (IdSet){};
	LEASES_FOREACH(lease, leases)
		if (lease->state == LEASE_WAITING)
			allocator->resting_cpus =
				topology_cpus_of(allocator->topology, &unowned, NULL, true);
	allocator_reconcile(allocator);
	LEASES_FOREACH(lease, leases) {
		_cleanup_(pinned_workers_clear) PinnedWorkers pinned = {};

		if (lease_has_workers(lease) && allocator_find_members(allocator, NULL) >= 0)
			workers_pin(&pinned, allocator->topology, &allocator->processes, lease);
	}
}
