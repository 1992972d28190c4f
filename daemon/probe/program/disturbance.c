#include "daemon/probe/program/disturbance.h"

#include "lib/clock.h"
#include "lib/cpu-times.h"
#include "lib/file.h"
#include "lib/proc.h"
#include "lib/text.h"

/* Shares of the time. A daemon that wakes now and then does not move a median. */
#define QUEUED_MAX 0.15
#define THROTTLED_MAX 0.05
#define NEIGHBOUR_MAX 0.3

/* One busy program holds up a whole team, so what a team may lose stops growing with its size. */
#define TEAM_ALLOWANCE_MAX 2U

static uint64_t queued_time(void)
{
	_cleanup_(pid_list_clear) PidList threads = {};
	uint64_t total = 0;
	char text[128];

	/* Without the scheduler's statistics: the time in which this thread did not run. */
	if (access("/proc/self/schedstat", R_OK) < 0)
		return now_usec() - clock_usec(CLOCK_THREAD_CPUTIME_ID);
	(void)proc_list_threads(getpid(), &threads);
	ARRAY_FOREACH(tid, threads.pids, threads.count)
		if (file_read_small(text, sizeof(text), "/proc/self/task/%d/schedstat", *tid) >= 0)
			total += strtoull(text + strcspn(text, " "), NULL, 10) / 1000;
	return total;
}

static uint64_t throttled_time(void)
{
	CgroupDirectory directory;
	char text[1024];

	if (cgroup_cpu_quota("", 0, &directory) <= 0 ||
	    file_read_small(text, sizeof(text), "%s/cpu.stat", directory.path) < 0)
		return 0;
	return directory.v1 ? text_number_after(text, "\nthrottled_time ") / 1000
			    : text_number_after(text, "\nthrottled_usec ");
}

Waiting waiting_read(void)
{
	return (Waiting){ now_usec(), queued_time(), throttled_time() };
}

int waiting_check(const Waiting *before, unsigned threads, Error *error)
{
	Waiting after = waiting_read();
	uint64_t elapsed = after.time - before->time;

	if (counter_share(before->throttled, after.throttled, elapsed) > THROTTLED_MAX)
		return error_set(error, -EBUSY, "throttled by a CPU quota");
	if (counter_share(before->queued, after.queued, elapsed) >
	    QUEUED_MAX * MIN(threads, TEAM_ALLOWANCE_MAX))
		return error_set(error, -EBUSY, "other programs ran on its CPUs");
	return 0;
}

Neighbours neighbours_update(const Neighbours *before)
{
	Neighbours now = { before->cpus, before->siblings, .time = now_usec() };
	uint64_t tick = usec_per_tick();
	_cleanup_(freep) char *text = NULL;
	CpuTimes times;

	if (cpu_times_read(&text) < 0)
		return now;
	for (char *cursor = text; cpu_times_next(&cursor, &times);) {
		if (id_set_has(&now.siblings, times.cpu))
			now.sibling_busy += times.tasks * tick;
		if (id_set_has(&now.cpus, times.cpu))
			now.stolen += times.stolen * tick;
	}
	return now;
}

Neighbours neighbours_read(const IdSet *cpus)
{
	Neighbours neighbours = { .cpus = *cpus };

	ID_SET_FOREACH(cpu, cpus) {
		char path[128];
		IdSet core;

		snprintf(path, sizeof(path),
			 "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
		if (file_read_id_set(path, &core) >= 0)
			id_set_unite(&neighbours.siblings, &core);
	}
	id_set_subtract(&neighbours.siblings, cpus);
	return neighbours_update(&neighbours);
}

int neighbours_check(const Neighbours *before, const Neighbours *after, unsigned instances,
		     Error *error)
{
	unsigned count = id_set_count(&before->cpus);
	uint64_t elapsed = after->time - before->time;

	if (counter_share(before->sibling_busy, after->sibling_busy, elapsed) >
	    NEIGHBOUR_MAX * MIN(count, TEAM_ALLOWANCE_MAX * instances))
		return error_set(error, -EBUSY, "other programs ran on its cores' SMT siblings");
	if (counter_share(before->stolen, after->stolen, elapsed) > NEIGHBOUR_MAX * count)
		return error_set(error, -EBUSY, "the hypervisor took its CPUs away");
	return 0;
}
