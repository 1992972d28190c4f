/* How much of a CPU a thread wants, from two readings of its clocks. */
#pragma once

#include "lib/proc.h"

/* The demand from which a thread counts as busy. */
#define BUSY_DEMAND 0.5
/* The demand from which it gets a core: a team's threads wait for each other and for requests. */
#define CORE_DEMAND 0.25

typedef struct ThreadClocks {
	uint64_t read_at, ran, waited; /* microseconds */
	uint64_t in_kernel;            /* the part of `ran`, to a tick */
	char state;
	long sleeps; /* -1 unless the thread was runnable */
	int cpu;     /* where it ran last */
} ThreadClocks;

/* Stands for the first reading of a thread that has started since `time`. */
#define THREAD_CLOCKS_UNBORN(time) ((ThreadClocks){ .read_at = (time), .sleeps = -1, .cpu = -1 })

int thread_clocks_read(pid_t pid, pid_t tid, ThreadClocks *ret_clocks);

/* The share of the time between the readings in which the thread ran. */
double thread_usage(const ThreadClocks *then, const ThreadClocks *now);
/* With the time in which it waited for a CPU, or a crowded job's threads would each look idle. */
double thread_demand(const ThreadClocks *then, const ThreadClocks *now);
