#include "daemon/process/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/process/orphan.h"
#include "lib/cgroup.h"
#include "lib/clock.h"
#include "lib/file.h"

/* More than a shell needs to start a program. */
#define WORK_TIME (100 * USEC_PER_MSEC)
#define PROCESSES_MAX 32
#define SHARES_DEFAULT 1024

static Priority own_priority(pid_t tid)
{
	Priority priority = {};

	errno = 0;
	priority.nice = getpriority(PRIO_PROCESS, tid);
	if (errno)
		return (Priority){};
	priority.idle = (sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK) == SCHED_IDLE;
	return priority;
}

/* Puts `group` on top. If the array is full, the innermost group is dropped. */
static void add_above(Priority *priority, SchedulerGroup group)
{
	memmove(priority->groups + 1, priority->groups, sizeof(priority->groups) - sizeof(group));
	priority->groups[0] = group;
	priority->group_count = MIN(priority->group_count + 1, PRIORITY_GROUPS_MAX);
}

static bool has_file(const CgroupDirectory *directory, const char *name, struct stat *ret_status)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", directory->path, name);
	return stat(path, ret_status) == 0;
}

/* The top of a hierarchy is no group, and neither is a cgroup without the controller. */
static void add_cgroup(Priority *priority, const CgroupDirectory *directory)
{
	const char *name = directory->v1 ? "cpu.shares" : "cpu.weight";
	struct stat status;
	char text[32];
	float factor;

	if ((directory->v1 && has_file(directory, "release_agent", &status)) ||
	    !has_file(directory, name, &status) ||
	    file_read_small(text, sizeof(text), "%s/%s", directory->path, name) < 0)
		return;
	/* With cpu.idle set, the file has the kernel's lowest weight, which may read as 0. */
	factor = MAX(strtof(text, NULL), 0.5F) / (directory->v1 ? SHARES_DEFAULT : WEIGHT_DEFAULT);
	/* Inside a container, the top cgroup holds every job that can be seen. */
	if (strlen(directory->path) == directory->mount_length)
		factor = 1;
	add_above(priority, (SchedulerGroup){ status.st_ino, factor, status.st_uid == 0 });
}

/* Outside a CPU cgroup, each session is an autogroup, and nice counts only within a session. */
static void add_session(Priority *priority, const char *root, pid_t pid)
{
	char text[64];
	const char *number;

	if (file_read_small(text, sizeof(text), "%s/proc/sys/kernel/sched_autogroup_enabled",
			    root) >= 0 &&
	    streq(text, "1") &&
	    file_read_small(text, sizeof(text), "%s/proc/%d/autogroup", root, pid) >= 0 &&
	    (number = startswith(text, "/autogroup-")))
		add_above(priority, (SchedulerGroup){ ~strtoull(number, NULL, 10), 1 });
}

Priority priority_of_thread(const char *root, pid_t pid, pid_t tid)
{
	Priority priority = own_priority(tid);
	CgroupDirectory directory;

	for (bool more = cgroup_find(root, pid, "cpu", &directory) == 0; more;
	     more = cgroup_ascend(&directory))
		add_cgroup(&priority, &directory);
	if (priority.group_count == 0)
		add_session(&priority, root, pid);
	return priority;
}

Priority priority_of_job(const Lease *lease)
{
	pid_t chosen = 0;
	double highest = 0;

	ARRAY_FOREACH(member, lease->members.items, MIN(lease->members.count, PROCESSES_MAX)) {
		Priority own = own_priority(member->pid);

		if (priority_own_factor(&own) > highest &&
		    process_cpu_usec(member->pid) >= WORK_TIME) {
			highest = priority_own_factor(&own);
			chosen = member->pid;
		}
	}
	chosen = chosen ?: job_living_process(lease);
	return chosen ? priority_of_thread("", chosen, chosen) : lease->priority;
}
