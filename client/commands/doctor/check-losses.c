/* Time that is lost, and that no other finding accounts for. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

#define FULL_SHARE 0.9
/* At this share of spinning, the second of two threads has almost no work. */
#define SPINNING_SHARE 0.45

static void fix_waiting(const SampledJob *job, const Thread *thread, Finding *finding)
{
	const CpuClocks *clocks = &job->host->sample.cpus[thread->cpu];
	double enough = thread_waited(thread) / 2;

	if (clocks->stolen >= enough) {
		fprintf(finding->evidence, "; the hypervisor takes %.0f%% of CPU %d",
			100 * clocks->stolen, thread->cpu);
		fputs("Ask for dedicated CPUs, or move the VM to a quieter host.", finding->fix);
	} else if (clocks->interrupts >= enough) {
		fprintf(finding->evidence, "; interrupts take %.0f%% of CPU %d",
			100 * clocks->interrupts, thread->cpu);
		fputs("Move them to other CPUs: /proc/interrupts shows whose they are.",
		      finding->fix);
	} else if (id_set_has(&job->host->isolated, thread->cpu)) {
		fprintf(finding->evidence, "; CPU %d is in isolcpus, where threads are not spread",
			thread->cpu);
		fputs("Pin each thread to a CPU of its own, or run it on other CPUs.",
		      finding->fix);
	} else if (job->busy_count > id_set_count(&job->cpus)) {
		fprintf(finding->evidence, "; it has %zu busy threads on %s", job->busy_count,
			CPUS_TEXT(&job->cpus));
		say_how_to_size(finding->fix, job, id_set_count(&job->cpus));
	} else if (job->losses.reaped >= enough / 2) {
		fprintf(finding->evidence, "; its own short-lived processes compete for %s",
			CPUS_TEXT(&job->cpus));
		fprintf(finding->fix,
			"Run fewer of them at once, or with fewer threads: %u in all.",
			id_set_count(&job->cpus));
	} else {
		fputs(", and doctor cannot tell why", finding->evidence);
		fputs("perf sched record shows what runs in its place. In a container, look at the "
		      "limits of the cgroups above it.",
		      finding->fix);
	}
}

bool check_waiting(const SampledJob *job, Finding *finding)
{
	const Losses *losses = &job->losses;
	const Thread *worst = job->threads[0];

	ARRAY_FOREACH(thread, job->threads, job->thread_count)
		if (thread_waited(*thread) > thread_waited(worst))
			worst = *thread;
	if (thread_waited(worst) < LOST_SHARE && !losses_reach(losses, losses->waiting, LOST_SHARE))
		return false;
	finding->harm = MAX(thread_waited(worst), losses->waiting / losses->active);
	fprintf(finding->evidence, "threads that could run wait for a CPU up to %.0f%% of the time",
		100 * finding->harm);
	fix_waiting(job, worst, finding);
	return true;
}

/*
 * Backups wait for disks and containers are paused on any healthy host. So only named jobs, leased
 * jobs and jobs with a known runtime are reported.
 */
static bool should_be_running(const SampledJob *job)
{
	return job->named || job->lease || job_runtime(job);
}

bool check_frozen(const SampledJob *job, Finding *finding)
{
	CgroupDirectory directory;

	if (!should_be_running(job) || !cgroup_is_frozen(job->threads[0]->pid, &directory))
		return false;
	finding->harm = 1;
	fprintf(finding->evidence, "it cannot run, since cgroup %s is frozen",
		directory.path[directory.mount_length] ? directory.path + directory.mount_length
						       : "/");
	fprintf(finding->fix,
		"Thaw it the way it was frozen: with docker unpause, systemctl thaw, "
		"or by writing %s to %s/%s.",
		directory.v1 ? "THAWED" : "0", directory.path,
		directory.v1 ? "freezer.state" : "cgroup.freeze");
	return true;
}

bool check_blocked(const SampledJob *job, Finding *finding)
{
	const Losses *losses = &job->losses;
	const Thread *worst = job->threads[0];

	if (!should_be_running(job))
		return false;
	/* A blocked thread, such as a writer, costs nothing while others fill the job's cores. */
	if (!losses_reach(losses, losses->blocked, LOST_SHARE) ||
	    job->demand >= FULL_SHARE * host_count_cores(job->host, &job->cpus))
		return false;
	ARRAY_FOREACH(thread, job->threads, job->thread_count)
		if ((*thread)->blocked + (*thread)->stopped > worst->blocked + worst->stopped)
			worst = *thread;
	finding->harm = losses->blocked / losses->active;
	fprintf(finding->evidence, "%.0f%% of the time in which it could work, it ",
		100 * finding->harm);
	if (worst->stopped > worst->blocked) {
		fputs("is stopped, by a signal or a debugger", finding->evidence);
		fprintf(finding->fix,
			"End whatever stops it, such as cpulimit or a tracer; kill -CONT %d "
			"resumes it.",
			worst->pid);
		return true;
	}
	fputs("waits for a disk, a network file system or a lock of the kernel's",
	      finding->evidence);
	if (job_member(job, worst->pid)->process->disk_bytes > 0)
		fprintf(finding->evidence, "; it reads %s a second",
			SIZE_TEXT(job_member(job, worst->pid)->process->disk_bytes));
	fprintf(finding->fix, "No placement helps. /proc/%d/task/%d/wchan names what it waits for.",
		worst->pid, worst->tid);
	return true;
}

/* A variable with which OpenMP's idle threads never sleep. */
static RuntimeSetting endless_spin(const JobMember *member)
{
	static const char *const endless[][2] = {
		{ "GOMP_SPINCOUNT", "infinit" },
		{ "KMP_BLOCKTIME", "infinit" },
		{ "OMP_WAIT_POLICY", "active" },
	};

	ARRAY_FOREACH(row, endless, ELEMENTSOF(endless)) {
		RuntimeSetting setting = setting_of_variable(member, (*row)[0]);

		if (setting.name && strcasestr(setting.value, (*row)[1]))
			return setting;
	}
	return (RuntimeSetting){};
}

bool check_spinning(const SampledJob *job, Finding *finding)
{
	const Losses *losses = &job->losses;
	RuntimeSetting endless = endless_spin(job_member(job, job->threads[0]->pid));
	unsigned cpus = id_set_count(&job->cpus);

	if (!losses_reach(losses, losses->spinning, SPINNING_SHARE))
		return false;
	finding->harm = losses->spinning / losses->active;
	fprintf(finding->evidence,
		"its %zu busy threads spend %.0f%% of their time spinning for each other",
		job->busy_count, 100 * finding->harm);
	if (job->busy_count > cpus) {
		fprintf(finding->evidence, ", as it has only %s", CPUS_TEXT(&job->cpus));
		say_how_to_size(finding->fix, job, cpus);
		return true;
	}
	if (endless.name) {
		fputs("; they never sleep, because of ", finding->evidence);
		say_setting(finding->evidence, job, &endless);
		fprintf(finding->fix, "Unset %s. ", endless.name);
	}
	fprintf(finding->fix,
		"It has work for about %.0f of them: give it fewer cores or larger batches. "
		"numapin tune finds the count.",
		MAX(losses->ran - losses->spinning, 1));
	return true;
}
