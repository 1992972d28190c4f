#include "daemon/api/usage.h"

#include "lib/clock.h"

/* Work is charged at this many times its duration: who takes more of the time is served last. */
#define FAIR_SHARES 4
#define HEAVY_AHEAD (20 * USEC_PER_MSEC)

const uint64_t call_time_bounds[] = { 100, 300, 1000, 10000, 100000, 1000000 };

UserUsage *usage_open(Users *users, uid_t uid)
{
	UserUsage *usage;

	LIST_FOREACH(usage, users, entry)
		if (usage->uid == uid)
			break;
	if (!usage) {
		usage = calloc(1, sizeof(*usage));
		if (!usage)
			return NULL;
		usage->uid = uid;
		LIST_INSERT_HEAD(users, usage, entry);
	}
	usage->connection_count++;
	return usage;
}

void usage_close(UserUsage *usage)
{
	if (--usage->connection_count == 0) {
		LIST_REMOVE(usage, entry);
		free(usage);
	}
}

bool usage_is_heavy(const UserUsage *usage)
{
	return usage->served_until > now_usec() + HEAVY_AHEAD;
}

void usage_count_call(UserUsage *usage, CallTimes *times, uint64_t started)
{
	uint64_t elapsed = now_usec() - started;
	size_t bucket = 0;

	while (bucket < CALL_TIME_BUCKETS && elapsed > call_time_bounds[bucket])
		bucket++;
	times->counts[bucket]++;
	times->sum += elapsed;
	usage->served_until = MIN(MAX(usage->served_until, started) + FAIR_SHARES * elapsed,
				  started + USEC_PER_SEC);
}
