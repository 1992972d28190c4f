#include "daemon/history/account.h"

#include "daemon/plan/bounds.h"
#include "daemon/process/tasks.h"
#include "lib/file.h"

#define THREADS_MAX 2048
/* Reading the threads of all jobs together takes at most 1/200 of a core. */
#define PAUSE_PER_READING 200
#define DECAY_FACTOR 0.9

void account_clear(JobAccount *account)
{
	free(account->threads);
	*account = (JobAccount){};
}

static int by_tid(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static bool read_thread(const Task *task, ThreadTimes *ret_times)
{
	char text[128], *rest;

	if (file_read_small(text, sizeof(text), "/proc/%d/task/%d/schedstat", task->process.pid,
			    task->tid) < 0)
		return false;
	*ret_times = (ThreadTimes){ task->tid, strtoull(text, &rest, 10) / 1000 };
	ret_times->waited = strtoull(rest, NULL, 10) / 1000;
	return true;
}

/* What the threads that live now have gained since the last reading. */
static ThreadTimes read_threads(JobAccount *account, const Lease *lease)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	ThreadTimes gained = {}, *threads;
	size_t count = 0;

	(void)tasks_list(lease, &tasks);
	threads = calloc(MIN(tasks.count, THREADS_MAX) + 1, sizeof(*threads));
	if (!threads)
		return gained;
	ARRAY_FOREACH(task, tasks.items, MIN(tasks.count, THREADS_MAX)) {
		const ThreadTimes *then =
			account->threads ? bsearch(&task->tid, account->threads,
						   account->thread_count, sizeof(*then), by_tid)
					 : NULL;
		ThreadTimes *now = &threads[count];

		if (!read_thread(task, now))
			continue;
		count++;
		if (then && then->ran <= now->ran && then->waited <= now->waited) {
			gained.ran += now->ran - then->ran;
			gained.waited += now->waited - then->waited;
		} else if (account->threads || account->is_from_start) {
			gained.ran += now->ran;
			gained.waited += now->waited;
		}
	}
	qsort(threads, count, sizeof(*threads), by_tid);
	free(account->threads);
	account->threads = threads;
	account->thread_count = count;
	return gained;
}

/*
 * Estimates the wait of threads that have ended, which the kernel does not keep. It assumes the
 * same ratio of wait time to CPU time as in the threads that were read.
 */
static uint64_t wait_of_unseen(const JobAccount *account, uint64_t cpu)
{
	return account->seen_ran > 0
		       ? (uint64_t)((double)cpu * account->seen_waited / account->seen_ran)
		       : 0;
}

static uint64_t read_waits(JobAccount *account, const Lease *lease, size_t jobs, uint64_t now)
{
	uint64_t began = clock_usec(CLOCK_THREAD_CPUTIME_ID), cpu = account->unread_cpu;
	ThreadTimes gained = read_threads(account, lease);

	account->read_after =
		now + (clock_usec(CLOCK_THREAD_CPUTIME_ID) - began) * PAUSE_PER_READING * jobs;
	account->unread_cpu = 0;
	account->seen_ran = DECAY_FACTOR * account->seen_ran + (double)gained.ran;
	account->seen_waited = DECAY_FACTOR * account->seen_waited + (double)gained.waited;
	return gained.waited + wait_of_unseen(account, cpu - MIN(gained.ran, cpu));
}

/* The fraction of time that the job works, assuming that it then uses its whole share. */
static double duty_of(const Lease *lease)
{
	return MIN(lease->use.average / MAX(id_set_count(&lease->placement.cores), 1U) / FULL_USE,
		   1);
}

double lease_narrowed_share(const Topology *topology, const Leases *leases, const Lease *lease)
{
	IdSet mask = placement_mask_cores(topology, &lease->placement);
	double crowded = 0;

	if (lease->placement.kind == LEASE_FIRM || !lease_is_enforced(lease))
		return 0;
	if (lease->placement.starved)
		return lease->use.average > 0;
	/* Threads that do not follow, and have a core each, would gain nothing from more. */
	if (!lease->following.hooks && lease->use.counted &&
	    lease->use.busy_threads <= id_set_count(&lease->placement.cores))
		return 0;
	if (id_set_count(&mask) < lease_best_cores(lease))
		return duty_of(lease);
	LEASES_FOREACH(other, leases)
		if (other != lease && streq(other->parent, lease->parent) &&
		    other->placement.kind == LEASE_ELASTIC &&
		    id_set_overlaps(&other->placement.cores, &mask))
			crowded = MAX(crowded, duty_of(other));
	return duty_of(lease) * crowded;
}

Totals account_look(JobAccount *account, const Topology *topology, const Leases *leases,
		    const Lease *lease, uint64_t cpu, uint64_t now)
{
	uint64_t elapsed = account->looked_at ? now - account->looked_at : 0;
	Totals gained = { .paused = lease->paused ? elapsed : 0 };

	/* Reaping a child that had its own lease adds all of its CPU time at once. */
	if (cpu > (elapsed + USEC_PER_SEC) * id_set_count(&topology->cpus))
		cpu = (uint64_t)(account->rate * (double)elapsed);
	gained.cpu = cpu;
	account->looked_at = now;
	account->rate = MIN(counter_share(0, cpu, elapsed), id_set_count(&topology->cpus));
	account->unread_cpu += cpu;
	if ((account->unread_cpu || !account->threads) && now >= account->read_after)
		gained.waited = read_waits(account, lease, leases->count, now);
	if (cpu)
		gained.narrowed =
			(uint64_t)((double)elapsed * lease_narrowed_share(topology, leases, lease));
	return gained;
}

Totals account_close(JobAccount *account, uint64_t cpu, uint64_t unmetered_time)
{
	cpu += (uint64_t)(account->rate * (double)MIN(unmetered_time, USEC_PER_SEC));
	return (Totals){ cpu, wait_of_unseen(account, account->unread_cpu + cpu) };
}
