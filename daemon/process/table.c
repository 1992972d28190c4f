#include "daemon/process/table.h"

#include <limits.h>

#include "lib/parse.h"
#include "lib/proc.h"

void census_clear(Census *census)
{
	free(census->entries);
	*census = (Census){};
}

static int by_pid(const void *a, const void *b)
{
	return ((const CensusEntry *)a)->id.pid - ((const CensusEntry *)b)->id.pid;
}

CensusEntry *census_find(const Census *census, pid_t pid)
{
	return census->count ? bsearch(&(CensusEntry){ .id.pid = pid }, census->entries,
				       census->count, sizeof(CensusEntry), by_pid)
			     : NULL;
}

static int read_entry(const Census *census, pid_t pid, ino_t inode, CensusEntry *ret_entry)
{
	const CensusEntry *known = census_find(census, pid);
	ProcStat stat;
	int r;

	if (known && known->inode == inode) {
		*ret_entry = *known;
		return 0;
	}
	r = proc_stat_read(pid, 0, &stat);
	if (r < 0)
		return r;
	*ret_entry = (CensusEntry){
		.id = { pid, stat.start_time },
		.parent = stat.parent,
		.group = stat.group,
		.session = stat.session,
		.inode = inode,
		.fresh = true,
	};
	return 0;
}

/* The kernel lists /proc in the order of the pids. */
int census_refresh(Census *census)
{
	_cleanup_(closedirp) DIR *directory = opendir("/proc");
	_cleanup_(census_clear) Census next = {};

	if (!directory)
		return -errno;
	for (const struct dirent *item; (item = readdir(directory));) {
		unsigned pid;
		int r;

		if (parse_unsigned(item->d_name, 1, INT_MAX, &pid) < 0)
			continue;
		if (!ARRAY_GROW(next.entries, next.count))
			return -ENOMEM;
		r = read_entry(census, (pid_t)pid, item->d_ino, &next.entries[next.count]);
		/* A census with holes would make leases forget descendants that live. */
		if (r == -EMFILE || r == -ENFILE || r == -ENOMEM)
			return r;
		next.count += r >= 0;
	}
	census_clear(census);
	*census = next;
	next = (Census){};
	return 0;
}

static bool is_followed(const Lease *lease)
{
	return lease->state == LEASE_RUNNING && !lease->foreign;
}

static void claim(const Census *census, ProcessId process, Lease *lease)
{
	CensusEntry *entry = census_find(census, process.pid);

	if (entry && entry->id.start_time == process.start_time)
		entry->owner = lease;
}

static void claim_descendants(const Census *census, Lease *lease)
{
	ARRAY_FOREACH(descendant, lease->descendants, lease->descendant_count)
		claim(census, *descendant, lease);
}

/* Children mostly follow their parents, so this takes two rounds, and more after pids wrap. */
static void inherit(const Census *census)
{
	pid_t self = getpid();

	for (bool changed = true; changed;) {
		changed = false;
		ARRAY_FOREACH(entry, census->entries, census->count) {
			const CensusEntry *parent =
				entry->owner ? NULL : census_find(census, entry->parent);

			/* An embedded daemon may well descend from the job that it moves. */
			if (!parent || !parent->owner || entry->id.pid == self ||
			    parent->id.start_time > entry->id.start_time)
				continue;
			entry->owner = parent->owner;
			changed = true;
		}
	}
}

static bool claim_orphans(const Census *census, const Leases *leases)
{
	bool found = false;

	ARRAY_FOREACH(entry, census->entries, census->count) {
		if (entry->fresh && !entry->owner) {
			entry->owner = census_trace_orphan(census, entry, leases);
			found |= entry->owner != NULL;
		}
		entry->fresh = false;
	}
	return found;
}

static int collect(const Census *census, Lease *lease)
{
	_cleanup_(freep) ProcessId *found = NULL;
	size_t count = 0;
	bool seen = false;

	lease->care.root_is_elsewhere = true;
	ARRAY_FOREACH(entry, census->entries, census->count) {
		if (entry->owner != lease)
			continue;
		seen = true;
		if (process_id_equal(entry->id, lease->process)) {
			lease->care.root_is_elsewhere = false;
			continue;
		}
		if (!ARRAY_GROW(found, count))
			return -ENOMEM;
		lease->care.unsaved |= count >= lease->descendant_count ||
				       !process_id_equal(entry->id, lease->descendants[count]);
		found[count++] = entry->id;
	}
	lease->care.unsaved |= count != lease->descendant_count;
	/* Something holds it, so the next assignment has another look at the orphans. */
	if (!seen && !lease->care.unseen)
		ARRAY_FOREACH(entry, census->entries, census->count)
			entry->fresh = true;
	lease->care.unseen = !seen;
	free(lease->descendants);
	lease->descendants = TAKE_PTR(found);
	lease->descendant_count = count;
	return 0;
}

int census_assign(Census *census, const Leases *leases, Lease *draft)
{
	int r = 0;

	ARRAY_FOREACH(entry, census->entries, census->count)
		entry->owner = NULL;
	if (draft)
		claim_descendants(census, draft);
	LEASES_FOREACH(lease, leases)
		if (is_followed(lease))
			claim_descendants(census, lease);
	LEASES_FOREACH(lease, leases)
		if (is_followed(lease))
			claim(census, lease->process, lease);
	if (draft)
		claim(census, draft->process, draft);
	inherit(census);
	if (claim_orphans(census, leases))
		inherit(census);

	LEASES_FOREACH(lease, leases)
		if (r >= 0 && is_followed(lease))
			r = collect(census, lease);
	return r >= 0 && draft ? collect(census, draft) : r;
}
