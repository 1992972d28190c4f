/* How many CPUs a job has lately needed, from its processes' CPU clocks. */
#pragma once

#include "daemon/process/demand.h"

/* For how long a core must be unused to be lent. After a short loan it is longer. */
#define IDLE_TIME (2 * USEC_PER_SEC)
#define IDLE_TIME_MAX (8 * USEC_PER_SEC)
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
	uint64_t read_at, gained; /* since the reading before */
	uint64_t averaged_at, gained_since_average;

	uint16_t peaks[IDLE_TIME_MAX / PEAK_TIME + 1]; /* a ring, one for each PEAK_TIME */
	uint64_t lends_from, lent_at, extra_idle_time;

	unsigned runnable; /* at the last look, if there was cause for one */
	uint64_t look_after;
} Meter;

void meter_clear(Meter *meter);

/* A newcomer counts as idle until it works, and any other job as busy until it has been idle. */
void meter_start(Meter *meter, const Lease *lease, bool is_newcomer, uint64_t now);

/* Returns the CPUs that the job has surely kept busy since the last reading. */
unsigned meter_read(Meter *meter, const Lease *lease, uint64_t now);

/*
 * After a reading: the threads that wanted a CPU both now and last time. A borrower can keep them
 * from gaining CPU time. Looks are spaced so that those of `meters` jobs take 1% of a core.
 */
unsigned meter_count_runnable(Meter *meter, const Lease *lease, unsigned meters, uint64_t now);

/*
 * Brings `use` up to date, for a job that needs `cpus` now. While it is `lending`, more than the
 * `kept` cores recall every loan, since it could not show beside them how many it wants.
 */
void meter_note(Meter *meter, unsigned cpus, bool lending, unsigned kept, uint64_t now);

/* `demand` has just finished. */
void meter_note_demand(Meter *meter, const Demand *demand);
