/* When each user's requests may start a probe again. Pure. */
#pragma once

#include "lib/base.h"

typedef struct Wait {
	uid_t uid;
	uint64_t until;
} Wait;

/* Zeroed, it holds nobody back. */
typedef struct RateLimit {
	Wait *waits;
	size_t count;
} RateLimit;

bool rate_limit_allows(const RateLimit *rate_limit, uid_t uid, uint64_t now);
void rate_limit_spend(RateLimit *rate_limit, uid_t uid, uint64_t now, uint64_t interval);
void rate_limit_clear(RateLimit *rate_limit);
