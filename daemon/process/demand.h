/* How many of a job's threads are really busy, from two looks some time apart. */
#pragma once

#include "daemon/process/tasks.h"
#include "lib/clock.h"
#include "lib/demand.h"

#define DEMAND_WINDOW (250 * USEC_PER_MSEC)

typedef struct Reading {
	pid_t tid, pid;
	ThreadClocks clocks;
} Reading;

typedef struct BusyProcess {
	pid_t pid;
	unsigned threads;
} BusyProcess;

/* Zeroed, it has not begun. */
typedef struct Demand {
	struct {
		Reading *items; /* by tid */
		size_t count, done;
	} looks[2];
	unsigned look_count;
	uint64_t begun;

	bool finished;
	unsigned threads;
	BusyProcess *processes;
	size_t process_count;
	IdSet cpus; /* where they ran last */
} Demand;

void demand_clear(Demand *demand);

/* Begins the first look at these threads, or the second. */
int demand_look(Demand *demand, const Tasks *tasks);
/* Goes on with the look. Returns -EAGAIN once `deadline` has passed. */
int demand_read(Demand *demand, uint64_t deadline);
