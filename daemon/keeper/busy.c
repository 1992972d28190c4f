#include "daemon/keeper/busy.h"

#include "daemon/keeper/tasks.h"
#include "lib/file.h"
#include "lib/proc.h"

/* Low, since the threads of a team wait for each other and for the next request. */
#define BUSY_SHARE 0.25

typedef struct Tally {
	Busy *busy;
	double elapsed, demand;
} Tally;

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

static int begin_task(const Task *task, void *userdata)
{
	ThreadClock clock = { task->tid };
	Busy *busy = userdata;

	if (read_clock(task, &clock.usec) < 0)
		return 0;
	if (!ARRAY_GROW(busy->clocks, busy->clock_count))
		return -ENOMEM;
	busy->clocks[busy->clock_count++] = clock;
	return 0;
}

int busy_begin(Busy *busy, const Lease *job)
{
	int r;

	busy->begun = now_usec();
	r = tasks_walk(job, begin_task, busy);
	if (busy->clock_count)
		qsort(busy->clocks, busy->clock_count, sizeof(ThreadClock), by_tid);
	return r;
}

static int finish_task(const Task *task, void *userdata)
{
	Tally *tally = userdata;
	Busy *busy = tally->busy;
	const ThreadClock *before = NULL;
	ProcStat stat;
	uint64_t usec;
	double share;

	if (read_clock(task, &usec) < 0)
		return 0;
	if (busy->clock_count)
		before = bsearch(&(ThreadClock){ task->tid }, busy->clocks, busy->clock_count,
				 sizeof(ThreadClock), by_tid);
	share = (double)(usec - MIN(usec, before ? before->usec : 0)) / tally->elapsed;
	tally->demand += MIN(share, 1);
	if (share < BUSY_SHARE)
		return 0;
	busy->threads++;
	if (proc_stat_read(task->process.pid, task->tid, &stat) >= 0)
		id_set_add(&busy->cpus, stat.last_cpu);
	return 0;
}

int busy_finish(Busy *busy, const Lease *job)
{
	Tally tally = { busy, (double)MAX(now_usec() - busy->begun, 1U) };
	int r = tasks_walk(job, finish_task, &tally);

	/* Many threads that each do a little need cores too. */
	busy->threads = MAX(busy->threads, (unsigned)(tally.demand + 1 - 2 * BUSY_SHARE));
	busy->finished = true;
	return r;
}
