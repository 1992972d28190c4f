#include "daemon/process/demand.h"

#include "lib/file.h"
#include "lib/proc.h"

/* Low, since the threads of a team wait for each other and for the next request. */
#define BUSY_SHARE 0.25

void busy_clear(Busy *busy)
{
	free(busy->clocks);
	*busy = (Busy){};
}

/* The time in the run queue counts too, or the threads of a crowded job would each look idle. */
static int read_clock(const Task *task, uint64_t *ret_usec)
{
	char text[128], *rest;
	ProcStat stat;
	int r;

	if (file_read_small(text, sizeof(text), "/proc/%d/task/%d/schedstat", task->process.pid,
			    task->tid) >= 0) {
		uint64_t ran = strtoull(text, &rest, 10);

		*ret_usec = (ran + strtoull(rest, NULL, 10)) / 1000;
		return 0;
	}
	r = proc_stat_read(task->process.pid, task->tid, &stat);
	if (r >= 0)
		*ret_usec = stat.cpu_ticks * (USEC_PER_SEC / sysconf(_SC_CLK_TCK));
	return r;
}

static int by_tid(const void *a, const void *b)
{
	return ((const ThreadClock *)a)->tid - ((const ThreadClock *)b)->tid;
}

static int begin_task(Busy *busy, const Task *task)
{
	ThreadClock clock = { task->tid };

	if (read_clock(task, &clock.usec) < 0)
		return 0;
	if (!ARRAY_GROW(busy->clocks, busy->clock_count))
		return -ENOMEM;
	busy->clocks[busy->clock_count++] = clock;
	return 0;
}

int busy_begin(Busy *busy, const Tasks *tasks)
{
	int r = 0;

	busy->begun = now_usec();
	for (size_t i = 0; r >= 0 && i < tasks->count; i++)
		r = begin_task(busy, &tasks->items[i]);
	if (busy->clock_count)
		qsort(busy->clocks, busy->clock_count, sizeof(ThreadClock), by_tid);
	return r;
}

/* The part of the time since the beginning in which the thread wanted a CPU. */
static double share_of(const Busy *busy, const Task *task, uint64_t elapsed)
{
	const ThreadClock *before = NULL;
	uint64_t usec;

	if (read_clock(task, &usec) < 0)
		return 0;
	if (busy->clock_count)
		before = bsearch(&(ThreadClock){ task->tid }, busy->clocks, busy->clock_count,
				 sizeof(ThreadClock), by_tid);
	usec -= MIN(usec, before ? before->usec : 0);
	return (double)MIN(usec, elapsed) / (double)elapsed;
}

void busy_finish(Busy *busy, const Tasks *tasks)
{
	uint64_t elapsed = MAX(now_usec() - busy->begun, 1U);
	double demand = 0;

	ARRAY_FOREACH(task, tasks->items, tasks->count) {
		double share = share_of(busy, task, elapsed);
		ProcStat stat;

		demand += share;
		if (share < BUSY_SHARE)
			continue;
		busy->threads++;
		if (proc_stat_read(task->process.pid, task->tid, &stat) >= 0)
			id_set_add(&busy->cpus, stat.last_cpu);
	}
	/* Many threads that each do a little need cores too. */
	busy->threads = MAX(busy->threads, (unsigned)(demand + 0.5));
	busy->finished = true;
}
