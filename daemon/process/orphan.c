/* After `sh -c 'server &'` no ancestry leads from the lease to the server. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "daemon/lease/table.h"
#include "daemon/process/table.h"
#include "lib/clock.h"
#include "lib/proc.h"

/* The lease's descriptor has a low number. */
#define DESCRIPTORS_MAX 1024

static bool is_candidate(const CensusEntry *entry, const Lease *lease)
{
	uint64_t tick = USEC_PER_SEC / sysconf(_SC_CLK_TCK);

	return lease->state == LEASE_RUNNING && !lease->foreign &&
	       entry->id.start_time >= lease->created / tick;
}

/* Of nested leases, the youngest. Unlike stat(), readlink() never waits for a file system. */
static Lease *find_held(DIR *descriptors, const CensusEntry *entry, const Leases *leases)
{
	const struct dirent *item;
	Lease *held = NULL;

	for (int i = 0; i < DESCRIPTORS_MAX && (item = readdir(descriptors)); i++) {
		char path[PATH_MAX] = "";
		const char *name;

		if (readlinkat(dirfd(descriptors), item->d_name, path, sizeof(path) - 1) < 0 ||
		    !(name = strrchr(path, '/')))
			continue;
		LEASES_FOREACH(lease, leases)
			if (streq(startswith(name + 1, lease->id) ?: "", ".hold") &&
			    is_candidate(entry, lease) && (!held || lease->created > held->created))
				held = lease;
	}
	return held;
}

/* The rest of a pipeline is in the job's group too, and a later group may have its number. */
static bool is_in_group_of(const Census *census, const CensusEntry *entry, const Lease *lease)
{
	const CensusEntry *leader = census_find(census, entry->group);
	IdSet own;

	return entry->group == lease->process.pid &&
	       (!leader || process_id_equal(leader->id, lease->process)) &&
	       affinity_get(entry->id.pid, &own) >= 0 &&
	       id_set_contains(&lease->placement.cpus, &own);
}

/* It has the lease's mask, and not from the process that took it in. */
static bool has_mask_of(const CensusEntry *entry, const Lease *lease)
{
	IdSet own, parents;

	if (affinity_get(entry->id.pid, &own) < 0 || affinity_get(entry->parent, &parents) < 0 ||
	    id_set_equal(&own, &parents) || !id_set_contains(&lease->placement.cpus, &own))
		return false;
	/* Others may be pinned there too, so it takes more unless the lease lacks its holder. */
	return (lease->descendant_count == 0 && !process_is_alive(lease->process)) ||
	       (entry->session != entry->id.pid && id_set_equal(&own, &lease->placement.cpus));
}

Lease *census_trace_orphan(const Census *census, const CensusEntry *entry, const Leases *leases)
{
	const CensusEntry *parent = census_find(census, entry->parent);
	_cleanup_(closedirp) DIR *descriptors = NULL;
	bool possible = false;
	Lease *found = NULL;
	struct stat status;
	char path[64];

	if (!parent || (parent->id.pid != 1 && parent->session == entry->session))
		return NULL;
	LEASES_FOREACH(lease, leases)
		possible |= is_candidate(entry, lease);
	snprintf(path, sizeof(path), "/proc/%d", entry->id.pid);
	if (!possible || entry->id.pid == getpid() || stat(path, &status) < 0)
		return NULL;

	/* The descriptor is proof, but the system service may not look at other users'. */
	snprintf(path, sizeof(path), "/proc/%d/fd", entry->id.pid);
	descriptors = opendir(path);
	if (descriptors && (found = find_held(descriptors, entry, leases)))
		return found;
	LEASES_FOREACH(lease, leases)
		if (is_candidate(entry, lease) && lease->uid == status.st_uid &&
		    (is_in_group_of(census, entry, lease) ||
		     (!descriptors && has_mask_of(entry, lease))))
			found = lease;
	return found;
}
