/* What the host's CPUs and threads do over a short time. It only reads /proc. */
#pragma once

#include "lib/cpu-times.h"
#include "lib/demand.h"

/* The load up to which a CPU is idle. */
#define IDLE_LOAD 0.25

typedef struct Thread {
	pid_t tid, pid;          /* `tid` first, as the key of a search */
	double usage;            /* the share of the time in which it ran */
	double demand;           /* the same, with the time in which it waited for a CPU */
	double in_kernel;        /* the part of `usage` */
	double blocked, stopped; /* the shares in which it waited for a device, and for SIGCONT */
	int cpu;                 /* where it ran last */
	bool moved;              /* it began on another CPU */
	bool remasked;           /* it began with another mask */
	bool slept;
	unsigned runnable_looks, blocked_looks, stopped_looks;
	IdSet mask;
	ThreadClocks clocks;
} Thread;

/* The counters of /proc/PID/io, which only a process's owner may read. */
typedef struct ProcessIo {
	bool known;
	uint64_t calls, bytes, disk_bytes;
} ProcessIo;

typedef struct Process {
	pid_t pid; /* first, as the key of a search */
	ProcStat stat;
	bool watched; /* the rest is filled in only where this is set */
	Thread *threads;
	size_t thread_count;
	double demand; /* in CPUs, with what threads used that ended meanwhile */
	/* Of threads that came and went, as ggml's do with each graph. */
	double passing_usage, passing_demand;
	unsigned passing_looks;
	double reaped_usage;  /* of the children that it has waited for meanwhile */
	double reaped_demand; /* of the descendants that came and went, by the polls */
	ProcessIo io;

	/* Gains, each second. */
	double minor_faults, major_faults, io_calls, io_bytes, disk_bytes, resident_bytes;
} Process;

typedef struct CpuClocks {
	CpuTimes times;
	double load, interrupts; /* the second is a part of the first */
	double stolen;           /* by a hypervisor */
} CpuClocks;

/* A process that began during the sample, and that a poll found runnable. */
typedef struct Sighting {
	pid_t pid, ancestor; /* the nearest that is older than the sample */
} Sighting;

typedef struct Sample {
	Process *processes; /* all that live, but for the caller, by ascending pid */
	size_t process_count;
	CpuClocks *cpus; /* ID_SET_SIZE of them */
	PidList roots;
	pid_t ignored; /* the caller's embedded numapind, or 0 */
	uint64_t begun, duration;
	bool thorough; /* also read each process's I/O, and poll for blocked and stopped threads */
	unsigned looks;
	Sighting *sightings;
	size_t sighting_count;
} Sample;

/*
 * Watches the threads of `roots`, of their descendants, and of whatever else runs in a first look
 * that takes a fifth of `duration`. The caller fills in `roots`, `ignored`, `duration` and
 * `thorough`.
 */
int sample_begin(Sample *sample);

/* Sleeps for `duration`, and works out the shares. */
int sample_finish(Sample *sample);
void sample_clear(Sample *sample);

/* NULL for a process that is gone. */
const Process *sample_find(const Sample *sample, pid_t pid);

/* Its demand, with the threads that a device keeps waiting. */
static inline double process_activity(const Process *process)
{
	double activity = process->demand;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		activity += thread->blocked;
	return activity;
}

/* The share of the time in which it could have run, and did not. */
static inline double thread_waited(const Thread *thread)
{
	return MAX(thread->demand - thread->usage, 0);
}

static inline bool thread_is_busy(const Thread *thread)
{
	return thread->demand >= BUSY_DEMAND;
}
