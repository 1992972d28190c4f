#include "daemon/allocate/repin.h"

#include <sys/stat.h>

#include "daemon/allocate/monitor.h"
#include "daemon/allocate/resize.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"

void repin_clear(Repin *repin)
{
	order_clear(&repin->order);
	busy_clear(&repin->busy);
	move_clear(&repin->move);
}

static bool has_process(const Lease *lease, ProcessId process)
{
	if (process_id_equal(lease->process, process))
		return !lease->care.root_is_elsewhere;
	ARRAY_FOREACH(descendant, lease->descendants, lease->descendant_count)
		if (process_id_equal(*descendant, process))
			return true;
	return false;
}

int lease_find_of_process(Manager *manager, ProcessId process, Lease **ret_lease)
{
	int r = keeper_take_census(manager->keeper, NULL);

	if (r < 0)
		return r;
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (lease->state == LEASE_RUNNING && !lease->foreign &&
		    has_process(lease, process)) {
			*ret_lease = lease;
			return 0;
		}
	return -ENOENT;
}

/* What root adopts is still its owner's: it counts against that user, who may unpin it. */
static int draft_for(Manager *manager, const Repin *repin, Lease **ret_draft)
{
	_cleanup_(lease_freep) Lease *draft = malloc(sizeof(*draft));
	struct stat status = { .st_uid = repin->order.uid };
	char path[32];
	int r;

	if (!draft)
		return -ENOMEM;
	snprintf(path, sizeof(path), "/proc/%d", repin->target.pid);
	if (repin->order.uid == 0)
		(void)stat(path, &status);
	*draft = (Lease){ .state = LEASE_RUNNING,
			  .uid = status.st_uid,
			  .process = repin->target,
			  .adopted = true,
			  .pidfd = -1 };
	r = keeper_take_census(manager->keeper, draft);
	if (r >= 0)
		*ret_draft = TAKE_PTR(draft);
	return r;
}

static int survey(const Manager *manager, const Lease *job, Move *move, Error *error)
{
	int r = move_survey(job, move);

	if (r < 0)
		return r;
	if (move->before.thread_count == 0)
		return error_set(error, -ESRCH, "process %d has exited", job->process.pid);
	move->remap =
		(Remap){ .from = job->id[0] ? lease_cpus_left(manager, job, &job->placement.cpus)
					    : move->reach };
	ARRAY_FOREACH(mask, move->before.masks, move->before.mask_count)
		remap_add_pinned(&move->remap, manager->topology, mask);
	return 0;
}

/* A job that numapin launched had the mask of its launcher. */
static int copy_first_masks(const Topology *topology, const Lease *job, const ThreadMasks *survey,
			    ThreadMasks *copy)
{
	const ThreadMasks *first = job->id[0] ? &job->first_masks : survey;

	if (first->mask_count)
		return thread_masks_copy(first, copy);
	return thread_masks_add(copy, job->process.pid,
				id_set_is_empty(&job->budget.cpus) ? &topology->cpus
								   : &job->budget.cpus);
}

/* An elastic job that got less than it asked for may grow to that. */
static unsigned most_cores(const Order *order, const Placement *placement)
{
	const Request *request = &order->request;
	unsigned asked = request->cores
				 ?: placement->smt ? 0
						   : request->threads * placement->workers;

	return MAX(id_set_count(&placement->cores), request->elastic ? asked : 0);
}

/* Makes `lease`, which may be `job` itself, the job's lease in the plan's place. */
static int fill(Manager *manager, const Repin *repin, const Order *order, const Plan *plan,
		const Lease *job, Lease *lease, Error *error)
{
	_cleanup_(thread_masks_clear) ThreadMasks masks = {};
	_cleanup_(freep) ProcessId *descendants = NULL;
	Lease next = *lease;
	int r;

	r = copy_first_masks(manager->topology, job, &repin->move.before, &masks);
	if (r < 0)
		return r;
	descendants = calloc(job->descendant_count + 1, sizeof(ProcessId));
	if (!descendants)
		return -ENOMEM;
	for (size_t i = 0; i < job->descendant_count; i++)
		descendants[i] = job->descendants[i];
	next.state = LEASE_RUNNING;
	next.expires = 0;
	next.uid = job->uid;
	next.process = job->process;
	next.descendants = descendants;
	next.descendant_count = job->descendant_count;
	next.adopted = job->adopted;
	next.first_masks = masks;
	next.care = (LeaseCare){ .root_is_elsewhere = job->care.root_is_elsewhere };
	next.placement = plan->placements[0];
	next.basis = plan->basis;
	next.max_cores = most_cores(order, &next.placement);
	next.request = order->request;
	next.budget = order->budget;
	memcpy(next.parent, order->parent, sizeof(next.parent));
	memcpy(next.name, job->id[0] ? job->name : order->name, sizeof(next.name));
	r = ledger_save(manager->ledger, &next, error);
	if (r < 0)
		return r;

	/* The old ones are freed in their stead. */
	descendants = lease->descendants;
	masks = lease->first_masks;
	pid_list_clear(&lease->care.threads);
	keeper_stir(manager->keeper, &lease->placement.cpus);
	*lease = next;
	return 0;
}

static int commit_adoption(Manager *manager, const Repin *repin, const Order *order,
			   const Plan *plan, const Lease *job, Lease **ret_lease, Error *error)
{
	const Lease draft = { .state = LEASE_RUNNING, .process = job->process };
	Leases added = {};
	Lease *lease;
	int r;

	r = order_commit(manager, order, plan, &draft, &added, error);
	if (r < 0)
		return r;
	lease = added.items[0];
	free(added.items);
	r = fill(manager, repin, order, plan, job, lease, error);
	if (r < 0)
		ledger_remove(manager->ledger, lease, "withdrawn");
	else
		*ret_lease = lease;
	return r;
}

/* A lease that the job had before is gone afterwards. */
static int commit_take_up(Manager *manager, const Repin *repin, const Order *order,
			  const Plan *plan, Lease *job, Lease *reservation, Error *error)
{
	int r = fill(manager, repin, order, plan, job, reservation, error);

	if (r < 0)
		return r;
	ledger_set_process(manager->ledger, reservation, job->process);
	manager_lease_changed(manager, reservation, LEASE_CHANGED, "taken up");
	if (!job->id[0])
		return 0;
	LEASES_FOREACH(nested, ledger_leases(manager->ledger))
		if (streq(nested->parent, job->id) && nested != reservation) {
			memcpy(nested->parent, reservation->id, sizeof(nested->parent));
			(void)ledger_update(manager->ledger, nested, "has a new parent", NULL);
		}
	ledger_remove(manager->ledger, job, "replaced");
	return 0;
}

static int commit_move(Manager *manager, const Repin *repin, const Order *order, const Plan *plan,
		       Lease *lease, Error *error)
{
	_cleanup_(shrunk_undo) Shrunk shrunk = {};
	int r;

	r = shrunk_apply(manager, plan, &shrunk, error)
		    ?: fill(manager, repin, order, plan, lease, lease, error);
	if (r < 0)
		return r;
	shrunk_keep(&shrunk);
	manager_lease_changed(manager, lease, LEASE_CHANGED, "re-pinned");
	return 0;
}

static void roll_back(Manager *manager, Lease *job, Move *move, Error *error)
{
	move->restoring = true;
	move->strict = false;
	(void)move_run(manager, job, move, NULL);
	if (!error->hint[0])
		error_hint(error, "the job is as it was");
}

void move_describe(const Move *move, const Lease *job, json_t *reply)
{
	json_t *pids = json_array(), *skipped = json_array();

	if (!job->care.root_is_elsewhere)
		json_array_append_new(pids, json_integer(job->process.pid));
	ARRAY_FOREACH(descendant, job->descendants, job->descendant_count)
		if (!pid_list_has(&move->skipped, descendant->pid))
			json_array_append_new(pids, json_integer(descendant->pid));
	ARRAY_FOREACH(pid, move->skipped.pids, move->skipped.count)
		json_array_append_new(skipped, json_integer(*pid));
	json_object_update_new(reply,
			       json_pack("{s:o,s:o,s:i}", "pids", pids, "skipped", skipped,
					 "thread_count", (int)(move->tasks.count - move->refused)));
}

/* The instances of "run --instances" are such children. */
static void note_children_that_stay(const Manager *manager, const Lease *job, Plan *plan)
{
	unsigned count = 0;
	pid_t first = 0;
	ProcStat stat;

	LEASES_FOREACH(other, ledger_leases(manager->ledger))
		if (other != job && other->state == LEASE_RUNNING && !other->foreign &&
		    !(job->id[0] && streq(other->parent, job->id)) &&
		    proc_stat_read(other->process.pid, 0, &stat) >= 0 &&
		    stat.parent == job->process.pid && count++ == 0)
			first = other->process.pid;
	if (count > 0)
		plan_note(plan,
			  "children with leases of their own stay where they are (%u, the first is "
			  "process %d): re-pin each by itself",
			  count, first);
}

int repin_run(Manager *manager, Repin *repin, Lease *lease, Lease *reservation, json_t **ret_reply,
	      Error *error)
{
	_cleanup_(lease_freep) Lease *draft = NULL;
	_cleanup_(plan_clear) Plan plan = {};
	Move *move = &repin->move;
	Lease *job, *result = reservation ?: lease;
	Order order;
	int r;

	r = lease ? 0 : draft_for(manager, repin, &draft);
	if (r < 0)
		return r;
	job = lease ?: draft;
	r = survey(manager, job, move, error);
	if (r >= 0 && repin->busy.begun)
		busy_finish(&repin->busy, &move->tasks);
	if (r >= 0)
		r = repin_plan(manager, repin, job, reservation, &order, &plan, error);
	if (r == -EAGAIN)
		return busy_begin(&repin->busy, &move->tasks) ?: -EAGAIN;
	if (r < 0)
		return r;
	if (!process_id_equal(job->process, repin->target) && !job->care.root_is_elsewhere)
		plan_note(&plan,
			  "process %d runs in the lease of process %d, and all of that moves",
			  repin->target.pid, job->process.pid);
	note_children_that_stay(manager, job, &plan);

	move->remap.to = plan.placements[0].cpus;
	move->strict = true;
	r = move_run(manager, job, move, error);
	if (r >= 0)
		r = reservation
			    ? commit_take_up(manager, repin, &order, &plan, job, reservation, error)
		    : lease ? commit_move(manager, repin, &order, &plan, lease, error)
			    : commit_adoption(manager, repin, &order, &plan, job, &result, error);
	if (r < 0) {
		roll_back(manager, job, move, error);
		return r;
	}
	move->strict = false;
	lease_replan_nested(manager, result);
	memcpy(repin->lease, result->id, sizeof(repin->lease));
	*ret_reply = plan_to_json(manager, &plan, &(Leases){ &result, 1 });
	if (repin->busy.finished)
		json_object_set_new(*ret_reply, "busy_threads", json_integer(repin->busy.threads));
	return 0;
}

int unpin_run(Manager *manager, Lease *lease, Move *move, Error *error)
{
	move->restoring = true;
	return copy_first_masks(manager->topology, lease, &(ThreadMasks){}, &move->before)
		       ?: move_run(manager, lease, move, error);
}
