#include "client/observe/sample.h"

#include "lib/clock.h"
#include "lib/cpu-times.h"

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
		double load =
			counter_share(clocks->busy, now.busy, now.all - MIN(now.all, clocks->all));

		*clocks = (CpuClocks){ now.busy, now.all, MIN(load, 1) };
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

static void compare_process(Process *process, const Process *before, uint64_t begun)
{
	double used = counter_share(before ? before->stat.cpu_ticks * usec_per_tick() : 0,
				    process->stat.cpu_ticks * usec_per_tick(), now_usec() - begun);

	ARRAY_FOREACH(thread, process->threads, process->thread_count) {
		const Thread *same = before ? bsearch(thread, before->threads, before->thread_count,
						      sizeof(Thread), by_pid)
					    : NULL;
		ThreadClocks then = same ? same->clocks : THREAD_CLOCKS_UNBORN(begun);

		thread->moved = thread->cpu != then.cpu;
		thread->usage = thread_usage(&then, &thread->clocks);
		thread->demand = thread_demand(&then, &thread->clocks);
		process->demand += thread->demand;
	}
	process->demand = MAX(process->demand, used);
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
					   process->stat.cpu_ticks != before->stat.cpu_ticks ||
					   pid_list_has(&sample->roots, process->pid);
		if (process->watched)
			r = read_threads(process);
		if (r >= 0 && process->watched && last)
			compare_process(process, before, sample->begun);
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

int sample_finish(Sample *sample)
{
	int r;

	/* The CPUs are read nearest to the sleep, so that the reading is not taken for load. */
	usleep(sample->duration);
	r = read_cpus(sample);
	return r < 0 ? r : look_again(sample, true);
}

void sample_clear(Sample *sample)
{
	clear_processes(sample);
	free(TAKE_PTR(sample->cpus));
	pid_list_clear(&sample->roots);
}
