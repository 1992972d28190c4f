/* A job's weight: from its request, or else from what the kernel was told. Pure. */
#pragma once

#include "daemon/model/lease.h"

typedef enum WeightSource {
	WEIGHT_FROM_OPTION,
	WEIGHT_FROM_BACKGROUND,
	WEIGHT_FROM_IDLE,
	WEIGHT_FROM_NICE,
	WEIGHT_FROM_CGROUP,
	WEIGHT_SOURCE_COUNT,
} WeightSource;

extern const char *const weight_source_names[WEIGHT_SOURCE_COUNT];

/* Both are 0 for a background job. */
typedef struct Weight {
	unsigned own;         /* beside its user's other jobs */
	unsigned among_users; /* which only an administrator can raise */
	unsigned sources;     /* a bit for each WeightSource; none for the default */
} Weight;

Weight lease_weight(const Lease *lease);

/* The lease's weight against a job of `account`. */
static inline unsigned weight_beside(const Lease *lease, uid_t account)
{
	Weight weight = lease_weight(lease);

	return lease_account(lease) == account ? weight.own : weight.among_users;
}
