/* The host's processes. Each is read once, so that keeping the table up to date is cheap. */
#pragma once

#include "daemon/process/orphan.h"

typedef struct ProcessEntries {
	ProcessEntry *items; /* by pid */
	size_t count;
} ProcessEntries;

/* Zeroed, it is empty. */
typedef struct ProcessTable {
	ProcessEntries entries;
	uint64_t scanned_at; /* when the last scan ended; 0 before the first */
	pid_t last_pid;      /* that had been handed out when it began; 0 if unknown */

	DIR *scan;           /* under way */
	ProcessEntries next; /* what that has found */
	pid_t next_last_pid;
	pid_t refreshed_pid; /* the last one that a refresh has tried since then */
} ProcessTable;

void process_table_clear(ProcessTable *table);

/*
 * Starts a scan of /proc, or goes on with one. Returns -EAGAIN once `deadline` has passed. Clues
 * are gathered only for processes that started after one of the running `leases`.
 */
int process_table_scan(ProcessTable *table, const Leases *leases, uint64_t deadline);
/* Adds every process that has started by now. Ones that have exited may stay for a while. */
int process_table_refresh(ProcessTable *table, const Leases *leases);
/* Whether a refresh could find a process. */
bool process_table_is_behind(const ProcessTable *table);

ProcessEntry *process_table_find(const ProcessTable *table, pid_t pid);
