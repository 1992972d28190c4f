/* How many CPUs a job has lately needed, from its processes' CPU clocks. */
#pragma once

#include "daemon/process/demand.h"

/* Between two samples of a job that works. */
#define SAMPLE_TIME (50 * USEC_PER_MSEC)
/* For how long a core must be unused to be lent to a background job. */
#define IDLE_TIME (2 * USEC_PER_SEC)
/* A job that uses this much of its share has had no break to speak of. */
#define FULL_USE 0.8
#define PEAK_TIME (250 * USEC_PER_MSEC)

typedef struct ProcessClock {
	pid_t pid; /* first, as the key of a search */
	uint64_t own, children;
} ProcessClock;

/* Zeroed, it has not begun. */
typedef struct Meter {
	Use use;
	ProcessClock *clocks; /* by pid */
	size_t clock_count;
	uint64_t total;
	uint64_t unbooked;        /* CPU time, for the history to take */
	uint64_t unclaimed;       /* CPU time of ended processes that is not yet in a parent's */
	uint64_t read_at, gained; /* since the reading before */
	uint64_t averaged_at, gained_since_average;

	uint16_t peaks[IDLE_TIME / PEAK_TIME + 1]; /* a ring, one for each PEAK_TIME */
	uint64_t started_at, settles_at;
	uint64_t worked_for; /* without a break */
	unsigned idle_claims;

	unsigned runnable; /* at the last look, if there was cause for one */
	uint64_t look_after;
} Meter;

void meter_clear(Meter *meter);

/* A newcomer counts as idle until it works, and any other job as busy until it has been idle. */
void meter_start(Meter *meter, const Lease *lease, bool is_newcomer, uint64_t now);

/*
 * Reads the job's CPU clocks, and updates `use`. If the clocks are inconclusive, it counts runnable
 * threads. That count is rate-limited to 1% of a core over all `meters` jobs.
 */
void meter_sample(Meter *meter, const Lease *lease, bool lending, unsigned meters, uint64_t now);

/* What a sample has found. */
typedef struct UseSample {
	unsigned cpus;       /* that the job has surely needed since the last one */
	bool rests;          /* it has had a break */
	uint64_t worked_for; /* otherwise, how long it has surely worked without one */
} UseSample;

/* The pure part of meter_sample(). */
void meter_note(Meter *meter, const Lease *lease, UseSample sample, uint64_t now);

/* Once a second: whether the job claims its cores on the board. */
void meter_note_claim(Meter *meter, bool claims);

/* `demand` has just finished. */
void meter_note_demand(Meter *meter, const Demand *demand);
