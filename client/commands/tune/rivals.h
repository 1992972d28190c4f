/* What other programs took from a trial, by the kernel's counters. */
#pragma once

#include "lib/id-set.h"

/* Counters that only grow. Times are in microseconds. */
typedef struct CpuAccount {
	uint64_t time;
	uint64_t tasks, stolen; /* of the trial's CPUs: all programs' time, and the hypervisor's */
	uint64_t own;           /* of this process, and the children that it has waited for */
	uint64_t trial;         /* the children's part of `own` */
	uint64_t preemptions;   /* of the children */
} CpuAccount;

CpuAccount cpu_account_read(const IdSet *cpus);

/* How many CPUs others kept from the trial on average; 0 where that is too little to matter. */
double cpu_account_loss(const CpuAccount *before, const CpuAccount *after, unsigned cpu_count);

/*
 * Whether the other programs went quiet after the trial: their load from `after` to `later` would
 * have been too small to disturb it.
 */
bool cpu_account_load_ended(const CpuAccount *before, const CpuAccount *after,
			    const CpuAccount *later, unsigned cpu_count);

/*
 * Whether the load that crowded a trial is the command's own, such as its database, its container
 * or children that nobody waits for. Load counts as such once it has ended together with several
 * trials in a row. Call this for each trial, with a `streak` that starts at 0.
 */
bool load_is_own(unsigned *streak, bool crowded, bool ended);
