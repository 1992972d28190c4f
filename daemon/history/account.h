/* Measures one job's totals. */
#pragma once

#include "daemon/history/totals.h"
#include "daemon/process/meter.h"

typedef struct ThreadTimes {
	pid_t tid; /* first, as the key of a search */
	uint64_t ran, waited;
} ThreadTimes;

/* Zeroed, it has not begun. */
typedef struct JobAccount {
	uint64_t looked_at;
	bool is_from_start; /* tracked since launch, so the threads' whole times count */

	ThreadTimes *threads;
	size_t thread_count;
	uint64_t read_after;
	uint64_t unread_cpu;          /* since the threads were last read */
	double seen_ran, seen_waited; /* lately, for the threads that come and go unseen */
	double rate;                  /* of CPU time, at the last look */
} JobAccount;

void account_clear(JobAccount *account);

/* What has accrued since the last look. `cpu` is what the job's meter has gained since then. */
Totals account_look(JobAccount *account, const Topology *topology, const Leases *leases,
		    const Lease *lease, uint64_t cpu, uint64_t now);

/* The same for a job that has gone. It is taken to have worked on since its meter was last read. */
Totals account_close(JobAccount *account, uint64_t cpu, uint64_t unmetered_time);

/* The part of its time in which the job works on fewer cores than it would have alone. Pure. */
double lease_narrowed_share(const Topology *topology, const Leases *leases, const Lease *lease);
