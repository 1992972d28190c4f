/* Other processes that take the job's cores. */
#include <sched.h>
#include <sys/resource.h>

#include "client/commands/doctor/finding.h"
#include "client/commands/doctor/idle.h"
#include "lib/text.h"

/* One thread that waits so much holds up a whole team. Light threads count together. */
#define WAITING_SHARE 0.2
#define LIGHT_WAITING_SHARE 0.3
#define RIVAL_USAGE 0.1
#define RIVALS_NAMED 4

typedef struct Rivals {
	PidList pids;
	IdSet cpus; /* of the job's, on which they are in its way */
	double harm;
	bool leased, in_kernel, starved; /* any of them */
} Rivals;

static void rivals_clear(Rivals *rivals)
{
	pid_list_clear(&rivals->pids);
}

/* The share of its speed that a thread loses by waiting, or 0 where that is little. */
static double lost_by_waiting(const SampledJob *job, const Thread *thread)
{
	const Losses *losses = &job->losses;

	if (thread_waited(thread) >= WAITING_SHARE)
		return thread_waited(thread);
	return thread->demand >= ACTIVE_DEMAND / 2 &&
			       losses_reach(losses, losses->waiting, LIGHT_WAITING_SHARE)
		       ? losses->waiting / losses->active
		       : 0;
}

/* Where its threads were held up, and with `masks` wherever else they may run. */
static Rivals find_waits(const SampledJob *job, bool masks)
{
	Rivals waits = {};

	ARRAY_FOREACH(thread, job->threads, job->thread_count) {
		double lost = lost_by_waiting(job, *thread);

		if (lost <= 0)
			continue;
		waits.harm = MAX(waits.harm, lost);
		id_set_add(&waits.cpus, (*thread)->cpu);
		if (masks)
			id_set_unite(&waits.cpus, &(*thread)->mask);
	}
	return waits;
}

static bool takes_cpus(const Process *process, const IdSet *cpus, IdSet *taken)
{
	IdSet used = {};
	double usage = 0;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		if (thread->usage >= RIVAL_USAGE / 10 && id_set_has(cpus, thread->cpu)) {
			usage += thread->usage;
			id_set_add(&used, thread->cpu);
		}
	/* Where threads that have gone ran is not known, but they had their starter's mask. */
	if (process->passing_usage >= RIVAL_USAGE && process->thread_count &&
	    id_set_contains(cpus, &process->threads[0].mask)) {
		usage += process->passing_usage;
		id_set_unite(&used, &process->threads[0].mask);
	}
	if (usage >= RIVAL_USAGE)
		id_set_unite(taken, &used);
	return usage >= RIVAL_USAGE;
}

static bool takes_siblings(const SampledJob *job, const Process *process, IdSet *taken)
{
	bool any = false;

	ARRAY_FOREACH(rival, process->threads, process->thread_count)
		for (size_t i = 0; rival->usage >= BUSY_DEMAND && i < job->busy_count; i++)
			if (are_siblings(job->host, job->threads[i], rival)) {
				id_set_add(taken, job->threads[i]->cpu);
				any = true;
			}
	return any;
}

static int by_demand(const void *a, const void *b, void *sample)
{
	const Process *first = sample_find(sample, *(const pid_t *)a);
	const Process *second = sample_find(sample, *(const pid_t *)b);

	return (first->demand < second->demand) - (first->demand > second->demand);
}

/* The busiest first. */
static Rivals find_rivals(const SampledJob *job, const Rivals *waits, bool siblings)
{
	const Sample *sample = &job->host->sample;
	Rivals rivals = {};

	ARRAY_FOREACH(process, sample->processes, sample->process_count) {
		const json_t *lease;
		double harm = 0;

		if (process->demand < RIVAL_USAGE || job_member(job, process->pid))
			continue;
		if (takes_cpus(process, &waits->cpus, &rivals.cpus))
			harm = waits->harm;
		if (siblings && takes_siblings(job, process, &rivals.cpus))
			harm = MAX(harm, SIBLING_HARM);
		if (harm <= 0)
			continue;
		(void)pid_list_add(&rivals.pids, process->pid);
		rivals.harm = MAX(rivals.harm, harm);
		lease = status_find_lease(job->host->status, process->pid);
		rivals.leased |= lease != NULL;
		rivals.starved |= status_is_starved(lease);
		rivals.in_kernel |= process->stat.kernel_thread;
	}
	if (rivals.pids.count)
		qsort_r(rivals.pids.pids, rivals.pids.count, sizeof(pid_t), by_demand,
			(void *)sample);
	return rivals;
}

static void say_rivals(FILE *stream, const Host *host, const Rivals *rivals)
{
	size_t count = rivals->pids.count;

	for (size_t i = 0; i < MIN(count, RIVALS_NAMED); i++) {
		fputs(i ? ", " : "", stream);
		say_process(stream, sample_find(&host->sample, rivals->pids.pids[i]));
	}
	if (count > RIVALS_NAMED)
		fprintf(stream, " and %zu more", count - RIVALS_NAMED);
	fprintf(stream, " %s busy on the core%s of its %s", count == 1 ? "is" : "are",
		plural(id_set_count(&rivals->cpus)), CPUS_TEXT(&rivals->cpus));
}

static void say_priority(FILE *stream, const SampledJob *job)
{
	pid_t tid = job->threads[0]->tid;
	int nice = getpriority(PRIO_PROCESS, tid);

	if ((sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK) == SCHED_IDLE)
		fputs("; under SCHED_IDLE it yields to all", stream);
	else if (nice > 0)
		fprintf(stream, "; at nice %d it yields to others", nice);
}

static void fix_without_idle(const SampledJob *job, const Rivals *rivals, Finding *finding)
{
	IdSet unleased = json_get_id_set(job->host->status, "free_cpus");
	bool owns_cores = json_has_text(job->lease, "kind", "firm") ||
			  json_has_text(job->lease, "kind", "elastic");

	if (owns_cores && rivals->pids.count && !rivals->leased && !rivals->in_kernel &&
	    !id_set_is_empty(&unleased)) {
		fix_by_taskset(finding, &rivals->pids, &unleased);
		fputs("That moves the others to the cores that no lease holds.", finding->advice);
	} else if (rivals->starved) {
		fputs("Stop the background job, or leave it a core: with none left it keeps one, "
		      "and "
		      "SCHED_IDLE yields only inside its own cgroup or session.",
		      finding->fix);
	} else if (rivals->leased || rivals->in_kernel || job_is_background(job)) {
		fputs("Stop the other work, or wait for its end: there are not cores for both.",
		      finding->fix);
	} else if (job->lease) {
		fputs("Stop the other work, or start it with numapin run --background, so that it "
		      "yields to this job.",
		      finding->fix);
	} else {
		fputs("Stop the other work, or start both with numapin run, which gives each cores "
		      "of its own.",
		      finding->fix);
	}
}

static void fix_overlap(const SampledJob *job, const Rivals *rivals, Finding *finding)
{
	IdSet idle = idle_cpus(job), cpus;

	finding->harm = rivals->harm;
	if (id_set_is_empty(&idle))
		fputs(", and no core is idle", finding->evidence);
	else
		say_idle(finding->evidence, &idle);
	say_priority(finding->evidence, job);
	if (id_set_is_empty(&idle)) {
		fix_without_idle(job, rivals, finding);
		return;
	}
	cpus = cpus_away_from(job, &rivals->cpus, &idle);
	fix_by_repin(finding, job, &cpus);
}

bool check_overlap(const SampledJob *job, Finding *finding)
{
	IdSet idle = idle_cpus(job);
	Rivals waits = find_waits(job, false);
	/* On a full host, busy siblings are a fault only where a lease promised whole cores. */
	_cleanup_(rivals_clear) Rivals rivals =
		find_rivals(job, &waits, job->lease || !id_set_is_empty(&idle));

	if (!rivals.pids.count)
		return false;
	say_rivals(finding->evidence, job->host, &rivals);
	fix_overlap(job, &rivals, finding);
	return true;
}

/* What other processes used of those CPUs, whether the sample has them or not. */
static double load_of_others(const SampledJob *job, const IdSet *cpus)
{
	const CpuClocks *clocks = job->host->sample.cpus;
	double load = 0;

	ID_SET_FOREACH(cpu, cpus)
		load += (clocks[cpu].load - clocks[cpu].interrupts) * (1 - clocks[cpu].stolen);
	ARRAY_FOREACH(thread, job->threads, job->thread_count)
		if (id_set_has(cpus, (*thread)->cpu))
			load -= (*thread)->usage;
	ARRAY_FOREACH(member, job->members, job->member_count)
		load -= member->process->passing_usage;
	return load - job->losses.reaped;
}

bool check_busy_cpus(const SampledJob *job, Finding *finding)
{
	IdSet idle = idle_cpus(job);
	/* Unless it could have gone to an idle core, all that run inside its masks are in its way.
	 */
	Rivals waits = find_waits(job, !id_set_overlaps(&idle, &job->cpus));
	_cleanup_(rivals_clear) Rivals rivals = find_rivals(job, &waits, false);
	double others = load_of_others(job, &waits.cpus);

	if (waits.harm <= 0 || others < MAX(RIVAL_USAGE, job->losses.waiting / 4))
		return false;
	if (rivals.pids.count) {
		say_rivals(finding->evidence, job->host, &rivals);
		fix_overlap(job, &rivals, finding);
		return true;
	}
	fprintf(finding->evidence, "%s use %.0f%% of its %s",
		job->host->hides_others ? "processes that /proc hides (hidepid)"
					: "short-lived processes, or those of another container,",
		100 * others / id_set_count(&waits.cpus), CPUS_TEXT(&waits.cpus));
	fix_overlap(job, &waits, finding);
	return true;
}

static void say_holders(FILE *stream, const SampledJob *job)
{
	const json_t *lease;
	unsigned count = 0;
	size_t i;

	json_array_foreach(json_get(job->host->status, "leases"), i, lease)
		if (lease != job->lease && json_get_string(lease, "cpus")[0] &&
		    count++ < RIVALS_NAMED) {
			fprintf(stream, "%s%s", count > 1 ? ", " : "; they are held by ",
				json_get_string(lease, "name"));
			if (json_get(lease, "pid"))
				fprintf(stream, " (%d)", (int)json_get_integer(lease, "pid"));
		}
	if (count > RIVALS_NAMED)
		fprintf(stream, " and %u more", count - RIVALS_NAMED);
}

bool check_starved(const SampledJob *job, Finding *finding)
{
	bool sleeps = json_array_size(json_get(job->lease, "follows")) &&
		      !json_get_boolean(job->host->status, "embedded");
	double waits = find_waits(job, false).harm;

	if (!status_is_starved(job->lease) || (!sleeps && waits <= 0))
		return false;
	finding->harm = sleeps ? 1 : waits;
	fputs("it runs in the background and no core is free or lent, so it ", finding->evidence);
	if (sleeps)
		fputs("sleeps between its operations", finding->evidence);
	else
		fprintf(finding->evidence, "waits %.0f%% of the time on %s", 100 * waits,
			CPUS_TEXT(&job->own_cpus));
	say_holders(finding->evidence, job);
	fputs("Wait for those jobs to rest or end, make one of them smaller with numapin repin "
	      "--cores, or start this one without --background.",
	      finding->fix);
	return true;
}
