#include "daemon/process/residents.h"

#include "daemon/process/tasks.h"
#include "lib/clock.h"

/* Processes beyond this count are left to the kernel's scheduler. */
#define RESIDENTS_MAX 512
#define TEAM_USE 1.5

void residents_clear(Residents *residents)
{
	free(residents->items);
	*residents = (Residents){};
}

static unsigned count_runnable(ProcessId process)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	unsigned count = 0;
	ProcStat stat;

	(void)tasks_list(&(Lease){ .members = { &process, 1 } }, &tasks);
	ARRAY_FOREACH(task, tasks.items, MIN(tasks.count, (size_t)RESIDENTS_MAX))
		count += proc_stat_read(process.pid, task->tid, &stat) >= 0 && stat.state == 'R';
	return count;
}

/* A thread that is runnable wants a whole CPU, however little it has got. */
static double demand_of(ProcessEntry *entry, const ProcStat *stat, const IdSet *mask,
			uint64_t elapsed)
{
	uint64_t before = entry->cpu_time;
	double used;

	entry->cpu_time = process_cpu_usec(entry->id.pid);
	used = before ? counter_share(before, entry->cpu_time, elapsed) : 0;
	if (used >= MAX(TEAM_USE, id_set_count(mask) / 2.0))
		return MAX(TEAM_DEMAND_FACTOR * used, count_runnable(entry->id));
	if (used >= TEAM_USE)
		return TEAM_DEMAND_FACTOR * used;
	return MAX(used, stat->state == 'R');
}

int residents_read(const Lease *lease, ProcessTable *processes, uint64_t elapsed,
		   Residents *residents)
{
	_cleanup_(pid_list_clear) PidList parents = {};

	ARRAY_FOREACH(member, lease->members.items, MIN(lease->members.count, RESIDENTS_MAX)) {
		ProcessEntry *entry = process_table_find(processes, member->pid);
		Resident resident = { *member };
		ProcStat stat;

		if (!entry || proc_stat_read(member->pid, member->pid, &stat) < 0 ||
		    affinity_get(member->pid, &resident.mask) < 0)
			continue;
		resident.demand = demand_of(entry, &stat, &resident.mask, elapsed);
		resident.cpu = stat.last_cpu;
		if (ARRAY_APPEND(residents->items, residents->count, resident) < 0 ||
		    pid_list_add(&parents, stat.parent) < 0)
			return -ENOMEM;
	}
	ARRAY_FOREACH(resident, residents->items, residents->count)
		resident->is_parent = pid_list_has(&parents, resident->process.pid);
	return 0;
}

void residents_move(const Lease *lease, const Residents *residents)
{
	ARRAY_FOREACH(resident, residents->items, residents->count) {
		_cleanup_(task_folder_close) TaskFolder folder = {};
		_cleanup_(tasks_clear) Tasks tasks = {};
		IdSet mask;

		if (id_set_is_empty(&resident->home) ||
		    id_set_equal(&resident->home, &resident->mask))
			continue;
		(void)tasks_list(&(Lease){ .members = { &resident->process, 1 } }, &tasks);
		ARRAY_FOREACH(task, tasks.items, tasks.count)
			if (affinity_get(task->tid, &mask) >= 0 &&
			    id_set_equal(&mask, &resident->mask) &&
			    task_check(task, lease->uid, &folder) >= 0)
				(void)affinity_set(task->tid, &resident->home);
	}
}
