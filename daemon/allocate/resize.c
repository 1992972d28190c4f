#include "daemon/allocate/resize.h"

#include "daemon/allocate/monitor.h"
#include "daemon/allocate/order.h"
#include "daemon/base/log.h"
#include "daemon/lease/table.h"
#include "daemon/plan/regrow.h"
#include "daemon/process/move.h"
#include "lib/clock.h"

/* For a clone() that had copied the old mask to finish. */
#define CLONE_TIME (2 * USEC_PER_MSEC)

Placement placement_on_cores(const Topology *topology, const Lease *lease, const IdSet *cores,
			     const IdSet *allowed)
{
	Placement placement = lease->placement;
	IdSet added = *cores, cpus;

	id_set_subtract(&added, &placement.cores);
	cpus = topology_cpus_of(topology, &added, id_set_is_empty(allowed) ? NULL : allowed,
				placement.smt);
	placement.cpus = topology_cpus_of(topology, cores, &lease->placement.cpus, true);
	id_set_unite(&placement.cpus, &cpus);
	id_set_intersect(&placement.spare_cpus, &placement.cpus);
	placement.cores = *cores;
	return placement;
}

static int move_threads(Manager *manager, Lease *lease, const IdSet *from)
{
	_cleanup_(move_clear) Move move = { .remap = { lease_cpus_left(manager, lease, from),
						       lease->placement.cpus } };
	int r;

	r = move_survey(lease, &move);
	if (r >= 0)
		r = move_run(manager, lease, &move, NULL);
	/* No keeper comes after an embedded daemon, and no other client waits for it. */
	if (r >= 0 && manager->options.embedded) {
		usleep(CLONE_TIME);
		r = keeper_take_census(manager->keeper, NULL)
			    ?: move_run(manager, lease, &move, NULL);
	}
	return r;
}

int lease_resize(Manager *manager, Lease *lease, const Placement *placement, const char *why,
		 Error *error)
{
	Placement before = lease->placement;
	int r;

	/* Now, since an orphan may be known only by the mask that it has. */
	r = lease->state == LEASE_RUNNING ? keeper_take_census(manager->keeper, NULL) : 0;
	if (r < 0)
		return error_set(error, -EIO, "cannot read /proc: %s", strerror(-r));
	lease->placement = *placement;
	r = ledger_save(manager->ledger, lease, error);
	if (r < 0) {
		lease->placement = before;
		return r;
	}
	if (lease->state == LEASE_RUNNING && !lease->foreign &&
	    (r = move_threads(manager, lease, &before.cpus)) < 0)
		log_message(LOG_ERR, "cannot move the threads of lease %s: %s", lease->id,
			    strerror(-r));
	keeper_note_resize(manager->keeper, lease, &before);
	manager_lease_changed(manager, lease, LEASE_CHANGED, why);
	return 0;
}

int shrunk_apply(Manager *manager, const Plan *plan, Shrunk *shrunk, Error *error)
{
	*shrunk = (Shrunk){ manager, plan };
	ARRAY_FOREACH(shrink, plan->shrinks, plan->shrink_count) {
		Placement placement = placement_on_cores(manager->topology, shrink->lease,
							 &shrink->cores, &(IdSet){});
		int r;

		if (!ARRAY_GROW(shrunk->before, shrunk->count))
			return -ENOMEM;
		shrunk->before[shrunk->count] = shrink->lease->placement;
		r = lease_resize(manager, shrink->lease, &placement, "shrunk", error);
		if (r < 0)
			return r;
		shrunk->count++;
	}
	return 0;
}

void shrunk_keep(Shrunk *shrunk)
{
	free(shrunk->before);
	*shrunk = (Shrunk){};
}

void shrunk_undo(Shrunk *shrunk)
{
	for (size_t i = 0; i < shrunk->count; i++)
		(void)lease_resize(shrunk->manager, shrunk->plan->shrinks[i].lease,
				   &shrunk->before[i], "grown", NULL);
	shrunk_keep(shrunk);
}

static pid_t living_process(const Lease *lease)
{
	if (lease->state != LEASE_RUNNING || lease->foreign)
		return 0;
	if (process_is_alive(lease->process))
		return lease->process.pid;
	ARRAY_FOREACH(descendant, lease->descendants, lease->descendant_count)
		if (process_is_alive(*descendant))
			return descendant->pid;
	return 0;
}

static void narrow_if_possible(IdSet *cpus, const IdSet *limit)
{
	if (id_set_overlaps(cpus, limit))
		id_set_intersect(cpus, limit);
}

Budget lease_cpuset(const Manager *manager, const Lease *lease)
{
	pid_t pid = living_process(lease);
	Budget budget = lease->budget;

	if (pid)
		(void)budget_of_process(pid, &budget);
	if (id_set_is_empty(&budget.cpus))
		budget.cpus = manager->topology->cpus;
	id_set_intersect(&budget.cpus, &manager->topology->cpus);
	return budget;
}

IdSet lease_cpus_left(const Manager *manager, const Lease *lease, const IdSet *cpus)
{
	IdSet cpuset = lease_cpuset(manager, lease).cpus, left = *cpus;

	narrow_if_possible(&left, &cpuset);
	return left;
}

Budget lease_budget_now(const Manager *manager, const Lease *lease)
{
	const Lease *parent = ledger_find(manager->ledger, lease->parent);
	Budget budget = lease_cpuset(manager, lease);

	/* A nested job's launcher had the parent's mask, which may have changed since. */
	if (parent)
		narrow_if_possible(&budget.cpus, &parent->placement.cpus);
	if (!parent || parent->state == LEASE_POOL)
		narrow_if_possible(&budget.cpus, &lease->budget.cpus);
	return budget;
}

static void order_again(Manager *manager, const Lease *lease, Order *order)
{
	const Placement *placement = &lease->placement;

	order_init(manager, &lease->request, order);
	order->request = (Request){
		.cores = MAX(lease->max_cores, 1U),
		.smt = placement->smt,
		.elastic = lease_own_kind(lease) == LEASE_ELASTIC,
		.instances = 1,
		.on_nodes = lease->request.on_nodes,
		.mem_policy = placement->mem_policy,
		.workload = WORKLOAD_ENCODER,
		.dtype = placement->dtype,
		.goal = GOAL_LATENCY,
	};
	order->budget = lease_budget_now(manager, lease);
	order->preferred_nodes = placement->mems;
	order->uid = lease->uid;
	order->admin = true;
	order->always_firm = lease->state != LEASE_RUNNING;
	memcpy(order->parent, lease->parent, sizeof(order->parent));
	memcpy(order->replaced, lease->id, sizeof(order->replaced));
}

/* Its size on its own nodes; its size elsewhere; and then what there is. */
static int plan_again(Manager *manager, const Lease *lease, Plan *plan, Error *error)
{
	const Lease *parent = ledger_find(manager->ledger, lease->parent);
	Order order;
	IdSet named;

	order_again(manager, lease, &order);
	named = order.request.on_nodes;
	if (parent && lease->placement.kind == LEASE_SHARED &&
	    lease->max_cores >= parent->max_cores) {
		/* It had the whole pool, beside others. */
		plan->placements = malloc(sizeof(Placement));
		if (!plan->placements)
			return -ENOMEM;
		plan->placements[plan->placement_count++] = parent->placement;
		plan->placements[0].kind = LEASE_SHARED;
		return 0;
	}
	order.request.on_nodes = lease->placement.mems;
	narrow_if_possible(&order.request.on_nodes, &named);
	if (order_plan(manager, &order, plan, error) >= 0) {
		if (plan->placements[0].kind != LEASE_SHARED)
			return 0;
		plan_clear(plan);
	}
	order.request.on_nodes = named;
	if (order_plan(manager, &order, plan, error) >= 0)
		return 0;
	order.request.elastic = true;
	if (order_plan(manager, &order, plan, error) >= 0)
		return 0;
	order.request.on_nodes = (IdSet){};
	return order_plan(manager, &order, plan, error);
}

int lease_replan(Manager *manager, Lease *lease, const char *why, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	_cleanup_(shrunk_undo) Shrunk shrunk = {};
	Placement placement = lease->placement;
	int r;

	r = plan_again(manager, lease, &plan, error)
		    ?: shrunk_apply(manager, &plan, &shrunk, error);
	if (r < 0)
		return r;
	/* The job keeps its thread count and its policy, which nothing can change from outside. */
	placement.kind =
		plan.placements[0].kind == LEASE_SHARED ? LEASE_SHARED : lease_own_kind(lease);
	placement.cores = plan.placements[0].cores;
	placement.cpus = plan.placements[0].cpus;
	placement.smt = plan.placements[0].smt;
	id_set_intersect(&placement.spare_cpus, &placement.cpus);
	if (!id_set_contains(&placement.mems, &plan.placements[0].mems))
		placement.mems = plan.placements[0].mems;
	r = lease_resize(manager, lease, &placement, why, error);
	if (r < 0)
		return r;
	shrunk_keep(&shrunk);
	lease_replan_nested(manager, lease);
	return 0;
}

void lease_replan_nested(Manager *manager, const Lease *parent)
{
	LEASES_FOREACH(lease, ledger_leases(manager->ledger)) {
		Error error = {};
		int r;

		if (!streq(lease->parent, parent->id) || lease->state == LEASE_WAITING ||
		    (id_set_contains(&parent->placement.cores, &lease->placement.cores) &&
		     id_set_contains(&manager->topology->cpus, &lease->placement.cpus)))
			continue;
		r = lease_replan(manager, lease, "moved with its parent", &error);
		if (r < 0)
			log_message(LOG_WARNING, "lease %s cannot follow lease %s: %s", lease->id,
				    parent->id, error_message(&error, r));
	}
}
