/* What a job loses, whatever the cause. */
#pragma once

#include "client/observe/sample.h"
#include "lib/json.h"

/* Losing this share of a job's time is a finding. */
#define LOST_SHARE 0.3

/* The fewest instruction-pointer samples of a process from which shares are trusted. */
#define HITS_MIN 30

/* Each is in threads: 2 stands for two threads all the time, or four half of it. */
typedef struct Losses {
	double active; /* running, or in any of the states below */
	double ran;
	double reaped;   /* CPU time of children that have exited; not part of `ran` */
	double waiting;  /* for a CPU, or for a quota's next period */
	double paging;   /* in faults that read from a disk or from swap */
	double faulting; /* in faults that do not */
	double blocked;  /* in other waits for a device, or stopped */
	double spinning;
	double loading; /* the part of paging, faulting and blocked that fills memory for good */
} Losses;

struct SampledJob;
Losses losses_of(const struct SampledJob *job);

/* As shares of `active`. */
json_t *losses_to_json(const Losses *losses);

/* The share of the time that a thread spent in faults that read from a disk or from swap. */
double thread_paging(const Process *process, const Thread *thread);

/* Whether `part` is at least `share` of the job's active time, and not negligible in itself. */
bool losses_reach(const Losses *losses, double part, double share);

/* Whether the job is filling its memory for the first time, which is work and no fault. */
bool losses_are_loading(const Losses *losses);
