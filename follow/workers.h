/* How the busy processes of one job split its cores. Each works out its own part. */
#pragma once

#include "lib/report.h"

/* What the others take. */
typedef struct Claim {
	unsigned cores;  /* of those that use far less than this process */
	unsigned equals; /* the rest, with which it goes even shares */
} Claim;

typedef struct WorkerClock {
	pid_t pid;
	uint64_t used;
} WorkerClock;

/* Zeroed, it knows of no other worker. */
typedef struct Workers {
	Claim claim;
	uint64_t claim_ends, busy_until;

	uint64_t looked_at, own_used;
	size_t count;
	WorkerClock clocks[REPORTS_MAX];
} Workers;

void workers_forget(Workers *workers);

/* Reads the clocks of the processes that report on `page`. Returns whether there are any. */
bool workers_look(Workers *workers, int page, unsigned total);

/* This process's part of `total` threads. */
unsigned workers_share(const Workers *workers, unsigned total);
bool workers_are_busy(const Workers *workers);
