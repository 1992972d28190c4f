/* What the host's CPUs and threads do over a short time. It only reads /proc. */
#pragma once

#include "lib/demand.h"

/* The load up to which a CPU is idle. */
#define IDLE_LOAD 0.25

typedef struct Thread {
	pid_t tid, pid; /* `tid` first, as the key of a search */
	double usage;   /* the share of the time in which it ran */
	double demand;  /* the same, with the time in which it waited for a CPU */
	int cpu;        /* where it ran last */
	bool moved;     /* it began on another CPU */
	IdSet mask;
	ThreadClocks clocks;
} Thread;

typedef struct Process {
	pid_t pid; /* first, as the key of a search */
	ProcStat stat;
	bool watched; /* the rest is filled in only where this is set */
	Thread *threads;
	size_t thread_count;
	double demand; /* in CPUs, with what threads used that ended meanwhile */
} Process;

typedef struct CpuClocks {
	uint64_t busy, all;
	double load;
} CpuClocks;

typedef struct Sample {
	Process *processes; /* all that live, but for the caller, by ascending pid */
	size_t process_count;
	CpuClocks *cpus; /* ID_SET_SIZE of them */
	PidList roots;
	pid_t ignored; /* the caller's embedded numapind, or 0 */
	uint64_t begun, duration;
} Sample;

/*
 * Watches the threads of `roots`, of their descendants, and of whatever else runs in a first look
 * that takes a fifth of `duration`. The caller fills in `roots`, `ignored` and `duration`.
 */
int sample_begin(Sample *sample);

/* Sleeps for `duration`, and works out the shares. */
int sample_finish(Sample *sample);
void sample_clear(Sample *sample);

/* NULL for a process that is gone. */
const Process *sample_find(const Sample *sample, pid_t pid);

static inline bool thread_is_busy(const Thread *thread)
{
	return thread->demand >= BUSY_DEMAND;
}
