/* When each user's requests may start a probe again. Pure. */
#pragma once

#include "lib/base.h"

typedef struct Wait {
	uid_t uid;
	uint64_t until;
} Wait;

/* Zeroed, it holds nobody back. */
typedef struct Ration {
	Wait *waits;
	size_t count;
} Ration;

bool ration_allows(const Ration *ration, uid_t uid, uint64_t now);
void ration_spend(Ration *ration, uid_t uid, uint64_t now, uint64_t interval);
void ration_clear(Ration *ration);
