#include "daemon/process/table.h"

#include <limits.h>

#include "daemon/process/orphan.h"
#include "lib/clock.h"
#include "lib/parse.h"

static void abandon_scan(ProcessTable *table)
{
	closedirp(&table->scan);
	free(table->next.items);
	*table = (ProcessTable){ table->entries, table->scanned_at };
}

void process_table_clear(ProcessTable *table)
{
	abandon_scan(table);
	free(table->entries.items);
	*table = (ProcessTable){};
}

static int by_pid(const void *pid, const void *entry)
{
	return *(const pid_t *)pid - ((const ProcessEntry *)entry)->id.pid;
}

static ProcessEntry *find(const ProcessEntries *entries, pid_t pid)
{
	return entries->count
		       ? bsearch(&pid, entries->items, entries->count, sizeof(ProcessEntry), by_pid)
		       : NULL;
}

ProcessEntry *process_table_find(const ProcessTable *table, pid_t pid)
{
	return find(&table->entries, pid);
}

/* The scan has yet to reach a parent with a higher pid, so the last one speaks for that. */
static bool has_lost_parent(const ProcessTable *table, const ProcessEntry *entry)
{
	return entry->parent &&
	       !find(entry->parent < entry->id.pid ? &table->next : &table->entries, entry->parent);
}

static int read_entry(const ProcessTable *table, const Leases *leases, pid_t pid, ino_t inode,
		      ProcessEntry *ret_entry)
{
	const ProcessEntry *known = process_table_find(table, pid);
	ProcStat stat;
	int r;

	if (known && known->inode == inode && !has_lost_parent(table, known)) {
		*ret_entry = *known;
		return 0;
	}
	r = proc_stat_read(pid, 0, &stat);
	if (r < 0)
		return r;
	*ret_entry = (ProcessEntry){
		.id = { pid, stat.start_time },
		.parent = stat.parent,
		.group = stat.group,
		.session = stat.session,
		.inode = inode,
		.fresh = !known || known->id.start_time != stat.start_time || known->fresh,
	};
	snprintf(ret_entry->name, sizeof(ret_entry->name), "%s", stat.name);
	orphan_gather_clues(ret_entry, leases);
	return 0;
}

/* The kernel lists /proc in the order of the pids. */
int process_table_scan(ProcessTable *table, const Leases *leases, uint64_t deadline)
{
	ProcessEntries *next = &table->next;

	if (!table->scan && !(table->scan = opendir("/proc")))
		return -errno;
	for (const struct dirent *item; (item = readdir(table->scan));) {
		unsigned pid;
		int r = -ENOMEM;

		if (parse_unsigned(item->d_name, 1, INT_MAX, &pid) < 0)
			continue;
		if (ARRAY_GROW(next->items, next->count))
			r = read_entry(table, leases, (pid_t)pid, item->d_ino,
				       &next->items[next->count]);
		/* A table with holes would make leases forget members that live. */
		if (r == -EMFILE || r == -ENFILE || r == -ENOMEM) {
			abandon_scan(table);
			return r;
		}
		next->count += r >= 0;
		if (now_usec() > deadline)
			return -EAGAIN;
	}
	free(table->entries.items);
	table->entries = *next;
	table->scanned_at = now_usec();
	*next = (ProcessEntries){};
	abandon_scan(table);
	return 0;
}

int process_table_refresh(ProcessTable *table, const Leases *leases)
{
	int r = table->scan ? process_table_scan(table, leases, UINT64_MAX) : 0;

	return r < 0 ? r : process_table_scan(table, leases, UINT64_MAX);
}
