/* How many of a job's threads are really busy, from two looks some time apart. */
#pragma once

#include "daemon/process/tasks.h"
#include "lib/clock.h"

#define BUSY_WINDOW (250 * USEC_PER_MSEC)

typedef struct ThreadClock {
	pid_t tid;
	uint64_t usec; /* on a CPU or waiting for one */
} ThreadClock;

/* Zeroed, it has not begun. */
typedef struct Busy {
	ThreadClock *clocks; /* by tid */
	size_t clock_count;
	uint64_t begun;

	bool finished;
	unsigned threads;
	IdSet cpus; /* where they ran last */
} Busy;

void busy_clear(Busy *busy);
int busy_begin(Busy *busy, const Tasks *tasks);
void busy_finish(Busy *busy, const Tasks *tasks);
