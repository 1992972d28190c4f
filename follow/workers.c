#include "follow/workers.h"

#include <sys/syscall.h>

#include "follow/lease.h"
#include "lib/clock.h"

/* The share of its time for which a thread waits for a CPU once workers get in each other's way. */
#define CROWDED_WAIT 0.125

void workers_forget(Workers *workers)
{
	memset(workers, 0, offsetof(Workers, clocks));
}

/* Since this thread last asked. Where the kernel does not say, it has to be assumed. */
static bool thread_was_crowded(uint64_t now)
{
	static PER_THREAD uint64_t asked_at, waited_then;
	_cleanup_(closep) int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	char text[96] = "";
	uint64_t waited = 0;
	const char *digit;
	bool crowded;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !(digit = strchr(text, ' ')))
		return true;
	while (*++digit >= '0')
		waited = waited * 10 + (*digit - '0');
	crowded = counter_share(waited_then, waited, 1000 * (now - asked_at)) > CROWDED_WAIT;
	asked_at = now;
	waited_then = waited;
	return crowded;
}

static IdSet mask_of(pid_t pid)
{
	IdSet mask = {};

	(void)syscall(SYS_sched_getaffinity, pid, sizeof(mask), &mask);
	return mask;
}

static bool is_rival(const Report *report, const IdSet *home)
{
	IdSet mask = home ? mask_of(report->pid) : (IdSet){};

	return report_has_hooks(report) && (!home || id_set_overlaps(home, &mask));
}

void workers_look(Workers *workers, int page, unsigned total)
{
	/* Not on the stack, since a runtime's threads may have small ones. */
	static WorkerClock clocks[REPORTS_MAX];
	static double others[REPORTS_MAX];
	static Reports reports;
	uint64_t now = now_usec(), elapsed = now - workers->looked_at, own_used;
	IdSet home = total ? (IdSet){} : mask_of(getpid());

	reports_read(page, &reports);
	for (size_t i = reports.count; i-- > 0;)
		if (!is_rival(&reports.items[i], total ? NULL : &home))
			reports.items[i] = reports.items[--reports.count];
	if (reports.count == 0)
		workers_forget(workers);
	/* OpenMP may have pinned the first thread. */
	workers->cpu_count = id_set_count(&home) > 1 ? id_set_count(&home) : 0;
	if (reports.count == 0)
		return;
	total = total ?: MAX(id_set_count(&home), 1U);
	for (size_t i = 0; i < reports.count; i++) {
		clocks[i] = (WorkerClock){ reports.items[i].pid,
					   process_cpu_usec(reports.items[i].pid) };
		others[i] = 0;
		ARRAY_FOREACH(then, workers->clocks, workers->count)
			if (then->pid == clocks[i].pid)
				others[i] = counter_share(then->used, clocks[i].used, elapsed);
	}
	own_used = clock_usec(CLOCK_PROCESS_CPUTIME_ID);
	split_update(&workers->split,
		     &(Uses){ counter_share(workers->own_used, own_used, elapsed), others,
			      reports.items, reports.count, thread_was_crowded(now) },
		     total, now);
	memcpy(workers->clocks, clocks, reports.count * sizeof(*clocks));
	workers->count = reports.count;
	workers->looked_at = now;
	workers->own_used = own_used;
}
