/* One instance's share of a measurement. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/request.h"

typedef struct Experiment {
	Shape shape;
	Dtype dtype;
	uint64_t duration;
	uint64_t rotate_bytes; /* cycle through at least this many bytes of weights */
	bool changing;         /* M varies, and each call creates its primitive */
	bool rewrites; /* all threads write the source before each call, as a layer before would */
	IdSet *cpus;   /* of each instance */
	IdSet all_cpus;
	unsigned instances;
} Experiment;

typedef struct Outcome {
	/* 0, -EBUSY for one that was disturbed, -EOPNOTSUPP, or any other for one that failed */
	int code;
	Error error;
	char implementation[64];
	double gflops, median_us, spread, create_us, parallel_us;
	size_t calls;
} Outcome;

/* In memory that the instances share. */
typedef struct SharedState {
	pthread_barrier_t start;
	atomic_uint timing; /* how many have not finished */
	Outcome outcomes[];
} SharedState;

/* Runs in a process of its own, and fills in the instance's outcome but for its code. */
int measure_instance(const Experiment *experiment, unsigned index, SharedState *shared);

/* Runs all instances together, and sums up. The caller must not have used OpenMP. */
Outcome measure_together(const Experiment *experiment);
