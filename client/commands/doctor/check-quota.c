/* A CPU quota that stalls the job. */
#include "client/commands/doctor/finding.h"
#include "lib/budget.h"
#include "lib/file.h"
#include "lib/text.h"

#define STALLED_SHARE 0.15
#define STALLED_DEMAND 0.1
#define DEFAULT_PERIOD 100000

static double stalled_share(const Quota *quota)
{
	return quota && quota->periods ? (double)quota->throttled_periods / (double)quota->periods
				       : 0;
}

static double demand_under(const SampledJob *job, const Quota *quota)
{
	double demand = 0;

	ARRAY_FOREACH(member, job->members, job->member_count)
		if (pid_list_has(&quota->pids, member->process->pid))
			demand += member->process->demand;
	return demand;
}

/* In percent of a CPU, with room to spare: a quota that just fits still stalls now and then. */
static unsigned quota_needed(const Host *host, const Quota *quota)
{
	double demand = 0;

	ARRAY_FOREACH(pid, quota->pids.pids, quota->pids.count) {
		const Process *process = sample_find(&host->sample, *pid);

		demand += process ? process->demand : 0;
	}
	demand = MAX(MIN(demand, id_set_count(&host->online)), quota->cpus);
	return 50 * ((unsigned)(2 * demand + 0.5) + 1);
}

static void fix_quota(const SampledJob *job, const Quota *quota, Finding *finding)
{
	const CgroupDirectory *directory = &quota->directory;
	unsigned percent = quota_needed(job->host, quota);
	const Budget budget = { .quota = quota->cpus };
	unsigned fitting = budget_whole_cpus(&budget);
	char text[64], content[32], value[32];
	unsigned long period;

	/* Both versions take the quota alone, and keep the period. */
	(void)file_read_small(text, sizeof(text), "%s/%s", directory->path,
			      directory->v1 ? "cpu.cfs_period_us" : "cpu.max");
	period = strtoul(strchr(text, ' ') ?: text, NULL, 10) ?: DEFAULT_PERIOD;
	snprintf(content, sizeof(content), "%lu", period * percent / 100);
	snprintf(value, sizeof(value), "%u%%", percent);
	if (!fix_by_cgroup(finding, directory,
			   &(CgroupChange){ directory->v1 ? "cpu.cfs_quota_us" : "cpu.max", content,
					    "CPUQuota", value }))
		fprintf(finding->fix, "Raise the container's CPU limit to %g.", percent / 100.0);
	if (job->busy_count > fitting) {
		fprintf(finding->advice, "Or fit it to the quota%s. ",
			job->lease || budget_cpu_limit(&budget) > fitting
				? ""
				: ", as numapin run does");
		say_how_to_size(finding->advice, job, fitting);
	}
}

bool check_throttled(const SampledJob *job, Finding *finding)
{
	const Quota *worst = NULL;
	const char *group;
	double demand;

	ARRAY_FOREACH(quota, job->host->quotas, job->host->quota_count)
		if (stalled_share(quota) > stalled_share(worst) &&
		    demand_under(job, quota) >= STALLED_DEMAND)
			worst = quota;
	if (!worst || stalled_share(worst) < STALLED_SHARE)
		return false;

	demand = demand_under(job, worst);
	group = worst->directory.path + worst->directory.mount_length;
	finding->harm = MAX(1 - worst->cpus / demand, stalled_share(worst) / 4);
	fprintf(finding->evidence,
		"the quota of %g CPU%s on cgroup %s stalled it in %ju of %ju periods (%.0f%%); it "
		"wants %.1f",
		worst->cpus, worst->cpus == 1 ? "" : "s", group[0] ? group : "/",
		(uintmax_t)worst->throttled_periods, (uintmax_t)worst->periods,
		100 * stalled_share(worst), demand);
	fix_quota(job, worst, finding);
	return true;
}
