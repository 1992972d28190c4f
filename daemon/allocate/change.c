#include "daemon/allocate/change.h"

#include "daemon/lease/write.h"
#include "daemon/plan/bounds.h"
#include "daemon/plan/growth.h"
#include "daemon/plan/replan.h"
#include "daemon/process/members.h"
#include "daemon/process/priority.h"
#include "lib/clock.h"

/* Time to wait for a clone() that has copied the old mask to finish. */
#define CLONE_TIME (2 * USEC_PER_MSEC)

/* One lease that is stored already, and of which no subscriber has heard yet. */
typedef struct Step {
	const Lease *lease;
	Lease before; /* without an id where the lease is new */
	const char *why;
	bool dragged; /* the threads were moved too, and not at a caller's request */
} Step;

typedef struct Change {
	Allocator *allocator;
	Move *move;    /* NULL until the move has begun */
	IdSet granted; /* the CPUs of the firm leases that it is about to store */
	Step *steps;
	size_t step_count;
} Change;

int allocator_assign_members(Allocator *allocator, Lease *draft)
{
	const Leases *leases = lease_table_leases(allocator->table);

	members_assign(&allocator->processes, leases, draft);
	LEASES_FOREACH(lease, leases) {
		_cleanup_(process_ids_clear) ProcessIds members = {};

		if (!lease_has_local_job(lease))
			continue;
		if (members_list(&allocator->processes, lease, &members) < 0)
			return -ENOMEM;
		lease_table_set_members(allocator->table, lease, &members);
	}
	if (!draft)
		return 0;
	process_ids_clear(&draft->members);
	return members_list(&allocator->processes, draft, &draft->members);
}

int allocator_find_members(Allocator *allocator, Lease *draft)
{
	int r = process_table_refresh(&allocator->processes, lease_table_leases(allocator->table));

	return r < 0 ? r : allocator_assign_members(allocator, draft);
}

/* Searches for members only if a process or thread has started since the last scan. */
static int find_new_members(Allocator *allocator)
{
	return process_table_is_behind(&allocator->processes)
		       ? allocator_find_members(allocator, NULL)
		       : 0;
}

static int refresh_job(Move *move, void *allocator)
{
	return move->job == &move->draft ? allocator_find_members(allocator, &move->draft)
					 : find_new_members(allocator);
}

int allocator_move_threads(Allocator *allocator, Move *move, Error *error)
{
	return move_run(move, allocator->topology, refresh_job, allocator, error);
}

int allocator_survey(const Allocator *allocator, Move *move, const IdSet *cpus)
{
	Budget cpuset = allocator_job_cpuset(allocator, move->job);

	/* A thread whose mask is `cpus`, cut down by the cpuset, has not pinned itself. */
	move->remap = (Remap){ .from = *cpus };
	id_set_intersect_unless_empty(&move->remap.from, &cpuset.cpus);
	return move_survey(move);
}

Bindings allocator_bindings(const Allocator *allocator, const Lease *lease, const IdSet *given)
{
	IdSet cpuset = lease_own_kind(lease) == LEASE_ELASTIC
			       ? allocator_job_cpuset(allocator, lease).cpus
			       : (IdSet){};

	return bindings_of(
		allocator->topology, lease_table_leases(allocator->table), lease,
		&(BindingRules){ *given, cpuset, allocator->config->reserved_cpus,
				 lease_core_limit(lease, allocator_core_limits(allocator)) > 0 });
}

void allocator_note_bindings(Allocator *allocator, const Lease *lease, const Move *move)
{
	IdSet mask = placement_mask(&lease->placement);
	IdSet cores = topology_cores_of(allocator->topology, &mask);
	OwnBindings bound = move->bound;

	id_set_subtract(&bound.outside, &mask);
	bound.displaced |= lease->bound.displaced && id_set_count(&cores) < lease->max_cores;
	lease_table_set_bindings(allocator->table, lease, &bound);
}

/* Makes the threads follow a lease that has changed, as far as its owner may move them. */
static int drag_threads(Allocator *allocator, const Lease *lease, const Placement *before,
			const IdSet *granted, Error *error)
{
	_cleanup_(move_clear) Move move = { .job = lease };
	const Placement *after = &lease->placement;
	IdSet from = placement_mask(before), to = placement_mask(after);
	int r;

	if (!lease_has_local_job(lease) || !lease_is_enforced(lease) || id_set_equal(&from, &to))
		return 0;
	r = allocator_survey(allocator, &move, &from);
	move.remap.to = to;
	move.remap.by_node = after->spread != SPREAD_PARTS;
	move.bindings = allocator_bindings(allocator, lease, &from);
	id_set_subtract(&move.bindings.allowed, granted);
	/* If only borrowed cores change, a job at its full size keeps its own pins. */
	if (id_set_equal(&before->cpus, &after->cpus) && after->workers == 1 &&
	    id_set_count(&after->cores) >= lease->max_cores)
		move.remap.kept = after->cpus;
	if (r >= 0)
		r = allocator_move_threads(allocator, &move, NULL);
	if (r >= 0 && !allocator->monitored) {
		usleep(CLONE_TIME);
		r = refresh_job(&move, allocator);
		if (r >= 0)
			r = allocator_move_threads(allocator, &move, NULL);
	}
	allocator_note_bindings(allocator, lease, &move);
	if (r < 0)
		return error_set(error, -EIO, "cannot move the threads of lease %s: %s", lease->id,
				 strerror(-r));
	return 0;
}

static void step_undo(Allocator *allocator, const Step *step)
{
	_cleanup_(lease_clear) Lease undone = {};
	Lease before = step->before;

	if (!before.id[0]) {
		lease_table_remove(allocator->table, step->lease, NULL);
		return;
	}
	if (step->dragged)
		before.members = step->lease->members;
	if (lease_table_replace(allocator->table, step->lease, &before, &undone, NULL) >= 0 &&
	    step->dragged)
		(void)drag_threads(allocator, step->lease, &undone.placement, &(IdSet){}, NULL);
}

/* Tells the subscribers, or after a failure undoes every step. Returns `r`. */
static int change_finish(Change *change, int r, Error *error)
{
	Move *move = change->move;

	if (move)
		move->strict = false;
	ARRAY_FOREACH(step, change->steps, r >= 0 ? change->step_count : 0) {
		const Lease *before = step->before.id[0] ? &step->before : NULL;

		lease_table_announce(change->allocator->table,
				     &(LeaseChange){ before ? LEASE_CHANGED : LEASE_ADDED,
						     step->lease, before, step->why,
						     before && !step->dragged });
	}
	for (size_t i = change->step_count; r < 0 && i-- > 0;)
		step_undo(change->allocator, &change->steps[i]);
	if (r < 0 && move) {
		move->restoring = true;
		(void)allocator_move_threads(change->allocator, move, NULL);
		if (!error->hint[0])
			error_hint(error, "the job is as it was");
	}
	lease_table_end_batch(change->allocator->table);
	ARRAY_FOREACH(step, change->steps, change->step_count)
		lease_clear(&step->before);
	free(change->steps);
	return r;
}

/*
 * Adds `next` if it is a draft; otherwise `next` replaces `lease`. The members are taken from
 * `job`, which may be `lease`.
 */
static int change_store(Change *change, const Lease *lease, const Lease *next, const Lease *job,
			const char *why, Error *error)
{
	LeaseTable *table = change->allocator->table;
	Lease value = *next;
	Step *step;
	int r;

	if (!ARRAY_GROW(change->steps, change->step_count))
		return -ENOMEM;
	step = &change->steps[change->step_count];
	*step = (Step){ lease, .why = why };
	value.members =
		job ? job->members : (ProcessIds){ &value.process, value.state == LEASE_RUNNING };
	r = value.id[0] ? lease_table_replace(table, lease, &value, &step->before, error)
			: lease_table_add(table, &value, &step->lease, error);
	change->step_count += r >= 0;
	return r;
}

static int change_drag(Change *change, const Lease *lease, const Lease *next, const char *why,
		       Error *error)
{
	Step *step;
	int r = 0;

	/* Find members before the move: an orphan may be recognised only by its old mask. */
	if (lease_has_local_job(lease))
		r = find_new_members(change->allocator);
	if (r < 0)
		return error_set(error, -EIO, "cannot read /proc: %s", strerror(-r));
	r = change_store(change, lease, next, lease, why, error);
	if (r < 0)
		return r;
	step = &change->steps[change->step_count - 1];
	step->dragged = true;
	return drag_threads(change->allocator, lease, &step->before.placement, &change->granted,
			    error);
}

/* Re-pin first: that step fails most often, and no neighbour has been shrunk yet. */
static int change_begin(Change *change, const Plan *plan, Move *move, const Placement *placement,
			Error *error)
{
	int r = 0;

	for (size_t i = 0; plan && i < plan->placement_count; i++)
		if (plan->placements[i].kind == LEASE_FIRM) {
			IdSet cpus = topology_cpus_of(change->allocator->topology,
						      &plan->placements[i].cores, NULL, true);

			id_set_unite(&change->granted, &cpus);
		}
	if (move) {
		change->move = move;
		move->remap.to = placement_mask(placement);
		move->strict = true;
		r = allocator_move_threads(change->allocator, move, error);
	}
	for (size_t i = 0; r >= 0 && plan && i < plan->shrink_count; i++) {
		Lease next = *plan->shrinks[i].lease;

		lease_set_placement(&next, &plan->shrinks[i].placement);
		r = change_drag(change, plan->shrinks[i].lease, &next, "shrunk", error);
	}
	return r;
}

/*
 * The daemon sets the mask inside the transaction. If the job set it later, the job could undo a
 * shrink that came in between.
 */
static bool pin_new_job(const Lease *lease)
{
	IdSet mask = placement_mask(&lease->placement), own;

	/* A systemd unit is running already, and may have set its own mask. */
	if (lease->container[0] && !is_container(lease->container) &&
	    affinity_get(lease->process.pid, &own) >= 0 &&
	    !id_set_contains(&own, &lease->budget.cpus))
		return false;
	return lease->state == LEASE_RUNNING && lease_is_enforced(lease) &&
	       affinity_set(lease->process.pid, &mask) >= 0;
}

int allocator_grant(Allocator *allocator, const Plan *plan, const Lease *draft, Move *move,
		    Leases *granted, Error *error)
{
	Change change = { allocator };
	Lease next = *draft;
	int r;

	r = allocator_check_leases_left(allocator, draft, plan->placement_count, error);
	if (r >= 0)
		r = change_begin(&change, plan, move, &plan->placements[0], error);
	if (r >= 0 && plan->placement_count > 1)
		lease_table_begin_batch(allocator->table);
	next.instances = plan->placement_count;
	for (next.instance = 0; r >= 0 && next.instance < next.instances; next.instance++) {
		plan_apply(plan, next.instance, &next);
		r = change_store(&change, NULL, &next, move ? move->job : NULL, "granted", error);
		if (r >= 0)
			r = leases_add(granted, change.steps[change.step_count - 1].lease);
	}
	r = change_finish(&change, r, error);
	return r < 0 ? r : !move && pin_new_job(granted->items[0]);
}

/* `heir` is a lease's id, or empty. */
static void pass_children_on(Allocator *allocator, const Lease *lease, const char *heir,
			     bool shared, const char *why)
{
	LEASES_FOREACH(child, lease_table_leases(allocator->table))
		if (lease_is_child_of(child, lease) && !streq(child->id, heir)) {
			Lease next = *child;

			strcpy(next.parent, heir);
			if (shared && next.placement.kind != LEASE_BACKGROUND)
				next.placement.kind = LEASE_SHARED;
			allocator_amend(allocator, child, &next, why);
		}
}

int allocator_activate(Allocator *allocator, const Lease *reservation, const Lease *next,
		       Move *move, Error *error)
{
	const Lease *former = move && move->job != &move->draft ? move->job : NULL;
	Change change = { allocator };
	Lease running = *next;
	int r;

	running.state = LEASE_RUNNING;
	running.expires = 0;
	running.foreign = running.has_present_budget = running.has_priority = false;
	orphan_note_cgroup(&running);
	/* Keep the old lease's page, since the job has mapped it. */
	if (former)
		strcpy(running.page, former->page);
	r = change_begin(&change, NULL, move, &next->placement, error);
	if (r >= 0)
		r = change_store(&change, reservation, &running, move ? move->job : NULL,
				 "taken up", error);
	r = change_finish(&change, r, error);
	if (r >= 0 && former) {
		Lease pageless = *former;

		pageless.page[0] = '\0';
		allocator_amend(allocator, former, &pageless, NULL);
		pass_children_on(allocator, former, reservation->id, false, "has a new parent");
		allocator_release(allocator, former, "replaced");
	}
	return r < 0 ? r : !move && pin_new_job(reservation);
}

int allocator_move(Allocator *allocator, const Lease *lease, const Lease *next, const Plan *plan,
		   Move *move, const char *why, Error *error)
{
	Change change = { allocator };
	int r;

	r = change_begin(&change, plan, move, &next->placement, error);
	if (r >= 0)
		r = move ? change_store(&change, lease, next, lease, why, error)
			 : change_drag(&change, lease, next, why, error);
	return change_finish(&change, r, error);
}

void allocator_release(Allocator *allocator, const Lease *lease, const char *why)
{
	/* A child of a shared lease becomes shared. */
	pass_children_on(allocator, lease, lease->parent, lease->placement.kind == LEASE_SHARED,
			 "left its parent");
	lease_table_remove(allocator->table, lease, why);
}

void allocator_amend(Allocator *allocator, const Lease *lease, const Lease *next, const char *why)
{
	_cleanup_(lease_clear) Lease before = {};

	if (lease_table_replace(allocator->table, lease, next, &before, NULL) >= 0 && why)
		lease_table_announce(allocator->table,
				     &(LeaseChange){ LEASE_CHANGED, lease, &before, why });
}

void allocator_read_reports(Allocator *allocator, const Lease *lease, const Demand *demand)
{
	Following following = lease->following;
	Reports reports;

	lease_table_read_reports(allocator->table, lease, &reports);
	following_update(&following, &reports, demand);
	allocator->has_news = true;
	lease_table_set_following(allocator->table, lease, following);
}

void allocator_set_use(Allocator *allocator, const Lease *lease, const Use *use)
{
	allocator->has_news |= use->average != lease->use.average || use->peak != lease->use.peak ||
			       use->steady != lease->use.steady ||
			       use->settled != lease->use.settled ||
			       use->claims_are_false != lease->use.claims_are_false;
	lease_table_set_use(allocator->table, lease, use);
}

void allocator_read_budget(Allocator *allocator, const Lease *lease)
{
	Budget cpuset = allocator_job_cpuset(allocator, lease);
	Budget budget = lease_budget_in(lease, lease_table_leases(allocator->table), &cpuset);
	Budget before = lease->has_present_budget ? lease->present_budget : budget;
	Lease next;

	allocator->has_news |= !lease->has_present_budget || before.quota != budget.quota ||
			       !id_set_equal(&before.cpus, &budget.cpus);
	lease_table_set_budget(allocator->table, lease, &budget);
	next = *lease;
	next.placement.best_cores = plan_best_cores_since(allocator->topology, lease, &before);
	if (next.placement.best_cores != lease->placement.best_cores)
		allocator_amend(allocator, lease, &next, "has a higher limit");
}

void allocator_read_priority(Allocator *allocator, const Lease *lease)
{
	Priority priority;

	if (!lease_has_local_job(lease) || allocator->topology->simulated)
		return;
	priority = priority_of_job(lease);
	allocator->has_news |= !priority_equal(&priority, &lease->priority);
	lease_table_set_priority(allocator->table, lease, &priority);
}

void allocator_read_new_jobs(Allocator *allocator)
{
	LEASES_FOREACH(lease, lease_table_leases(allocator->table)) {
		if (!lease->has_present_budget && lease->state != LEASE_WAITING &&
		    !allocator->topology->simulated &&
		    (lease->placement.kind != LEASE_FIRM || lease_lacks_cores(lease)))
			allocator_read_budget(allocator, lease);
		if (!lease->has_priority)
			allocator_read_priority(allocator, lease);
	}
}

void allocator_write_roster(Allocator *allocator, Seat *seats, size_t count)
{
	lease_table_write_roster(allocator->table, seats, count);
}

int allocator_store_pause(Allocator *allocator, bool paused)
{
	return lease_table_set_paused(allocator->table, paused);
}

void allocator_announce_move(Allocator *allocator, const Lease *lease, const char *why)
{
	lease_table_announce(allocator->table,
			     &(LeaseChange){ LEASE_CHANGED, lease, lease, why, true });
}

void allocator_renumber_cores(Allocator *allocator)
{
	lease_table_renumber(allocator->table);
	lease_table_wake(allocator->table);
}
