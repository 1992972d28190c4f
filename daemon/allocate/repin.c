#include "daemon/allocate/repin.h"

#include "daemon/allocate/replan.h"
#include "daemon/plan/repin.h"
#include "daemon/process/priority.h"
#include "daemon/process/rights.h"

void repin_clear(Repin *repin)
{
	placement_request_clear(&repin->wanted);
	free(repin->resident);
	demand_clear(&repin->demand);
	move_clear(&repin->move);
}

/* A job that root adopts counts against the process's owner, who may also unpin it. */
static int draft_job(Allocator *allocator, Repin *repin)
{
	uid_t owner = repin->wanted.uid == 0 ? process_owner(repin->target.pid) : (uid_t)-1;
	Lease *draft = &repin->move.draft;

	lease_clear(draft);
	*draft = (Lease){ .state = LEASE_RUNNING,
			  .uid = owner == (uid_t)-1 ? repin->wanted.uid : owner,
			  .process = repin->target,
			  .adopted = true };
	strcpy(draft->name, repin->stat.name);
	repin->move.job = draft;
	return allocator_assign_members(allocator, draft);
}

static int survey(const Allocator *allocator, Move *move, Error *error)
{
	const Lease *job = move->job;
	IdSet leased = placement_mask(&job->placement);
	int r = allocator_survey(allocator, move, &leased);

	if (r < 0)
		return r;
	if (move->before.thread_count == 0)
		return error_set(error, -ESRCH, "process %d has exited", job->process.pid);
	if (job == &move->draft)
		move->remap.from = move->reach;
	ARRAY_FOREACH(mask, move->before.masks, move->before.mask_count)
		remap_add_pinned(&move->remap, allocator->topology, mask);
	return 0;
}

/* Notes the children with leases of their own, such as those of "run --instances". */
static void note_children_that_stay(const Allocator *allocator, const Lease *job, Plan *plan)
{
	unsigned count = 0;
	pid_t first = 0;

	LEASES_FOREACH(other, lease_table_leases(allocator->table)) {
		const ProcessEntry *entry =
			process_table_find(&allocator->processes, other->process.pid);

		if (other != job && lease_has_local_job(other) &&
		    !(job->id[0] && lease_is_child_of(other, job)) && entry &&
		    entry->parent == job->process.pid && count++ == 0)
			first = other->process.pid;
	}
	if (count > 0)
		plan_note(plan,
			  "children with leases of their own stay where they are (%u, the first is "
			  "process %d): re-pin each by itself",
			  count, first);
}

static bool changes_only_weight(const Repin *repin)
{
	const Request *given = &repin->wanted.given;

	return given->weight && request_equal(given, &(Request){ .weight = given->weight });
}

/* If the re-pin gives no weight, the lease keeps its record of who set the old weight. */
static bool weight_is_by_admin(const Repin *repin, const Lease *lease)
{
	return repin->wanted.given.weight ? repin->wanted.exempt : lease->weight_by_admin;
}

static int make_plan(Allocator *allocator, Repin *repin, const Lease *lease,
		     const Lease *reservation, Plan *plan, Error *error)
{
	_cleanup_(freep) uint64_t *node_free = NULL;
	const Lease *job = repin->move.job;
	PlanInput input = allocator_input(allocator, &repin->wanted);
	RunningJob running = {
		.lease = lease,
		.reservation = reservation,
		.cpus = repin->move.remap.from,
		.thread_count = repin->move.before.thread_count,
		.last_cpu = repin->stat.last_cpu,
		.resident = repin->resident,
		.force = repin->force,
		.changes_only_weight = changes_only_weight(repin),
		.counted = repin->demand.finished,
		.busy_threads = repin->demand.threads,
		.busy_cpus = repin->demand.cpus,
	};
	int r;

	if (repin->resident || input.request.memory || job->placement.memory)
		input.node_free = node_free = load_node_free(allocator->topology);
	input.busy_cpus = load_busy_cpus(allocator->load);
	input.priority = priority_of_job(job);
	input.weight_by_admin = weight_is_by_admin(repin, job);
	input.uid = lease_account(reservation && reservation->container[0] ? reservation : job);
	if (lease && lease->request.workload && !request_workload(&repin->wanted.given))
		input.request.workload = lease->request.workload;
	if (lease) {
		allocator_read_reports(allocator, lease, running.counted ? &repin->demand : NULL);
		running.follows = running.counted && lease_follows(lease);
	}
	r = plan_repin(&input, &running, plan, error);
	if (r < 0)
		return r;
	if (!process_id_equal(job->process, repin->target) && lease_has_member(job, job->process))
		plan_note(plan, "process %d runs in the lease of process %d, and all of that moves",
			  repin->target.pid, job->process.pid);
	note_children_that_stay(allocator, job, plan);
	return 0;
}

/* Copies the masks for unpin to restore. For a launched job, that is its launcher's mask. */
static int copy_first_masks(const Topology *topology, const Move *move, ThreadMasks *copy)
{
	const Lease *job = move->job;
	const ThreadMasks *first = job == &move->draft ? &move->before : &job->first_masks;

	if (first->mask_count)
		return thread_masks_copy(first, copy);
	return thread_masks_add(copy, job->process.pid,
				topology_cpus_or_all(topology, &job->budget.cpus));
}

static int commit(Allocator *allocator, Repin *repin, const Lease *reservation, const Plan *plan,
		  Error *error)
{
	_cleanup_(thread_masks_clear) ThreadMasks first_masks = {};
	_cleanup_(leases_clear) Leases granted = {};
	Move *move = &repin->move;
	const Lease *job = move->job, *result = reservation ?: job;
	Lease next = *result;
	int r;

	r = copy_first_masks(allocator->topology, move, &first_masks);
	if (r < 0)
		return r;
	plan_apply(plan, 0, &next);
	/* A container's processes may be of any users. */
	if (!next.container[0]) {
		next.uid = job->uid;
		strcpy(next.name, job->name);
	}
	next.weight_by_admin = weight_is_by_admin(repin, result);
	if (changes_only_weight(repin) && job != &move->draft) {
		next.max_cores = job->max_cores;
	} else {
		next.exempt = repin->wanted.exempt;
		next.budget = repin->wanted.budget;
	}
	next.process = job->process;
	next.marked = job->marked;
	next.adopted = job->adopted || job->bare;
	next.bare = false;
	next.first_masks = first_masks;
	next.contested = false;
	next.former_mask = move->remap.from;
	next.bound = (OwnBindings){};
	if (reservation)
		r = allocator_activate(allocator, reservation, &next, move, error);
	else if (job != &move->draft)
		r = allocator_move(allocator, job, &next, plan, move, "re-pinned", error);
	else if ((r = allocator_grant(allocator, plan, &next, move, &granted, error)) >= 0)
		result = granted.items[0];
	if (r < 0)
		return r;
	move->job = result;
	strcpy(repin->lease, result->id);
	allocator_replan_nested(allocator, result);
	return 0;
}

int repin_run(Allocator *allocator, Repin *repin, const Lease *lease, const Lease *reservation,
	      Plan *plan, Error *error)
{
	int r;

	if (lease_table_is_paused(allocator->table)) {
		error_format(error, "numapin is paused, and moves no job");
		error_hint(error, "numapin resume ends the pause");
		return -EOPNOTSUPP;
	}
	repin->move.job = lease;
	r = lease ? 0 : draft_job(allocator, repin);
	if (r >= 0)
		r = survey(allocator, &repin->move, error);
	if (r >= 0)
		r = budget_of_process(repin->target.pid, &repin->wanted.budget);
	if (r >= 0)
		r = make_plan(allocator, repin, lease, reservation, plan, error);
	if (r == -EAGAIN && demand_look(&repin->demand, &repin->move.tasks) < 0)
		return -ENOMEM;
	return r < 0 ? r : commit(allocator, repin, reservation, plan, error);
}

int repin_undo(Allocator *allocator, Repin *repin, const Lease *lease, Error *error)
{
	Move *move = &repin->move;
	Lease next;
	int r;

	move->job = lease;
	move->restoring = true;
	r = copy_first_masks(allocator->topology, move, &move->before);
	if (r >= 0)
		r = allocator_move_threads(allocator, move, error);
	if (r < 0)
		return r;
	next = *lease;
	next.leaving = true;
	allocator_amend(allocator, lease, &next, NULL);
	strcpy(repin->lease, lease->id);
	return 0;
}
