#include "client/commands/tune/rivals.h"

#include <sys/resource.h>

#include "lib/clock.h"
#include "lib/cpu-times.h"

/*
 * A trial with less CPU time never counts as crowded. It is little more than an interpreter's
 * start-up, and spans too few ticks of /proc/stat.
 */
#define TRIAL_CPU_LEAST (250 * USEC_PER_MSEC)
/* The longest that one preemption is taken to last. */
#define TIME_SLICE_MAX (20 * USEC_PER_MSEC)
/*
 * The loss that is tolerated, in CPUs: a fixed part, and a part for each CPU of the trial. A large
 * host has more background work, and a trial on all its CPUs meets all of that work.
 */
#define ALLOWANCE 0.2
#define ALLOWANCE_PER_CPU 0.05
#define OWN_LOAD_TRIALS 2

static uint64_t cpu_usec(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * USEC_PER_SEC +
	       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
}

CpuAccount cpu_account_read(const IdSet *cpus)
{
	CpuAccount account = { .time = now_usec() };
	struct rusage self = {}, children = {};
	_cleanup_(freep) char *text = NULL;
	CpuTimes times;

	if (cpu_times_read(&text) < 0)
		return account;
	for (char *cursor = text; cpu_times_next(&cursor, &times);)
		if (id_set_has(cpus, times.cpu)) {
			account.tasks += times.tasks * usec_per_tick();
			account.stolen += times.stolen * usec_per_tick();
		}
	(void)getrusage(RUSAGE_SELF, &self);
	(void)getrusage(RUSAGE_CHILDREN, &children);
	account.trial = cpu_usec(&children);
	account.own = account.trial + cpu_usec(&self);
	account.preemptions = children.ru_nivcsw;
	return account;
}

static double others_share(const CpuAccount *before, const CpuAccount *after)
{
	uint64_t time = after->time - before->time;

	return counter_share(before->tasks, after->tasks, time) -
	       counter_share(before->own, after->own, time);
}

static double loss_to(double others, const CpuAccount *before, const CpuAccount *after,
		      unsigned cpu_count)
{
	uint64_t time = after->time - before->time;
	/* Work on a CPU that the trial leaves idle preempts nobody, and costs it nothing. */
	double waited =
		counter_share(before->preemptions, after->preemptions, time) * TIME_SLICE_MAX;
	double loss =
		MAX(MIN(others, waited), 0) + counter_share(before->stolen, after->stolen, time);
	double rounding = counter_share(0, usec_per_tick(), time);

	if (after->trial < before->trial + TRIAL_CPU_LEAST)
		return 0;
	return loss > ALLOWANCE + (ALLOWANCE_PER_CPU + rounding) * cpu_count ? loss : 0;
}

double cpu_account_loss(const CpuAccount *before, const CpuAccount *after, unsigned cpu_count)
{
	return loss_to(others_share(before, after), before, after, cpu_count);
}

bool cpu_account_load_ended(const CpuAccount *before, const CpuAccount *after,
			    const CpuAccount *later, unsigned cpu_count)
{
	return loss_to(others_share(after, later), before, after, cpu_count) == 0;
}

bool load_is_own(unsigned *streak, bool crowded, bool ended)
{
	if (crowded)
		*streak = ended ? *streak + 1 : 0;
	else if (*streak < OWN_LOAD_TRIALS)
		*streak = 0;
	return crowded && *streak >= OWN_LOAD_TRIALS;
}
