#include "client/observe/sample.h"

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"

#define POLL_INTERVAL (20 * USEC_PER_MSEC)
/* Polling rests for so many times as long as it works, so that it is no load. */
#define POLL_REST 15
#define POLLS_MIN 4
/* A sleeping thread that has run for less in its life is not polled. */
#define POLLED_RUN_TIME (10 * USEC_PER_MSEC)

static int by_pid(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static void sort_pids(PidList *list)
{
	if (list->count)
		qsort(list->pids, list->count, sizeof(pid_t), by_pid);
}

const Process *sample_find(const Sample *sample, pid_t pid)
{
	if (!sample->process_count)
		return NULL;
	return bsearch(&pid, sample->processes, sample->process_count, sizeof(Process), by_pid);
}

static int read_cpus(Sample *sample)
{
	_cleanup_(freep) char *text = NULL;
	int r = cpu_times_read(&text);
	CpuTimes now;

	for (char *cursor = text; r >= 0 && cpu_times_next(&cursor, &now);) {
		CpuClocks *clocks = &sample->cpus[now.cpu];
		CpuTimes then = clocks->times;
		uint64_t passed = now.all - MIN(now.all, then.all);
		uint64_t stolen = now.stolen - MIN(now.stolen, then.stolen);

		*clocks = (CpuClocks){
			now,
			MIN(counter_share(then.busy, now.busy, passed), 1),
			counter_share(then.busy - then.tasks, now.busy - now.tasks, passed),
			counter_share(0, stolen, passed + stolen),
		};
	}
	return r;
}

static int read_thread(pid_t pid, pid_t tid, Thread *thread)
{
	*thread = (Thread){ .tid = tid, .pid = pid };
	if (thread_clocks_read(pid, tid, &thread->clocks) < 0)
		return -ESRCH;
	thread->cpu = thread->clocks.cpu;
	return affinity_get(tid, &thread->mask);
}

static int read_threads(Process *process)
{
	_cleanup_(pid_list_clear) PidList tids = {};

	if (proc_list_threads(process->pid, &tids) == -ENOMEM)
		return -ENOMEM;
	sort_pids(&tids);
	process->threads = calloc(tids.count + 1, sizeof(Thread));
	if (!process->threads)
		return -ENOMEM;
	ARRAY_FOREACH(tid, tids.pids, tids.count)
		if (read_thread(process->pid, *tid, &process->threads[process->thread_count]) == 0)
			process->thread_count++;
	return 0;
}

static ProcessIo read_io(pid_t pid)
{
	char text[512];

	if (file_read_small(text, sizeof(text), "/proc/%d/io", pid) < 0)
		return (ProcessIo){};
	return (ProcessIo){ true,
			    text_number_after(text, "syscr: ") + text_number_after(text, "syscw: "),
			    text_number_after(text, "rchar: ") + text_number_after(text, "wchar: "),
			    text_number_after(text, "\nread_bytes: ") };
}

static void clear_processes(Sample *sample)
{
	ARRAY_FOREACH(process, sample->processes, sample->process_count)
		free(process->threads);
	free(TAKE_PTR(sample->processes));
	sample->process_count = 0;
}

static int list_processes(Sample *sample)
{
	_cleanup_(pid_list_clear) PidList all = {};
	int r = proc_list_all(&all);

	if (r < 0)
		return r;
	sort_pids(&all);
	sample->processes = calloc(all.count + 1, sizeof(Process));
	if (!sample->processes)
		return -ENOMEM;
	ARRAY_FOREACH(pid, all.pids, all.count) {
		Process *process = &sample->processes[sample->process_count];

		process->pid = *pid;
		if (*pid != getpid() && *pid != sample->ignored &&
		    proc_stat_read(*pid, 0, &process->stat) == 0 &&
		    !proc_stat_is_dead(&process->stat))
			sample->process_count++;
	}
	return 0;
}

static void compare_counters(Process *process, const Process *before, uint64_t passed)
{
	const ProcStat *then = &before->stat, *now = &process->stat;
	double second = USEC_PER_SEC;

	process->reaped_usage = counter_share(then->children_ticks * usec_per_tick(),
					      now->children_ticks * usec_per_tick(), passed);
	process->minor_faults =
		second * counter_share(then->minor_faults, now->minor_faults, passed);
	process->major_faults =
		second * counter_share(then->major_faults, now->major_faults, passed);
	process->resident_bytes = second * getpagesize() *
				  counter_share(then->resident_pages, now->resident_pages, passed);
	process->io_calls = second * counter_share(before->io.calls, process->io.calls, passed);
	process->io_bytes = second * counter_share(before->io.bytes, process->io.bytes, passed);
	process->disk_bytes =
		second * counter_share(before->io.disk_bytes, process->io.disk_bytes, passed);
}

static void compare_thread(Thread *thread, const Thread *same, const Sample *sample)
{
	ThreadClocks then = same ? same->clocks : THREAD_CLOCKS_UNBORN(sample->begun);
	const ThreadClocks *now = &thread->clocks;

	thread->moved = thread->cpu != then.cpu;
	thread->remasked = same && !id_set_equal(&same->mask, &thread->mask);
	thread->slept = now->sleeps < 0 || now->sleeps != then.sleeps;
	thread->usage = thread_usage(&then, now);
	thread->demand = thread_demand(&then, now);
	thread->in_kernel = MIN(thread->usage, counter_share(then.in_kernel, now->in_kernel,
							     now->read_at - then.read_at));
	if (!same || sample->looks < POLLS_MIN)
		return;
	/* Polls are few, and the clocks are exact. */
	thread->blocked = MIN((double)same->blocked_looks / sample->looks, 1 - thread->demand);
	thread->stopped = MIN((double)same->stopped_looks / sample->looks, 1 - thread->demand);
}

static Thread *find_thread(const Process *process, pid_t tid)
{
	if (!process || !process->thread_count)
		return NULL;
	return bsearch(&tid, process->threads, process->thread_count, sizeof(Thread), by_pid);
}

/* How many were runnable on average, of those threads that did not live through the sample. */
static double polled_passing(const Process *process, const Process *before, const Sample *sample)
{
	unsigned looks;

	if (!before || sample->looks < POLLS_MIN)
		return 0;
	looks = before->passing_looks;
	ARRAY_FOREACH(thread, before->threads, before->thread_count)
		looks += find_thread(process, thread->tid) ? 0 : thread->runnable_looks;
	return (double)looks / sample->looks;
}

static void compare_process(Process *process, const Process *before, const Sample *sample)
{
	uint64_t passed = now_usec() - sample->begun;
	double used = counter_share(before ? before->stat.cpu_ticks * usec_per_tick() : 0,
				    process->stat.cpu_ticks * usec_per_tick(), passed);
	double passing = polled_passing(process, before, sample), usage = 0;

	ARRAY_FOREACH(thread, process->threads, process->thread_count) {
		const Thread *same = find_thread(before, thread->tid);

		compare_thread(thread, same, sample);
		process->demand += thread->demand;
		usage += thread->usage;
		passing -= same ? 0 : thread->demand;
	}
	process->passing_demand = MAX(passing, 0);
	process->passing_usage = MIN(MAX(used - usage, 0), process->passing_demand);
	process->demand = MAX(process->demand + process->passing_demand, used);
	compare_counters(process, before ?: &(Process){}, passed);
}

/* Replaces the list of processes with the present one. */
static int look_again(Sample *sample, bool last)
{
	Sample earlier = { TAKE_PTR(sample->processes), sample->process_count };
	int r;

	sample->process_count = 0;
	r = list_processes(sample);
	for (size_t i = 0; r >= 0 && i < sample->process_count; i++) {
		Process *process = &sample->processes[i];
		const Process *before = sample_find(&earlier, process->pid);

		if (before && before->stat.start_time != process->stat.start_time)
			before = NULL;
		if (last && before)
			process->watched = before->watched;
		else
			process->watched = !before || process->stat.state == 'R' ||
					   process->stat.state == 'D' ||
					   process->stat.cpu_ticks != before->stat.cpu_ticks ||
					   pid_list_has(&sample->roots, process->pid);
		if (process->watched)
			r = read_threads(process);
		if (process->watched && sample->thorough)
			process->io = read_io(process->pid);
		if (r >= 0 && process->watched && last)
			compare_process(process, before, sample);
	}
	clear_processes(&earlier);
	return r;
}

int sample_begin(Sample *sample)
{
	int r;

	sample->cpus = calloc(ID_SET_SIZE, sizeof(CpuClocks));
	r = sample->cpus ? list_processes(sample) : -ENOMEM;
	if (r >= 0 && sample->roots.count)
		r = proc_add_descendants(&sample->roots);
	if (r < 0)
		return r;
	usleep(sample->duration / 5);
	sample->begun = now_usec();
	r = look_again(sample, false);
	return r < 0 ? r : read_cpus(sample);
}

static void poll_thread(Thread *thread)
{
	ProcStat stat;

	if ((thread->clocks.state == 'S' && thread->clocks.ran < POLLED_RUN_TIME) ||
	    proc_stat_read(thread->pid, thread->tid, &stat) < 0)
		return;
	thread->runnable_looks += stat.state == 'R';
	thread->blocked_looks += stat.state == 'D';
	thread->stopped_looks += stat.state == 'T' || stat.state == 't';
}

static void poll_process(Process *process)
{
	_cleanup_(pid_list_clear) PidList tids = {};
	ProcStat stat;

	if (!process->watched || proc_list_threads(process->pid, &tids) < 0)
		return;
	ARRAY_FOREACH(tid, tids.pids, tids.count) {
		Thread *thread = find_thread(process, *tid);

		if (thread)
			poll_thread(thread);
		else if (proc_stat_read(process->pid, *tid, &stat) == 0)
			process->passing_looks += stat.state == 'R';
	}
}

static void poll_new_processes(Sample *sample)
{
	_cleanup_(pid_list_clear) PidList all = {};
	ProcStat stat;

	(void)proc_list_all(&all);
	ARRAY_FOREACH(pid, all.pids, all.count) {
		ProcWalk walk = { *pid };

		if (*pid == getpid() || sample_find(sample, *pid) ||
		    proc_stat_read(*pid, 0, &stat) < 0 || stat.state != 'R')
			continue;
		while (proc_ascend(&walk) && !sample_find(sample, walk.pid))
			continue;
		(void)ARRAY_APPEND(sample->sightings, sample->sighting_count,
				   ((Sighting){ *pid, walk.pid }));
	}
}

static void count_ended_processes(Sample *sample)
{
	ARRAY_FOREACH(sighting, sample->sightings, sample->sighting_count) {
		Process *ancestor = (Process *)sample_find(sample, sighting->ancestor);

		if (ancestor && !sample_find(sample, sighting->pid) && sample->looks >= POLLS_MIN)
			ancestor->reaped_demand += 1.0 / sample->looks;
	}
}

/* The kernel's own account of these delays is off by default. */
static void poll_threads(Sample *sample)
{
	uint64_t now = now_usec(), end = now + sample->duration;

	for (; now < end; now = now_usec()) {
		uint64_t before = clock_usec(CLOCK_THREAD_CPUTIME_ID), rest;

		ARRAY_FOREACH(process, sample->processes, sample->process_count)
			poll_process(process);
		poll_new_processes(sample);
		sample->looks++;
		rest = POLL_REST * (clock_usec(CLOCK_THREAD_CPUTIME_ID) - before);
		rest = MIN(MAX(rest, POLL_INTERVAL), sample->duration / (POLLS_MIN + 1));
		usleep(MIN(rest, end - MIN(end, now_usec())));
	}
}

int sample_finish(Sample *sample)
{
	int r;

	/* The CPUs are read nearest to the sleep, so that the reading is not taken for load. */
	if (sample->thorough)
		poll_threads(sample);
	else
		usleep(sample->duration);
	r = read_cpus(sample);
	if (r >= 0)
		r = look_again(sample, true);
	if (r >= 0)
		count_ended_processes(sample);
	return r;
}

void sample_clear(Sample *sample)
{
	clear_processes(sample);
	free(TAKE_PTR(sample->cpus));
	free(TAKE_PTR(sample->sightings));
	pid_list_clear(&sample->roots);
}
