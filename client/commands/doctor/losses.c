#include "client/commands/doctor/losses.h"

#include <glob.h>

#include "client/commands/doctor/job.h"

#define TRIFLE 0.15
/* The kernel does not time faults, so its time counts as theirs up to these seconds for each. */
#define MAJOR_FAULT_TIME 0.02
#define MINOR_FAULT_TIME 20e-6
#define MAJOR_FAULTS_MIN 3
/* Of what a loading process reads or faults in, the share that stays. */
#define KEPT_SHARE 0.5
#define LOADING_SHARE 0.1
/* A thread that yields in a loop is mostly in the kernel, and its process does little I/O. */
#define YIELD_KERNEL_SHARE 0.4
#define YIELD_IO_CALLS 1000
#define YIELD_IO_BYTES (4 << 20)

double thread_paging(const Process *process, const Thread *thread)
{
	if (process->major_faults < MAJOR_FAULTS_MIN)
		return 0;
	return thread->blocked + MIN(thread->in_kernel, process->major_faults * MAJOR_FAULT_TIME);
}

static bool yields(const Process *process, const Thread *thread)
{
	return !thread->slept && thread->in_kernel >= YIELD_KERNEL_SHARE * thread->usage &&
	       process->io.known && process->io_calls < YIELD_IO_CALLS &&
	       process->io_bytes < YIELD_IO_BYTES;
}

/* The kernel leaves send() and recv() out of a process's I/O. A service logs to a socket. */
static bool has_sockets(pid_t pid)
{
	_cleanup_(globfree) glob_t links = {};
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", pid);
	(void)glob(pattern, GLOB_NOSORT, NULL, &links);
	ARRAY_FOREACH(link, links.gl_pathv, links.gl_pathc) {
		char target[16] = "";

		if (strtol(strrchr(*link, '/') + 1, NULL, 10) > STDERR_FILENO &&
		    readlink(*link, target, sizeof(target) - 1) > 0 &&
		    startswith(target, "socket:"))
			return true;
	}
	return false;
}

/* OpenMP's and oneTBB's own code only hands out work and waits for it. */
static double share_in_schedulers(const JobMember *member)
{
	unsigned hits = 0;

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		if (library->runtime && library->runtime->is & (POOL_OPENMP | POOL_TBB))
			hits += library->hits;
	return member->hits < HITS_MIN ? 0 : (double)hits / member->hits;
}

static bool keeps(double resident_bytes, double disk_bytes, double faults)
{
	return resident_bytes > KEPT_SHARE * MAX(disk_bytes, faults * getpagesize());
}

/* One second cannot tell the first pass over a model from a later one, but the totals can. */
static bool is_loading(const Process *process)
{
	const ProcStat *stat = &process->stat;

	return keeps(process->resident_bytes, process->disk_bytes,
		     process->minor_faults + process->major_faults) &&
	       keeps((double)stat->resident_pages * getpagesize(), (double)process->io.disk_bytes,
		     (double)(stat->minor_faults + stat->major_faults));
}

static double stalled(const Losses *losses)
{
	return losses->paging + losses->faulting + losses->blocked;
}

static void add_member(Losses *losses, const SampledJob *job, const JobMember *member)
{
	const Process *process = member->process;
	double in_user = 0, in_kernel = 0, yielding = 0, faulting, before = stalled(losses);

	ARRAY_FOREACH(thread, process->threads, process->thread_count) {
		double paging = thread_paging(process, thread);

		losses->active += thread->demand + thread->blocked + thread->stopped;
		losses->ran += thread->usage;
		losses->waiting += thread_waited(thread);
		losses->paging += paging;
		losses->blocked += thread->stopped + (paging > 0 ? 0 : thread->blocked);
		in_user += thread->usage - thread->in_kernel;
		in_kernel += MAX(thread->in_kernel - paging, 0);
		yielding += yields(process, thread) ? thread->in_kernel : 0;
	}
	losses->active += process->passing_demand;
	losses->ran += process->passing_usage;
	losses->reaped += process->reaped_usage;
	losses->waiting += process->passing_demand - process->passing_usage;
	faulting = MIN(in_kernel, process->minor_faults * MINOR_FAULT_TIME);
	losses->faulting += faulting;
	if (is_loading(process))
		losses->loading += stalled(losses) - before;
	/* The pools of known runtimes do yield, also in a server. */
	if (yielding > 0 && !job_runtime(job) && has_sockets(process->pid))
		yielding = 0;
	if (job->busy_count > 1)
		losses->spinning +=
			in_user * share_in_schedulers(member) + MIN(yielding, in_kernel - faulting);
}

Losses losses_of(const SampledJob *job)
{
	Losses losses = {};
	double reaped_demand = 0;

	ARRAY_FOREACH(member, job->members, job->member_count) {
		add_member(&losses, job, member);
		reaped_demand += member->process->reaped_demand;
	}
	/* The kernel keeps no time of children that nobody waits for. */
	if (losses.reaped > 0) {
		losses.active += reaped_demand;
		losses.waiting += MAX(reaped_demand - losses.reaped, 0);
	}
	return losses;
}

bool losses_reach(const Losses *losses, double part, double share)
{
	return part >= TRIFLE && part >= share * losses->active;
}

bool losses_are_loading(const Losses *losses)
{
	return losses_reach(losses, losses->loading, LOADING_SHARE) &&
	       losses->loading > stalled(losses) / 2;
}

static double share_of(const Losses *losses, double part)
{
	return losses->active < TRIFLE ? 0 : (int)(100 * part / losses->active + 0.5) / 100.0;
}

json_t *losses_to_json(const Losses *losses)
{
	return json_pack("{sf sf sf sf}", "waiting", share_of(losses, losses->waiting), "faulting",
			 share_of(losses, losses->paging + losses->faulting), "blocked",
			 share_of(losses, losses->blocked), "spinning",
			 share_of(losses, losses->spinning));
}
