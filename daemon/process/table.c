#include "daemon/process/table.h"

#include <limits.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/parse.h"

/* Within both limits after a full scan, a refresh reads only the new pids. */
#define SCAN_VALIDITY (2 * USEC_PER_SEC)
#define NEW_PIDS_MAX 8192

static void abandon_scan(ProcessTable *table)
{
	closedirp(&table->scan);
	free(table->next.items);
	*table = (ProcessTable){ table->entries, table->scanned_at, table->last_pid };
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

static int append(ProcessEntries *entries, const ProcessEntry *entry)
{
	return ARRAY_APPEND(entries->items, entries->count, *entry);
}

/* `found` has the lower pids. It fails only where a process that lives could not be read. */
static int add_process(const ProcessTable *table, const Leases *leases, pid_t pid, ino_t inode,
		       ProcessEntries *found)
{
	const ProcessEntry *known = process_table_find(table, pid);
	ProcessEntry entry;
	ProcStat stat;
	int r;

	/* One that has lost its parent is read again, for its clues. */
	if (known && known->inode == inode &&
	    (!known->parent || find(known->parent < pid ? found : &table->entries, known->parent)))
		return append(found, known);
	r = proc_stat_read(pid, 0, &stat);
	if (r < 0)
		return r == -EMFILE || r == -ENFILE || r == -ENOMEM ? r : 0;
	entry = (ProcessEntry){
		{ pid, stat.start_time }, stat.parent, stat.group, stat.session, .inode = inode
	};
	entry.fresh = !known || !process_id_equal(known->id, entry.id) || known->fresh;
	snprintf(entry.name, sizeof(entry.name), "%s", stat.name);
	orphan_gather_clues(&entry, leases);
	return append(found, &entry);
}

static pid_t read_last_pid(void)
{
	char text[32];

	(void)file_read_small(text, sizeof(text), "/proc/sys/kernel/ns_last_pid");
	return (pid_t)strtol(text, NULL, 10);
}

/* The kernel lists /proc in the order of the pids. */
int process_table_scan(ProcessTable *table, const Leases *leases, uint64_t deadline)
{
	int r = 0;

	if (!table->scan) {
		table->next_last_pid = read_last_pid();
		table->scan = opendir("/proc");
	}
	if (!table->scan)
		return -errno;
	for (const struct dirent *item; r >= 0 && (item = readdir(table->scan));) {
		unsigned pid;

		if (parse_unsigned(item->d_name, 1, INT_MAX, &pid) == 0)
			r = add_process(table, leases, (pid_t)pid, item->d_ino, &table->next);
		if (r >= 0 && now_usec() > deadline)
			return -EAGAIN;
	}
	/* A table with holes would make leases forget members that live. */
	if (r >= 0) {
		free(table->entries.items);
		*table = (ProcessTable){ table->next, now_usec(), table->next_last_pid,
					 table->scan };
	}
	abandon_scan(table);
	return r;
}

/* Pids are handed out in order, and listing thousands of others would take milliseconds. */
static int scan_new_pids(ProcessTable *table, const Leases *leases, pid_t last)
{
	const ProcessEntries *old = &table->entries;
	ProcessEntries found = {};
	int r = 0;

	ARRAY_FOREACH(entry, old->items, old->count)
		if (r >= 0 && entry->id.pid <= table->last_pid)
			r = append(&found, entry);
	for (pid_t pid = table->last_pid + 1; r >= 0 && pid <= last; pid++) {
		struct stat status;
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d", pid);
		if (pid_is_process(pid) && stat(path, &status) == 0)
			r = add_process(table, leases, pid, status.st_ino, &found);
	}
	ARRAY_FOREACH(entry, old->items, old->count)
		if (r >= 0 && entry->id.pid > last)
			r = append(&found, entry);
	free(r < 0 ? found.items : old->items);
	if (r >= 0)
		table->entries = found;
	table->refreshed_pid = last;
	return r;
}

bool process_table_is_behind(const ProcessTable *table)
{
	return !table->refreshed_pid || read_last_pid() != table->refreshed_pid;
}

int process_table_refresh(ProcessTable *table, const Leases *leases)
{
	pid_t last = read_last_pid();
	int r;

	if (table->last_pid && last >= table->last_pid && last - table->last_pid <= NEW_PIDS_MAX &&
	    now_usec() - table->scanned_at < SCAN_VALIDITY)
		return scan_new_pids(table, leases, last);
	r = table->scan ? process_table_scan(table, leases, UINT64_MAX) : 0;
	return r < 0 ? r : process_table_scan(table, leases, UINT64_MAX);
}
