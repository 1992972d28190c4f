/* Too many threads for the CPUs. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

/* Runnable threads may exceed the CPUs by the larger of these: a count, or a share of the CPUs. */
#define EXCESS_THREADS 0.6
#define EXCESS_SHARE 0.1
/* Threads that are not busy count as helpers if together they use less of the job's CPU time. */
#define HELPERS_SHARE 0.25

static bool is_too_much(double demand, unsigned cpus)
{
	return demand >= cpus + MAX(EXCESS_THREADS, EXCESS_SHARE * cpus);
}

/*
 * The job's demand without the waiting of helper threads. Hundreds of helpers, such as Ray's, add
 * up to a long wait even on CPUs that are not oversubscribed.
 */
static double demand_of_work(const SampledJob *job)
{
	double ran = 0, waited = 0;

	for (size_t i = job->busy_count; i < job->thread_count; i++) {
		ran += job->threads[i]->usage;
		waited += thread_waited(job->threads[i]);
	}
	return job->demand - (ran < HELPERS_SHARE * job->losses.ran ? waited : 0);
}

static void say_why_so_few_cpus(FILE *stream, const SampledJob *job)
{
	const Process *parent = sample_find(&job->host->sample, job->root->process->stat.parent);
	IdSet mask;

	if (json_has_text(job->lease, "kind", "elastic") &&
	    json_get_integer(job->lease, "threads") > id_set_count(&job->cpus)) {
		fputs(", since its elastic lease has shrunk for other jobs", stream);
	} else if (job->lease || id_set_contains(&job->cpus, &job->host->online)) {
		return;
	} else if (id_set_contains(&job->cpus, &job->allowed)) {
		fputs("; its cpuset allows no more", stream);
	} else if (parent && affinity_get(parent->pid, &mask) == 0 &&
		   id_set_equal(&mask, &job->cpus)) {
		fputs("; it inherited that mask from ", stream);
		say_process(stream, parent);
	}
}

static void say_why_so_many_threads(FILE *stream, const SampledJob *job, const ThreadPools *pools,
				    unsigned workers, unsigned threads)
{
	const char *said = NULL;

	if (workers > 1 && job->busy_count >= 2 * (size_t)workers)
		fprintf(stream, "; each of %u processes runs a pool of its own", workers);
	for (size_t i = 0; pools->count > 1 && i < pools->count; i++)
		fprintf(stream, "%s%s",
			i             ? ", "
			: pools->seen ? "; several pools are at work: "
				      : "; it has several pools: ",
			pools->items[i].runtime->name);
	ARRAY_FOREACH(pool, pools->items, pools->count) {
		const RuntimeSetting *setting =
			pool->setting.count > threads ? &pool->setting : &pool->second;

		if (setting->count <= threads || (said && streq(said, setting->name)))
			continue;
		fputs(said ? " and " : "; it started with ", stream);
		say_setting(stream, job, setting);
		said = setting->name;
	}
}

/*
 * The size to grow to, using free cores. It must cover the demand, or at least double the job's
 * cores. Returns 0 if neither is possible.
 */
static unsigned cores_to_grow_to(const SampledJob *job, unsigned cores, unsigned workers)
{
	IdSet free_cpus = json_get_id_set(job->host->status, "free_cpus");
	double demand = demand_of_work(job);
	unsigned most;

	id_set_intersect(&free_cpus, &job->allowed);
	id_set_subtract(&free_cpus, &job->own_cpus);
	most = MIN(cores + host_count_cores(job->host, &free_cpus), (unsigned)(demand + 0.5));
	if (job->quota > 0)
		most = MIN(most, (unsigned)job->quota);
	most -= most % workers;
	return most >= 2 * cores || (most > cores && !is_too_much(demand, most)) ? most : 0;
}

static bool fix_by_growing(const SampledJob *job, unsigned cores, Finding *finding)
{
	unsigned workers = MAX(json_get_integer(job->lease, "workers"), 1);
	unsigned more = json_get(job->lease, "parent") ? 0 : cores_to_grow_to(job, cores, workers);
	pid_t pid = job_leased_pid(job);

	if (!more)
		return false;
	finding->kind = FIX_COMMAND;
	fprintf(finding->fix, "%snumapin repin %d --cores %u", sudo_for(pid), pid, more);
	if (workers > 1)
		fprintf(finding->fix, " --workers %u", workers);
	if (is_too_much(demand_of_work(job), more)) {
		fputs("That is all that is free, and still too few. ", finding->advice);
		cores = more;
	} else {
		fprintf(finding->advice, "Or keep it to %u core%s. ", cores, plural(cores));
	}
	say_how_to_size(finding->advice, job, MAX(cores / (job_busy_processes(job) ?: 1), 1));
	return true;
}

static bool restart_sizes(const SampledJob *job, const Pool *pool, unsigned threads)
{
	const char *second = words_after(&job->root->arguments, job->root->arguments.text ?: "");

	/* ollama's server starts this process, and only the server can be started anew. */
	if (second && streq(second, "runner") && streq(pool->runtime->name, "ollama"))
		return false;
	if (pool->follows || pool_fits(pool, threads))
		return false;
	if (pool->would_follow)
		return true;
	/* If the root has the variable and this process lacks it, a restart cannot help. */
	if (!pool->setting.name)
		return pool->reads_variable && runtime_variable_named(pool->runtime->variable) &&
		       !words_variable(&job->root->environment, pool->runtime->variable);
	return setting_is_in_reach(job, &pool->setting);
}

static void fix_by_sizing(const SampledJob *job, const ThreadPools *pools, unsigned workers,
			  Finding *finding)
{
	unsigned cores = host_count_cores(job->host, &job->own_cpus);
	Restart restart = { MAX(cores / workers, 1), .unpin = true };
	bool restarts = workers <= cores && pools->count > 0;
	FILE *sentences;

	ARRAY_FOREACH(pool, pools->items, pools->count)
		restarts &= restart_sizes(job, pool, restart.threads);
	if (restarts) {
		fix_begin_restart(finding, job, &restart);
		say_size_options(finding->fix, job, &job->own_cpus);
		if (workers > 1)
			fprintf(finding->fix, " --workers %u", workers);
		fix_by_restart(finding, job, &restart);
	}
	sentences = restarts ? finding->advice : finding->fix;
	if (workers > cores)
		fprintf(sentences, "Run at most %u of its %u busy processes at a time.", cores,
			workers);
	else
		say_how_to_size(sentences, job, restart.threads);
}

bool check_oversubscribed(const SampledJob *job, Finding *finding)
{
	unsigned cpus = id_set_count(&job->cpus), workers = job_busy_processes(job) ?: 1;
	unsigned cores = host_count_cores(job->host, &job->own_cpus);
	unsigned threads = MAX(cores / workers, 1), least;
	ThreadPools pools;

	/* High demand with little waiting means that the mask has only just shrunk. */
	if (!is_too_much(demand_of_work(job), cpus) ||
	    job->losses.waiting < (job->demand - cpus) / 2)
		return false;
	pools = pools_beyond(job, threads);
	least = pools.count ? pools.items[0].runtime->least_cores : 0;

	finding->harm = 1 - cpus / job->demand;
	fprintf(finding->evidence, "%.1f threads are runnable on average, and it has only %s",
		job->demand, CPUS_TEXT(&job->cpus));
	say_why_so_few_cpus(finding->evidence, job);
	say_why_so_many_threads(finding->evidence, job, &pools, workers, threads);
	if ((json_has_text(job->lease, "kind", "firm") || cores < least) &&
	    fix_by_growing(job, cores, finding))
		return true;
	if (cores < least)
		fprintf(finding->fix,
			"Give it %u cores: %s keeps that many threads busy at any count.", least,
			pools.items[0].runtime->name);
	else
		fix_by_sizing(job, &pools, workers, finding);
	return true;
}
