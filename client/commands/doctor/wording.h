/* Phrases and commands that several checks need. */
#pragma once

#include "client/commands/doctor/finding.h"
#include "client/output/drawing.h"

/* How the job's runtime takes a count of `threads`, as a sentence. */
void say_how_to_size(FILE *stream, const SampledJob *job, unsigned threads);

/* "sudo " where the caller needs it to act on a process, or with `pid` 0 on the host. */
const char *sudo_for(pid_t pid);

/* Gives every thread of some processes one mask. */
void fix_by_taskset(Finding *finding, const PidList *pids, const IdSet *cpus);

/* Moves the job, and its pages. */
void fix_by_repin(Finding *finding, const SampledJob *job, const IdSet *cpus);

/* Ends a fix that has begun with a launcher, such as "numapin run", with the job's own command. */
void fix_by_restart(Finding *finding, const SampledJob *job);
