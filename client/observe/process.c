#include "client/observe/process.h"

static const json_t *lease_started_as(const json_t *leases, pid_t pid)
{
	/* A nested lease is younger than its parent, and may have the same process. */
	for (size_t i = json_array_size(leases); i-- > 0;) {
		const json_t *lease = json_array_get(leases, i);

		if (json_get_integer(lease, "pid") == pid &&
		    streq(json_get_string(lease, "state"), "running"))
			return lease;
	}
	return NULL;
}

static const json_t *lease_inherited(const json_t *leases, pid_t pid)
{
	_cleanup_(words_clear) Words environment = {};
	const json_t *lease;
	const char *id;
	size_t i;

	(void)words_read(pid, "environ", &environment);
	id = words_variable(&environment, "NUMAPIN_LEASE");
	json_array_foreach(leases, i, lease)
		if (id && streq(json_get_string(lease, "lease"), id))
			return lease;
	return NULL;
}

const json_t *process_lease(const Sample *sample, const Process *process, const json_t *leases)
{
	const Process *ancestor = process;
	pid_t pid = process->pid;

	if (!json_array_size(leases))
		return NULL;
	for (int depth = 0; ancestor && depth < ANCESTORS_MAX; depth++) {
		const json_t *lease = lease_started_as(leases, ancestor->pid);

		if (lease)
			return lease;
		ancestor = sample_find(sample, ancestor->stat.parent);
	}
	/* The process that started it may have left. */
	return lease_inherited(leases, pid);
}
