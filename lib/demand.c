#include "lib/demand.h"

#include "lib/clock.h"
#include "lib/file.h"

static long count_sleeps(pid_t pid, pid_t tid)
{
	static const char field[] = "\nvoluntary_ctxt_switches:";
	char text[16384], *found;

	if (file_read_small(text, sizeof(text), "/proc/%d/task/%d/status", pid, tid) < 0 ||
	    !(found = strstr(text, field)))
		return -1;
	return strtol(found + strlen(field), NULL, 10);
}

int thread_clocks_read(pid_t pid, pid_t tid, ThreadClocks *ret_clocks)
{
	char text[128], *rest;
	ProcStat stat;

	if (proc_stat_read(pid, tid, &stat) < 0 || stat.state == 'Z')
		return -ESRCH;
	(void)file_read_small(text, sizeof(text), "/proc/%d/task/%d/schedstat", pid, tid);
	/* A kernel without scheduler statistics has only ticks. */
	ret_clocks->ran = strtoull(text, &rest, 10) / 1000 ?: stat.cpu_ticks * usec_per_tick();
	ret_clocks->waited = strtoull(rest, NULL, 10) / 1000;
	ret_clocks->in_kernel = stat.system_ticks * usec_per_tick();
	ret_clocks->state = stat.state;
	ret_clocks->sleeps = stat.state == 'R' ? count_sleeps(pid, tid) : -1;
	ret_clocks->read_at = now_usec();
	ret_clocks->cpu = stat.last_cpu;
	return 0;
}

double thread_usage(const ThreadClocks *then, const ThreadClocks *now)
{
	return MIN(counter_share(then->ran, now->ran, now->read_at - then->read_at), 1);
}

double thread_demand(const ThreadClocks *then, const ThreadClocks *now)
{
	double waiting = counter_share(then->waited, now->waited, now->read_at - then->read_at);

	/* The kernel books a wait only when it ends, and not every wait for a quota. */
	if (now->sleeps >= 0 && now->sleeps == then->sleeps)
		return 1;
	return MIN(thread_usage(then, now) + waiting, 1);
}
