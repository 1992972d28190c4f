#include "daemon/process/orphan.h"

#include <fcntl.h>
#include <limits.h>

#include "daemon/process/rights.h"
#include "lib/cgroup.h"
#include "lib/clock.h"

/* The lease's descriptor has a lower number. */
#define DESCRIPTORS_MAX 1024

bool process_is_alive(ProcessId process)
{
	ProcStat stat;
	int r = process.pid > 0 ? proc_stat_read(process.pid, 0, &stat) : -ESRCH;

	/*
	 * If the read fails (EMFILE, say), assume that it lives: a core must never go to two jobs.
	 */
	if (r < 0)
		return r != -ESRCH;
	return stat.start_time == process.start_time && !proc_stat_is_dead(&stat);
}

pid_t job_living_process(const Lease *lease)
{
	if (lease->foreign)
		return 0;
	if (process_is_alive(lease->process))
		return lease->process.pid;
	ARRAY_FOREACH(member, lease->members.items, lease->members.count)
		if (!process_id_equal(*member, lease->process) && process_is_alive(*member))
			return member->pid;
	return 0;
}

static bool is_younger(ProcessId process, const Lease *lease)
{
	return lease_has_local_job(lease) && process.start_time >= lease->created / usec_per_tick();
}

/* An orphan's new parent is init, or a subreaper in another session. */
static bool may_be_orphan(pid_t pid, pid_t parent, pid_t session)
{
	return parent && pid != getpid() && (parent == 1 || getsid(parent) != session);
}

/* Of nested leases, the youngest. Unlike stat(), readlink() never waits for a file system. */
static const Lease *find_held(DIR *descriptors, const Leases *leases)
{
	const struct dirent *item;
	const Lease *held = NULL;

	for (int i = 0; i < DESCRIPTORS_MAX && (item = readdir(descriptors)); i++) {
		char path[PATH_MAX] = "";
		const char *name;

		if (readlinkat(dirfd(descriptors), item->d_name, path, sizeof(path) - 1) < 0 ||
		    !(name = strrchr(path, '/')))
			continue;
		LEASES_FOREACH(lease, leases)
			if (streq(startswith(name + 1, lease->id) ?: "", ".hold"))
				held = held && held->created > lease->created ? held : lease;
	}
	return held;
}

void orphan_note_cgroup(Lease *lease)
{
	char name[PATH_MAX];

	/* A cgroup that is not named after the container is that of whoever started it. */
	if (lease->container[0] && cgroup_name_of(lease->process.pid, name) >= 0 &&
	    strstr(name, lease->container) && strlen(name) < sizeof(lease->cgroup))
		strcpy(lease->cgroup, name);
}

static const Lease *find_container(pid_t pid, const Leases *leases)
{
	char name[PATH_MAX];
	bool is_read = false;

	LEASES_FOREACH(lease, leases) {
		const char *rest;

		if (!lease->cgroup[0])
			continue;
		if (!is_read && cgroup_name_of(pid, name) < 0)
			return NULL;
		is_read = true;
		rest = startswith(name, lease->cgroup);
		if (rest && (!*rest || *rest == '/'))
			return lease;
	}
	return NULL;
}

void orphan_gather_clues(ProcessEntry *entry, const Leases *leases)
{
	_cleanup_(words_clear) Words environment = {};
	_cleanup_(closedirp) DIR *descriptors = NULL;
	Clues *clues = &entry->clues;
	const Lease *held = NULL, *container;
	pid_t pid = entry->id.pid;
	bool possible = false;
	char path[64];

	LEASES_FOREACH(lease, leases)
		possible = possible || is_younger(entry->id, lease);
	if (!possible || !may_be_orphan(pid, entry->parent, entry->session))
		return;
	/* The system service may look at no other user's descriptors. */
	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	descriptors = opendir(path);
	if (descriptors)
		held = find_held(descriptors, leases);
	*clues = (Clues){ .is_orphan = true, .uid = process_owner(pid), .mark = proc_mark_of(pid) };
	/* Reading a process's memory can wait for its file system, so no other user's is read. */
	clues->lacks_variables = clues->uid != geteuid() ||
				 words_read(pid, "environ", &environment) < 0 ||
				 environment.size == 0;
	snprintf(clues->held, sizeof(clues->held), "%s", held ? held->id : "");
	snprintf(clues->named, sizeof(clues->named), "%s",
		 words_variable(&environment, "NUMAPIN_LEASE") ?: "");
	container = find_container(pid, leases);
	strcpy(clues->container, container ? container->id : "");
}

/*
 * Matches a process to a lease by its CPU mask. Other processes may have the same mask, so this is
 * only for jobs without a mark. A mask equal to the parent's does not count.
 */
static bool is_known_by_mask(const ProcessEntry *entry, const IdSet *mask, const Lease *lease)
{
	IdSet leased = placement_mask(&lease->placement), parents;

	if (lease->marked || entry->clues.mark || !entry->clues.lacks_variables ||
	    affinity_get(entry->parent, &parents) < 0 || id_set_equal(mask, &parents))
		return false;
	/* A subset of the lease's CPUs counts only if the lease has no known living process. */
	if (!id_set_equal(mask, &leased))
		return lease->members.count == 0 && !job_living_process(lease);
	return (entry->fresh && entry->session != entry->id.pid) || !job_living_process(lease);
}

static bool belongs_to(const ProcessEntry *entry, const IdSet *mask, const Lease *lease)
{
	IdSet leased = placement_mask(&lease->placement);
	pid_t first = lease->process.pid;
	ProcStat leader;

	/* The rest of a pipeline is in the job's group too, but not on its CPUs. */
	if (lease_is_enforced(lease) && !id_set_contains(&leased, mask))
		return false;
	if (streq(entry->clues.named, lease->id))
		return true;
	/* A later process may have the same number. */
	if ((entry->group == first || entry->session == first || entry->clues.mark == first) &&
	    (proc_stat_read(first, 0, &leader) < 0 ||
	     leader.start_time == lease->process.start_time))
		return true;
	return lease_is_enforced(lease) && is_known_by_mask(entry, mask, lease);
}

const Lease *orphan_find_lease(const ProcessEntry *entry, const Leases *leases)
{
	const Lease *held = leases_find(leases, entry->clues.held);
	const Lease *container = leases_find(leases, entry->clues.container);
	bool has_mask = false;
	IdSet mask;

	/* First, since a container can forge every other clue. */
	if (container && (container->exempt || container->uid == entry->clues.uid))
		return container;
	/* Anyone can open a file of that name, so it gives no way into another user's lease. */
	if (held && is_younger(entry->id, held) &&
	    (entry->clues.uid == held->uid || entry->clues.uid == 0))
		return held;
	for (size_t i = leases->count; entry->clues.is_orphan && i-- > 0;) {
		const Lease *lease = leases->items[i];

		if (lease->uid != entry->clues.uid || lease->cgroup[0] ||
		    !is_younger(entry->id, lease))
			continue;
		has_mask = has_mask || affinity_get(entry->id.pid, &mask) >= 0;
		if (has_mask && belongs_to(entry, &mask, lease))
			return lease;
	}
	return NULL;
}

bool orphan_may_exist(const Lease *lease)
{
	_cleanup_(pid_list_clear) PidList all = {};
	IdSet leased = placement_mask(&lease->placement), mask;
	ProcStat stat;

	(void)proc_list_all(&all);
	ARRAY_FOREACH(pid, all.pids, all.count)
		if (affinity_get(*pid, &mask) >= 0 && id_set_contains(&leased, &mask) &&
		    proc_stat_read(*pid, 0, &stat) >= 0 && !proc_stat_is_dead(&stat) &&
		    is_younger((ProcessId){ *pid, stat.start_time }, lease) &&
		    may_be_orphan(*pid, stat.parent, stat.session))
			return true;
	return false;
}
