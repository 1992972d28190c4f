/* The idle cores that a job could move to. */
#pragma once

#include "client/commands/doctor/job.h"

/* The share of its speed that a thread loses to a busy SMT sibling. */
#define SIBLING_HARM 0.35

IdSet one_cpu_a_core(const Host *host, const IdSet *cpus);

/* One CPU of each idle core that the job could be given. */
IdSet idle_cpus(const SampledJob *job);
void say_idle(FILE *stream, const IdSet *idle);

/* The CPUs that a move starts from: the job's, or where it is not pinned, those that it uses. */
IdSet present_cpus(const SampledJob *job);

/* Adds the idle CPU that is nearest to the busiest thread. Returns false when none is left. */
bool take_idle(const SampledJob *job, const IdSet *idle, IdSet *cpus);

/* Its present CPUs, with idle ones in place of the contested. */
IdSet cpus_away_from(const SampledJob *job, const IdSet *contested, const IdSet *idle);

/* A thread that was seen on a sibling once may only have been passing. */
bool are_siblings(const Host *host, const Thread *a, const Thread *b);
