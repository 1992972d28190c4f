#include "daemon/probe/ration.h"

bool rate_limit_allows(const RateLimit *rate_limit, uid_t uid, uint64_t now)
{
	ARRAY_FOREACH(wait, rate_limit->waits, rate_limit->count)
		if (wait->uid == uid && wait->until > now)
			return false;
	return true;
}

void rate_limit_spend(RateLimit *rate_limit, uid_t uid, uint64_t now, uint64_t interval)
{
	size_t kept = 0;

	ARRAY_FOREACH(wait, rate_limit->waits, rate_limit->count)
		if (wait->uid != uid && wait->until > now)
			rate_limit->waits[kept++] = *wait;
	rate_limit->count = kept;
	if (ARRAY_GROW(rate_limit->waits, rate_limit->count))
		rate_limit->waits[rate_limit->count++] = (Wait){ uid, now + interval };
}

void rate_limit_clear(RateLimit *rate_limit)
{
	free(rate_limit->waits);
	*rate_limit = (RateLimit){};
}
