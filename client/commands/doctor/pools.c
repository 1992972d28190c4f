#include "client/commands/doctor/pools.h"

/* Of the looks at a process's code, how many show that a pool works. */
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

static unsigned count_hits(const JobMember *member, const Runtime *runtime)
{
	unsigned hits = 0;

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		if (library->runtime == runtime ||
		    (library->runtime && library->runtime->is & runtime->drives))
			hits += library->hits;
	return hits;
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

ThreadPools pools_of(const SampledJob *job)
{
	ThreadPools loaded = {}, working = { .seen = true };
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
	}
	/* Code that is compiled as the job runs belongs to no file. */
	return working.count ? working : loaded;
}

ThreadPools pools_beyond(const SampledJob *job, unsigned threads)
{
	ThreadPools all = pools_of(job), beyond = { .seen = all.seen };

	ARRAY_FOREACH(pool, all.items, all.count) {
		bool at_fault = !pool->follows && !pool_fits(pool, threads);

		/* Of pools that are only known to be loaded: the first, and any that asks for more.
		 */
		if (all.seen ? at_fault : pool == all.items || (at_fault && pool->setting.count))
			beyond.items[beyond.count++] = *pool;
	}
	/* The program has overridden what is in force. */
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
