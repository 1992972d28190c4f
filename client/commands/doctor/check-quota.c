/* A CPU quota that stalls the job. */
#include "client/commands/doctor/finding.h"
#include "lib/file.h"
#include "lib/text.h"

#define STALLED_SHARE 0.15
#define ACTIVE_DEMAND 0.1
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

static bool is_systemd_unit(const char *name)
{
	const char *suffix = strrchr(name, '.') ?: "";

	return access("/run/systemd/system", F_OK) == 0 &&
	       (streq(suffix, ".service") || streq(suffix, ".scope") || streq(suffix, ".slice"));
}

static void raise_unit(const char *path, unsigned percent, FILE *fix)
{
	const char *name = strrchr(path, '/') + 1, *manager = strstr(path, "/user@");

	if (!manager || manager + 1 == name)
		fprintf(fix, "%ssystemctl", sudo_for(0));
	else if (strtoul(manager + strlen("/user@"), NULL, 10) == geteuid())
		fputs("systemctl --user", fix);
	else
		fprintf(fix, "%ssystemctl --user -M %lu@", sudo_for(0),
			strtoul(manager + strlen("/user@"), NULL, 10));
	fputs(" set-property --runtime ", fix);
	text_print_shell(fix, name);
	fprintf(fix, " CPUQuota=%u%%", percent);
}

static void raise_file(const CgroupDirectory *directory, unsigned percent, FILE *fix)
{
	char text[64], path[PATH_MAX + 32];
	unsigned long period;

	/* Both versions take the quota alone, and keep the period. */
	(void)file_read_small(text, sizeof(text), "%s/%s", directory->path,
			      directory->v1 ? "cpu.cfs_period_us" : "cpu.max");
	period = strtoul(strchr(text, ' ') ?: text, NULL, 10) ?: DEFAULT_PERIOD;
	snprintf(path, sizeof(path), "%s/%s", directory->path,
		 directory->v1 ? "cpu.cfs_quota_us" : "cpu.max");
	fprintf(fix, "echo %lu | %stee ", period * percent / 100, sudo_for(0));
	text_print_shell(fix, path);
}

static void fix_quota(const SampledJob *job, const Quota *quota, Finding *finding)
{
	const CgroupDirectory *directory = &quota->directory;
	unsigned percent = quota_needed(job->host, quota);
	unsigned fitting = MAX((unsigned)quota->cpus, 1);

	/* The top of the visible tree has a quota only in a container. */
	if (!directory->path[directory->mount_length]) {
		fprintf(finding->fix, "Raise the container's CPU limit to %g.", percent / 100.0);
	} else {
		finding->kind = FIX_COMMAND;
		if (is_systemd_unit(strrchr(directory->path, '/')))
			raise_unit(directory->path, percent, finding->fix);
		else
			raise_file(directory, percent, finding->fix);
	}
	if (job->busy_count > fitting) {
		fputs("To stay inside the quota, start it under numapin run. ", finding->advice);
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
		    demand_under(job, quota) >= ACTIVE_DEMAND)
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
