/* A placement's variables, merged with those that the user has set. */
#pragma once

#include "client/job/variables.h"

/* The thread count in a variable, unless an outer numapin put it there; else 0. */
unsigned environment_own_count(const Variables *variables, const char *name);

/* Whether the user, and not an outer numapin, has set this spin bound or its `rival` variable. */
bool environment_has_own_bound(const Variables *variables, const RuntimeVariable *bound);

/* Removes a thread count from the placement, and one set by an outer numapin. A user's stays. */
void environment_withhold(Variables *variables, const json_t *placement, const char *name);

/*
 * Withholds the thread variables that would only repeat the size of the mask, since they would
 * override the program's own defaults. This applies if the mask implies the thread count, and the
 * job has named no size. The job must have its mask from its start. Returns whether they were
 * withheld.
 */
bool environment_leave_to_mask(Variables *variables, const json_t *placement);

/* What becomes of the thread counts that the user has set. */
typedef enum OwnCounts {
	OWN_COUNTS_FITTED, /* lowered where they do not fit */
	OWN_COUNTS_REPLACED,
	OWN_COUNTS_KEPT,
} OwnCounts;

static inline OwnCounts own_counts_for(bool threads_given)
{
	return threads_given ? OWN_COUNTS_REPLACED : OWN_COUNTS_FITTED;
}

int environment_apply(Variables *variables, const json_t *placement, OwnCounts own_counts);

/* Whether the value of a binding variable, which may be NULL, binds anything. */
bool binding_is_on(const char *value);

/* The CPUs that the value of a binding variable names; none for words such as "cores". */
IdSet binding_cpus(const char *name, const char *value);

/* Sets only the variables that begin with NUMAPIN_, which no runtime reads. */
int environment_apply_own(Variables *variables, const json_t *placement);
