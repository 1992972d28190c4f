/* One busy thread, where there is room for more. */
#include "client/commands/doctor/finding.h"

#define SERIAL_DEMAND 0.8
#define SERIAL_OTHERS_DEMAND 0.35

/*
 * The cores that the thread leaves unused. Borrowed cores do not count, whoever has borrowed them.
 */
static unsigned usable_cores(const SampledJob *job, const Thread *thread)
{
	IdSet cpus = thread->mask;
	const json_t *lease;
	unsigned cores;
	size_t i;

	json_array_foreach(job->lease ? json_get(job->host->status, "leases") : NULL, i, lease) {
		IdSet borrowed = json_get_id_set(lease, "borrowed_cpus");

		id_set_subtract(&cpus, &borrowed);
	}
	cores = host_count_cores(job->host, &cpus);
	if (job->quota > 0)
		cores = MIN(cores, (unsigned)job->quota);
	if (job->lease)
		cores = MIN(cores, json_get_integer(job->lease, "threads") *
					   json_get_integer(job->lease, "workers"));
	return cores;
}

static void fix_limit(const SampledJob *job, const Pool *pool, Finding *finding)
{
	Restart restart = { .unlimit = true };

	fprintf(finding->evidence, ": %s started with ", pool->runtime->name);
	say_setting(finding->evidence, job, &pool->setting);
	if (!setting_is_in_reach(job, &pool->setting)) {
		fprintf(finding->fix, "Drop %s where the job starts ", pool->setting.name);
		say_process(finding->fix, pool->member->process);
		fputc('.', finding->fix);
		return;
	}
	fix_begin_restart(finding, job, &restart);
	if (json_has_text(job->lease, "kind", "firm") || !job->lease)
		say_size_options(finding->fix, job, &job->own_cpus);
	fix_by_restart(finding, job, &restart);
}

static void fix_serial(const SampledJob *job, const Thread *thread, Finding *finding)
{
	ThreadPools pools = pools_of(job);
	const Runtime *runtime = pools.count ? pools.items[0].runtime : NULL;

	if (pools.count && pools.items[0].setting.count == 1) {
		fix_limit(job, &pools.items[0], finding);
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

/* NumPy loads a BLAS into every script, so such a pool counts only when it is seen at work. */
static bool is_meant_for_threads(const SampledJob *job)
{
	const Runtime *runtime = job_runtime(job);

	return runtime && (runtime->serial || runtime->is == POOL_OPENMP || pools_of(job).seen);
}

bool check_serial(const SampledJob *job, Finding *finding)
{
	const Thread *thread = job->threads[0];
	unsigned cores = usable_cores(job, thread);

	if (cores < 2 || thread->demand < SERIAL_DEMAND || thread->remasked ||
	    job->demand - thread->demand > SERIAL_OTHERS_DEMAND)
		return false;
	/* Most programs have one thread, and a background job holds no core that it leaves idle. */
	if ((!job->named || job_is_background(job)) && !is_meant_for_threads(job))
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
