#include "daemon/process/following.h"

/* A process whose hooks have not run for longer is doing other work. */
#define REPORT_SECONDS 2
/* Up to one extra busy thread per 8 team threads is a helper, not a second thread pool. */
#define TEAM_PER_HELPER 8

static bool is_newer_than(const Report *report, unsigned seconds)
{
	return (uint16_t)(report_second() - report->second) <= seconds;
}

static unsigned threads_with_hooks(const Reports *reports, pid_t pid)
{
	ARRAY_FOREACH(report, reports->items, reports->count)
		if (report->pid == pid && is_newer_than(report, REPORT_SECONDS))
			return report->threads;
	return 0;
}

static unsigned count_fixed_threads(const Reports *reports, const Demand *demand)
{
	unsigned fixed = 0;

	ARRAY_FOREACH(process, demand->processes, demand->process_count) {
		unsigned team = threads_with_hooks(reports, process->pid);

		if (process->threads > MAX(team + team / TEAM_PER_HELPER, 1U))
			fixed += process->threads - team;
	}
	return fixed;
}

void following_update(Following *following, const Reports *reports, const Demand *demand)
{
	following->hooks = following->threads = 0;
	following->stopped = following->grows = following->working = following->bounded = false;
	following->claims = true;
	strcpy(following->stopped_by, reports->stopped_by);
	ARRAY_FOREACH(report, reports->items, reports->count) {
		following->bounded |= report->bounded;
		if (!report_has_hooks(report))
			continue;
		following->claims &= report->claims;
		following->hooks |= report->hooks;
		following->stopped |= report->stopped;
		following->grows |= report->grows;
		following->working |= is_newer_than(report, REPORT_SECONDS);
		following->threads += report->threads;
	}
	if (!following->hooks && !following->stopped) {
		*following = (Following){ .bounded = following->bounded };
	} else if (demand) {
		following->fixed_threads = count_fixed_threads(reports, demand);
		following->counted = true;
	}
}
