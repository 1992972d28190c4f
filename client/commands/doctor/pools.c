#include "client/commands/doctor/pools.h"

#include "client/job/programs.h"

/* A pool counts as working if it has this share of a process's instruction-pointer samples. */
#define WORKING_SHARE 0.05

static const JobMember *busiest_with(const SampledJob *job, const Runtime *runtime)
{
	const JobMember *busiest = NULL;

	ARRAY_FOREACH(member, job->members, job->member_count) {
		double demand = member->process->demand;

		if ((demand >= BUSY_DEMAND || !job->busy_count) &&
		    (!busiest || demand > busiest->process->demand) &&
		    libraries_find(&member->libraries, runtime))
			busiest = member;
	}
	return busiest;
}

/*
 * Counts the samples in a runtime's own code and in the pools that it drives. Those pools may be
 * shared, so a runtime gets none if only another framework's code was seen to run.
 */
static unsigned count_hits(const JobMember *member, const Runtime *runtime)
{
	unsigned own = 0, driven = 0, rivals = 0;

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		if (library->runtime == runtime ||
		    word_matches(basename(library->path), runtime->helpers))
			own += library->hits;
		else if (library->runtime && library->runtime->is & runtime->drives)
			driven += library->hits;
		else if (library->runtime && library->runtime->runs_models)
			rivals += library->hits;
	return own || !rivals ? own + driven : 0;
}

static bool lease_follows(const json_t *lease, const char *hook)
{
	const json_t *name;
	size_t i;

	json_array_foreach(json_get(lease, "follows"), i, name)
		if (streq(json_string_value(name) ?: "", hook))
			return true;
	return false;
}

static Pool pool_of(const SampledJob *job, const JobMember *member, const Runtime *runtime)
{
	const Libraries *libraries = &member->libraries;
	Pool pool = { runtime, member, .hits = count_hits(member, runtime) };

	pool.reads_variable = libraries_read_variable(libraries, member->process->pid, runtime);
	pool.setting = member_count(member, runtime, pool.reads_variable);
	if (runtime->second_variable)
		pool.second = setting_of_variable(member, runtime->second_variable);
	if (runtime->hook &&
	    (!runtime->hook_file || libraries_named(libraries, runtime->hook_file))) {
		pool.follows = member_has_hooks(member) && lease_follows(job->lease, runtime->hook);
		pool.would_follow = !member_has_hooks(member);
	}
	return pool;
}

static bool is_driven(const ThreadPools *pools, const JobMember *member, const Runtime *runtime)
{
	ARRAY_FOREACH(pool, pools->items, pools->count)
		if (pool->runtime->drives & runtime->is &&
		    libraries_find(&member->libraries, pool->runtime))
			return true;
	return false;
}

static bool was_seen_working(const Pool *pool)
{
	return pool->member->hits >= HITS_MIN && pool->hits >= WORKING_SHARE * pool->member->hits;
}

/*
 * The fallback where no pool was seen at work: sampling may be refused, and cannot attribute
 * JIT-compiled code. A framework then counts as working, and so does a runtime whose thread count
 * was set. A BLAS that NumPy has merely loaded does not.
 */
static bool may_be_working(const Pool *pool)
{
	const JobMember *member = pool->member;
	unsigned in_files = 0;

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		in_files += library->hits;
	/* OpenMP's threads run the program's own code, and show only by their number. */
	if (pool->runtime->is == POOL_OPENMP && pool->setting.count &&
	    member->process->thread_count >= pool->setting.count)
		return true;
	if (member->hits >= HITS_MIN && 2 * in_files > member->hits)
		return false;
	return pool->hits || pool->setting.count || pool->runtime->runs_models ||
	       pool->runtime->serial;
}

ThreadPools pools_of(const SampledJob *job)
{
	ThreadPools likely = {}, loaded = {}, working = { .seen = true };
	const Runtime *runtime;

	for (size_t i = 0; (runtime = runtime_at(i)) && loaded.count < POOLS_MAX; i++) {
		const JobMember *member = busiest_with(job, runtime);
		Pool pool;

		if (!member || is_driven(&loaded, member, runtime))
			continue;
		pool = pool_of(job, member, runtime);
		if (runtime->serial_by_default && !pool.setting.name)
			continue;
		loaded.items[loaded.count++] = pool;
		if (was_seen_working(&pool))
			working.items[working.count++] = pool;
		if (may_be_working(&pool))
			likely.items[likely.count++] = pool;
	}
	return working.count ? working : likely;
}

ThreadPools pools_beyond(const SampledJob *job, unsigned threads)
{
	ThreadPools all = pools_of(job), beyond = { .seen = all.seen };

	ARRAY_FOREACH(pool, all.items, all.count) {
		bool at_fault = !pool->follows && !pool_fits(pool, threads);

		/* If no pool was seen at work, take the first and any with too high a count. */
		if (all.seen ? at_fault : pool == all.items || (at_fault && pool->setting.count))
			beyond.items[beyond.count++] = *pool;
	}
	/* No setting is too high, so the program must have raised the count itself. */
	if (all.count && !beyond.count)
		beyond.items[beyond.count++] = all.items[0];
	return beyond;
}

bool setting_is_in_reach(const SampledJob *job, const RuntimeSetting *setting)
{
	if (!setting->name || setting->member == job->root)
		return true;
	return !setting->is_option &&
	       streq(words_variable(&job->root->environment, setting->name) ?: "", setting->value);
}
