#include "daemon/process/members.h"

#define ENTRIES_FOREACH(entry, table)                                                              \
	ARRAY_FOREACH(entry, (table)->entries.items, (table)->entries.count)

static void claim(ProcessTable *table, ProcessId process, const Lease *lease)
{
	ProcessEntry *entry = process_table_find(table, process.pid);

	if (entry && entry->id.start_time == process.start_time)
		entry->owner = lease;
}

static void claim_members(ProcessTable *table, const Lease *lease)
{
	ARRAY_FOREACH(member, lease->members.items, lease->members.count)
		claim(table, *member, lease);
}

/* Children mostly follow their parents, so this takes two rounds, and more after pids wrap. */
static void inherit(ProcessTable *table)
{
	pid_t self = getpid();

	for (bool changed = true; changed;) {
		changed = false;
		ENTRIES_FOREACH(entry, table) {
			const ProcessEntry *parent =
				entry->owner ? NULL : process_table_find(table, entry->parent);

			/* An embedded daemon may well descend from the job that it moves. */
			if (!parent || !parent->owner || entry->id.pid == self ||
			    parent->id.start_time > entry->id.start_time)
				continue;
			entry->owner = parent->owner;
			changed = true;
		}
	}
}

static bool claim_orphans(ProcessTable *table, const Leases *leases)
{
	bool found = false;

	ENTRIES_FOREACH(entry, table) {
		if (!entry->owner) {
			entry->owner = orphan_find_lease(entry, leases);
			found |= entry->owner != NULL;
		}
		entry->fresh = false;
	}
	return found;
}

void members_assign(ProcessTable *table, const Leases *leases, const Lease *draft)
{
	ENTRIES_FOREACH(entry, table)
		entry->owner = NULL;
	if (draft)
		claim_members(table, draft);
	LEASES_FOREACH(lease, leases)
		if (lease_has_local_job(lease))
			claim_members(table, lease);
	LEASES_FOREACH(lease, leases)
		if (lease_has_local_job(lease))
			claim(table, lease->process, lease);
	if (draft)
		claim(table, draft->process, draft);
	inherit(table);
	if (claim_orphans(table, leases))
		inherit(table);
}

int members_list(const ProcessTable *table, const Lease *lease, ProcessIds *members)
{
	const ProcessEntry *first = process_table_find(table, lease->process.pid);
	int r = 0;

	if (first && !process_id_equal(first->id, lease->process))
		first = NULL;
	/* A scan in slices can be older than the lease. */
	if (first ? first->owner == lease && pid_is_process(first->id.pid)
		  : process_is_alive(lease->process))
		r = process_ids_add(members, lease->process);
	ENTRIES_FOREACH(entry, table)
		if (r >= 0 && entry->owner == lease && entry != first &&
		    pid_is_process(entry->id.pid))
			r = process_ids_add(members, entry->id);
	return r;
}
