#include "daemon/plan/weight.h"

const char *const weight_source_names[] = { "option", "background", "SCHED_IDLE", "nice",
					    "cgroup" };

static unsigned weight_of(double factor)
{
	return (unsigned)MIN(MAX(WEIGHT_DEFAULT * factor + 0.5, 1), WEIGHT_MAX);
}

/*
 * Kubernetes adds a container's request to every cgroup above it, so for a container only the
 * innermost cgroup counts.
 */
static double cgroups_factor(const Lease *lease, bool as_root_allows)
{
	const Priority *priority = &lease->priority;
	double factor = 1;

	ARRAY_FOREACH(group, priority->groups, priority->group_count) {
		factor = is_container(lease->container) ? 1 : factor;
		factor *= as_root_allows && !group->by_root ? MIN(group->factor, 1) : group->factor;
	}
	return factor;
}

static unsigned kernel_sources(const Lease *lease)
{
	const Priority *priority = &lease->priority;
	unsigned sources = cgroups_factor(lease, false) != 1 ? 1U << WEIGHT_FROM_CGROUP : 0;

	if (priority->idle || priority->nice)
		sources |= 1U << (priority->idle ? WEIGHT_FROM_IDLE : WEIGHT_FROM_NICE);
	return sources;
}

/* A nice value below 0 needs no check, since only an administrator can allow one. */
Weight lease_weight(const Lease *lease)
{
	double factor = priority_own_factor(&lease->priority);
	unsigned allowed = weight_of(factor * cgroups_factor(lease, true));
	unsigned given = lease->request.weight;
	unsigned own = given ?: weight_of(factor * cgroups_factor(lease, false));

	if (lease->request.background)
		return (Weight){ .sources = 1U << WEIGHT_FROM_BACKGROUND };
	return (Weight){ own, given && lease->weight_by_admin ? own : MIN(own, allowed),
			 given ? 1U << WEIGHT_FROM_OPTION : kernel_sources(lease) };
}
