#include "daemon/process/workers.h"

#include "daemon/process/tasks.h"
#include "lib/clock.h"
#include "lib/file.h"

void pinned_workers_clear(PinnedWorkers *pinned)
{
	free(pinned->items);
	*pinned = (PinnedWorkers){};
}

static int former_part(const PinnedWorkers *pinned, ProcessId process)
{
	ARRAY_FOREACH(worker, pinned->items, pinned->count)
		if (process_id_equal(worker->process, process))
			return worker->part;
	return NO_PART;
}

static int list_children(const PinnedWorkers *pinned, const ProcessTable *processes,
			 const Lease *lease, PinnedWorkers *children)
{
	ARRAY_FOREACH(member, lease->members.items, lease->members.count) {
		const ProcessEntry *entry = process_table_find(processes, member->pid);
		const ProcessEntry *parent =
			entry ? process_table_find(processes, entry->parent) : NULL;
		Child child = { *member };

		if (!parent || parent->owner != lease || affinity_get(member->pid, &child.mask) < 0)
			continue;
		/* The table's name may be from before an exec. */
		(void)file_read_small(child.name, sizeof(child.name), "/proc/%d/comm", member->pid);
		child.parent = entry->parent;
		child.used = process_cpu_usec(member->pid);
		child.former_part = former_part(pinned, *member);
		if (ARRAY_APPEND(children->items, children->count, child) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* A thread that has pinned itself inside `cpus` stays, unless the service gave it that mask. */
static void pin(const Lease *lease, Child *child, const IdSet *cpus, bool mask_is_ours)
{
	_cleanup_(task_folder_close) TaskFolder folder = {};
	_cleanup_(tasks_clear) Tasks tasks = {};
	IdSet mask;

	(void)tasks_list(&(Lease){ .members = { &child->process, 1 } }, &tasks);
	ARRAY_FOREACH(task, tasks.items, tasks.count)
		if (affinity_get(task->tid, &mask) >= 0 && !id_set_equal(&mask, cpus) &&
		    (!id_set_contains(cpus, &mask) ||
		     (mask_is_ours && id_set_equal(&mask, &child->mask))) &&
		    task_check(task, lease->uid, &folder) >= 0)
			(void)affinity_set(task->tid, cpus);
}

/*
 * Whether a child of an elastic job has set its own mask, which is then kept. After a resize, an
 * unexpected mask may just be a remapped old part.
 */
static bool has_bound_itself(const Topology *topology, const Lease *lease, const Child *child,
			     bool resized)
{
	IdSet whole = placement_mask(&lease->placement),
	      home = topology_on_nodes_of(topology, &whole, &child->mask);

	if (lease->placement.kind == LEASE_FIRM || id_set_equal(&child->mask, &whole))
		return false;
	if (lease->placement.spread)
		return !id_set_equal(&child->mask, &home);
	if (id_set_overlaps(&child->mask, &lease->bound.outside))
		return true;
	if (resized || lease->request.workers || child->part == NO_PART)
		return false;
	home = placement_worker_cpus(topology, &lease->placement, child->part);
	return !id_set_contains(&home, &child->mask);
}

void workers_pin(PinnedWorkers *pinned, const Topology *topology, const ProcessTable *processes,
		 const Lease *lease)
{
	_cleanup_(pinned_workers_clear) PinnedWorkers children = {};
	const Placement *placement = &lease->placement;
	IdSet whole = placement_mask(placement);
	bool resized = !id_set_equal(&whole, &pinned->cpus);

	if (list_children(pinned, processes, lease, &children) < 0)
		return;
	plan_workers(topology, placement, children.items, children.count);
	pinned_workers_clear(pinned);
	pinned->cpus = whole;
	ARRAY_FOREACH(child, children.items, children.count) {
		bool was_pinned = child->former_part != NO_PART;
		IdSet part;

		if (has_bound_itself(topology, lease, child, resized))
			continue;
		if (child->part == NO_PART) {
			if (was_pinned)
				pin(lease, child, &whole, true);
			continue;
		}
		part = placement_worker_reach(topology, placement, child->part);
		pin(lease, child, &part, was_pinned && resized);
		(void)ARRAY_APPEND(pinned->items, pinned->count, *child);
	}
}
