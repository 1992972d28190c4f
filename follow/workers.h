/* The job's other processes that have hooks, and what they use. */
#pragma once

#include "follow/split.h"
#include "lib/report.h"

typedef struct WorkerClock {
	pid_t pid;
	uint64_t used;
} WorkerClock;

/* Zeroed, it knows of none. */
typedef struct Workers {
	Split split;
	uint64_t looked_at, own_used;
	size_t count;
	unsigned cpu_count; /* of this process's home */
	WorkerClock clocks[REPORTS_MAX];
} Workers;

void workers_forget(Workers *workers);

/*
 * Reads the clocks of those that report on `page`, and updates the split. With no `total`, it is
 * of this process's CPUs, among those that run there. Not thread-safe.
 */
void workers_look(Workers *workers, int page, unsigned total);
