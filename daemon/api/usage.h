/* How much of the server each user takes, and how long calls take. */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "lib/base.h"

typedef struct UserUsage {
	LIST_ENTRY(UserUsage) entry;
	uid_t uid;
	unsigned connection_count;
	size_t buffered;       /* bytes, in both directions */
	uint64_t served_until; /* runs ahead of the clock for a user who keeps the service busy */
} UserUsage;

typedef LIST_HEAD(Users, UserUsage) Users;

/* One more connection of that user's, and one fewer. NULL when out of memory. */
UserUsage *usage_open(Users *users, uid_t uid);
void usage_close(UserUsage *usage);

/* Whether others' calls go first. */
bool usage_is_heavy(const UserUsage *usage);

/* The upper bounds of CallTimes.counts, in microseconds. The last count has none. */
#define CALL_TIME_BUCKETS 6
extern const uint64_t call_time_bounds[CALL_TIME_BUCKETS];

typedef struct CallTimes {
	uint64_t counts[CALL_TIME_BUCKETS + 1], sum;
} CallTimes;

void usage_count_call(UserUsage *usage, CallTimes *times, uint64_t started);
