/* Too many threads for the CPUs, and too few. */
#include "client/commands/doctor/finding.h"

/* How many runnable threads beyond the CPUs are no fault yet: the larger of these. */
#define EXCESS_THREADS 0.6
#define EXCESS_SHARE 0.1

#define SERIAL_DEMAND 0.8
#define SERIAL_OTHERS_DEMAND 0.35

static unsigned count_busy_processes(const SampledJob *job)
{
	unsigned count = 0;

	ARRAY_FOREACH(member, job->members, job->member_count)
		count += member->process->demand >= BUSY_DEMAND;
	return count;
}

/* The count that the main runtime's variable held at the start; 0 for none. */
static unsigned long count_for_library(const SampledJob *job, const Library *library)
{
	const JobMember *member = job_member(job, library->pid);
	const char *name = library->runtime->variable;

	return name ? strtoul(words_variable(&member->environment, name) ?: "", NULL, 10) : 0;
}

static void fix_thread_count(const SampledJob *job, Finding *finding)
{
	const Library *library = libraries_main(&job->libraries);
	unsigned cores = host_count_cores(job->host, &job->cpus);
	unsigned workers = count_busy_processes(job) ?: 1;
	unsigned threads = MAX(cores / workers, 1);
	unsigned long inherited = library ? count_for_library(job, library) : 0;

	if (inherited)
		fprintf(finding->evidence, "; it started with %s=%lu", library->runtime->variable,
			inherited);
	if (workers > cores) {
		fprintf(finding->fix, "Run at most %u of its %u busy processes at a time.", cores,
			workers);
		return;
	}
	if (!library || (inherited && inherited <= threads) || !library_reads_variable(library)) {
		say_how_to_size(finding->fix, job, threads);
		return;
	}
	fputs("numapin run", finding->fix);
	if (job->lease)
		fprintf(finding->fix, " --cores %u", cores);
	else if (!id_set_contains(&job->cpus, &job->allowed))
		fprintf(finding->fix, " --on-cpus %s", ID_SET_TEXT(&job->cpus));
	if (workers > 1)
		fprintf(finding->fix, " --workers %u", workers);
	fix_by_restart(finding, job);
	say_how_to_size(finding->advice, job, threads);
}

bool check_oversubscribed(const SampledJob *job, Finding *finding)
{
	unsigned cpus = id_set_count(&job->cpus);

	if (job->demand < cpus + MAX(EXCESS_THREADS, EXCESS_SHARE * cpus))
		return false;
	finding->harm = 1 - cpus / job->demand;
	fprintf(finding->evidence, "%.1f threads are runnable on average, and it has only %s",
		job->demand, CPUS_TEXT(&job->cpus));
	if (json_has_text(job->lease, "kind", "elastic") &&
	    json_get_integer(job->lease, "threads") > cpus)
		fputs(", since its elastic lease has shrunk for other jobs", finding->evidence);
	fix_thread_count(job, finding);
	return true;
}

static void fix_serial(const SampledJob *job, const Thread *thread, Finding *finding)
{
	const Library *library = libraries_main(&job->libraries);
	const Runtime *runtime = library ? library->runtime : NULL;

	if (runtime && count_for_library(job, library) == 1 && library_reads_variable(library)) {
		fprintf(finding->evidence, ": %s started with %s=1", runtime->name,
			runtime->variable);
		fprintf(finding->fix, "env -u %s numapin run", runtime->variable);
		fix_by_restart(finding, job);
		return;
	}
	fprintf(finding->evidence,
		": the limit is in the program%s%s (start-up, compilation or a lock)",
		runtime ? " or in " : "", runtime ? runtime->name : "");
	fprintf(finding->fix,
		"No placement helps. Let it finish starting, or see what the thread does with "
		"perf top -t %d.",
		thread->tid);
	if (runtime && runtime->serial)
		fprintf(finding->advice, "%s %s.", runtime->name, runtime->serial);
}

bool check_serial(const SampledJob *job, Finding *finding)
{
	const Thread *thread = job->threads[0];
	unsigned cores = host_count_cores(job->host, &thread->mask);

	if (job->quota > 0)
		cores = MIN(cores, (unsigned)job->quota);
	if (job->lease)
		cores = MIN(cores, json_get_integer(job->lease, "threads") *
					   json_get_integer(job->lease, "workers"));
	if (cores < 2 || thread->demand < SERIAL_DEMAND ||
	    job->demand - thread->demand > SERIAL_OTHERS_DEMAND)
		return false;
	/* Most of a host's programs have one thread, and nobody expects more of them. */
	if (!job->named && !job->libraries.count)
		return false;

	/* It ranks below faults that halve a job, since serial work is often only a phase. */
	finding->harm = 0.4;
	if (job->thread_count > 1)
		fprintf(finding->evidence, "one of its %zu threads (%d) is busy", job->thread_count,
			thread->tid);
	else
		fputs("its only thread is busy", finding->evidence);
	fprintf(finding->evidence, ", with %u cores to run on", cores);
	fix_serial(job, thread, finding);
	return true;
}
