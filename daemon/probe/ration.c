#include "daemon/probe/ration.h"

bool ration_allows(const Ration *ration, uid_t uid, uint64_t now)
{
	ARRAY_FOREACH(wait, ration->waits, ration->count)
		if (wait->uid == uid && wait->until > now)
			return false;
	return true;
}

void ration_spend(Ration *ration, uid_t uid, uint64_t now, uint64_t interval)
{
	size_t kept = 0;

	ARRAY_FOREACH(wait, ration->waits, ration->count)
		if (wait->uid != uid && wait->until > now)
			ration->waits[kept++] = *wait;
	ration->count = kept;
	if (ARRAY_GROW(ration->waits, ration->count))
		ration->waits[ration->count++] = (Wait){ uid, now + interval };
}

void ration_clear(Ration *ration)
{
	free(ration->waits);
	*ration = (Ration){};
}
