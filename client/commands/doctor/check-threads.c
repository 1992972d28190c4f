/* Too many threads for the CPUs, and too few. */
#include "client/commands/doctor/wording.h"
#include "lib/text.h"

/* How many runnable threads beyond the CPUs are no fault yet: the larger of these. */
#define EXCESS_THREADS 0.6
#define EXCESS_SHARE 0.1

#define SERIAL_DEMAND 0.8
#define SERIAL_OTHERS_DEMAND 0.35

static unsigned count_busy_processes(const Subject *subject)
{
	unsigned count = 0;

	ARRAY_FOREACH(member, subject->members, subject->member_count)
		count += member->process->demand >= BUSY_DEMAND;
	return count;
}

/* The count that the main runtime's variable held at the start; 0 for none. */
static unsigned long count_in_variable(const Subject *subject, const Library *library)
{
	const Member *member = subject_member(subject, library->pid);
	const char *name = library->runtime->variable;

	return name ? strtoul(words_variable(&member->environment, name) ?: "", NULL, 10) : 0;
}

static void fix_thread_count(const Subject *subject, Finding *finding)
{
	const Library *library = libraries_main(&subject->libraries);
	unsigned cores = host_count_cores(subject->host, &subject->cpus);
	unsigned workers = count_busy_processes(subject) ?: 1;
	unsigned threads = MAX(cores / workers, 1);
	unsigned long inherited = library ? count_in_variable(subject, library) : 0;

	if (inherited)
		fprintf(finding->evidence, "; it started with %s=%lu", library->runtime->variable,
			inherited);
	if (workers > cores) {
		fprintf(finding->fix, "Run at most %u of its %u busy processes at a time.", cores,
			workers);
		return;
	}
	if (!library || (inherited && inherited <= threads) || !library_reads_variable(library)) {
		say_how_to_size(finding->fix, subject, threads);
		return;
	}
	fputs("numapin run", finding->fix);
	if (subject->lease)
		fprintf(finding->fix, " --cores %u", cores);
	else if (!id_set_contains(&subject->cpus, &subject->allowed))
		fprintf(finding->fix, " --on-cpus %s", ID_SET_TEXT(&subject->cpus));
	if (workers > 1)
		fprintf(finding->fix, " --workers %u", workers);
	fix_by_restart(finding, subject);
	say_how_to_size(finding->advice, subject, threads);
}

bool check_oversubscribed(const Subject *subject, Finding *finding)
{
	unsigned cpus = id_set_count(&subject->cpus);

	if (subject->demand < cpus + MAX(EXCESS_THREADS, EXCESS_SHARE * cpus))
		return false;
	finding->harm = 1 - cpus / subject->demand;
	fprintf(finding->evidence, "%.1f threads are runnable on average, and it has only ",
		subject->demand);
	say_cpus(finding->evidence, &subject->cpus);
	if (streq(json_get_string(subject->lease, "kind"), "elastic") &&
	    json_get_integer(subject->lease, "threads") > cpus)
		fputs(", since its elastic lease has shrunk for other jobs", finding->evidence);
	fix_thread_count(subject, finding);
	return true;
}

static void fix_serial(const Subject *subject, const Thread *thread, Finding *finding)
{
	const Library *library = libraries_main(&subject->libraries);
	const Runtime *runtime = library ? library->runtime : NULL;

	if (runtime && count_in_variable(subject, library) == 1 &&
	    library_reads_variable(library)) {
		fprintf(finding->evidence, ": %s started with %s=1", runtime->name,
			runtime->variable);
		fprintf(finding->fix, "env -u %s numapin run", runtime->variable);
		fix_by_restart(finding, subject);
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

bool check_serial(const Subject *subject, Finding *finding)
{
	const Thread *thread = subject->threads[0];
	unsigned cores = host_count_cores(subject->host, &thread->mask);

	if (subject->quota > 0)
		cores = MIN(cores, (unsigned)subject->quota);
	if (subject->lease)
		cores = MIN(cores, json_get_integer(subject->lease, "threads") *
					   json_get_integer(subject->lease, "workers"));
	if (cores < 2 || thread->demand < SERIAL_DEMAND ||
	    subject->demand - thread->demand > SERIAL_OTHERS_DEMAND)
		return false;
	/* Most of a host's programs have one thread, and nobody expects more of them. */
	if (!subject->named && !subject->libraries.count)
		return false;

	/* Below the faults of placement that halve a job, since it is often only a phase. */
	finding->harm = 0.4;
	if (subject->thread_count > 1)
		fprintf(finding->evidence, "one of its %zu threads (%d) is busy",
			subject->thread_count, thread->tid);
	else
		fputs("its only thread is busy", finding->evidence);
	fprintf(finding->evidence, ", with %u cores to run on", cores);
	fix_serial(subject, thread, finding);
	return true;
}
