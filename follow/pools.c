/*
 * joblib, Ray and torchrun limit their workers' threads only where no count is set, and numapin may
 * have set one for the whole job. In such a worker it gives way, before any runtime has read it.
 */
#include "follow/hooks.h"
#include "follow/lease.h"
#include "lib/runtime.h"

static bool is_exported(const RuntimeVariable *variable)
{
	return !variable->repeats_mask || !follow_lists(FOLLOW_MASK_ALONE);
}

/* In place, where /proc shows it too. A lower count is never longer. */
static void lower_counts(unsigned count)
{
	unsigned given = count_in_variable("NUMAPIN_THREADS");
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++) {
		unsigned exported = MIN(given, variable->most ?: given);
		char *value = getenv(variable->name);

		if (variable->role == VARIABLE_THREADS && is_exported(variable) &&
		    count < exported && count_in_variable(variable->name) == exported)
			snprintf(value, strlen(value) + 1, "%u", count);
	}
}

void pools_give_way(void)
{
	unsigned joblib = lease_count_set_by_pool(JOBLIB_LIMIT), ranks = 0;
	Page page;

	ARRAY_FOREACH(variable, rank_count_variables, RANK_COUNT_VARIABLES)
		ranks = ranks ?: lease_count_set_by_pool(*variable);
	if (!(joblib || ranks > 1 || lease_count_set_by_pool(RAY_MARKER)) || !lease_attach() ||
	    !lease_read(&page))
		return;
	if (joblib && getenv(JOBLIB_MARKER))
		lower_counts(joblib);
	if (ranks > 1)
		lower_counts(MAX(page.total / ranks, 1U));
	/* Ray then sets it for each task, from the CPUs that the task has asked for. */
	if (lease_count_set_by_pool(RAY_MARKER) && !follow_lists(FOLLOW_MASK_ALONE) &&
	    count_in_variable("OMP_NUM_THREADS") == count_in_variable("NUMAPIN_THREADS"))
		(void)unsetenv("OMP_NUM_THREADS");
}
