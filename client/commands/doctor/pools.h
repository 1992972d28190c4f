/* The thread pools that do a job's work, and what gives each its size. */
#pragma once

#include "client/commands/doctor/settings.h"

#define POOLS_MAX 8

typedef struct Pool {
	const Runtime *runtime;
	const JobMember *member;        /* the busiest process that has it */
	RuntimeSetting setting, second; /* of its runtime's variable or option, and of the second */
	unsigned hits; /* in its code, and in that of the runtimes that it works through */
	bool reads_variable;
	bool follows;      /* a hook sizes it now */
	bool would_follow; /* under numapin run, which it is not */
} Pool;

/* The likeliest owner of the busy threads comes first. */
typedef struct ThreadPools {
	Pool items[POOLS_MAX];
	size_t count;
	bool seen; /* each was seen at work, and is not merely loaded */
} ThreadPools;

ThreadPools pools_of(const SampledJob *job);

/* Those of them that may be why a process has more than `threads` at work. */
ThreadPools pools_beyond(const SampledJob *job, unsigned threads);

/* Whether its settings ask for no more than `threads`. */
static inline bool pool_fits(const Pool *pool, unsigned threads)
{
	return setting_fits(&pool->setting, threads) &&
	       (!pool->runtime->second_variable || setting_fits(&pool->second, threads));
}

/* Whether a restart of the job's first process can change that setting, which may be none. */
bool setting_is_in_reach(const SampledJob *job, const RuntimeSetting *setting);
