/* A fault in words, and the checks that look for one. */
#pragma once

#include "client/commands/doctor/job.h"
#include "client/output/drawing.h"

typedef enum FixKind {
	FIX_ADVICE,  /* a sentence */
	FIX_COMMAND, /* a shell command that leaves the job running */
	FIX_RESTART, /* a shell command that starts the job anew */
} FixKind;

/* A check writes to the streams. Text goes in as it is: it is escaped on its way out. */
typedef struct Finding {
	FILE *evidence, *fix;
	FILE *advice; /* what else there is to know; may stay empty */
	FixKind kind;
	double harm; /* a rough share of the speed that is lost, by which findings are ordered */
} Finding;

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

/* Each returns whether it found its fault. */
typedef bool CheckJob(const SampledJob *job, Finding *finding);

CheckJob check_oversubscribed, check_throttled, check_serial, check_stacked, check_escaped,
	check_overlap, check_crowded_node, check_smt_shared, check_remote_memory,
	check_bind_near_full, check_duplicate_openmp, check_bf16_emulated;

/* A check of the host writes its evidence also when it finds no fault. */
typedef bool CheckHost(const Host *host, Finding *finding);

CheckHost check_amx, check_governor, check_numa_balancing, check_huge_pages, check_numad,
	check_tuned, check_records, check_memory_policy, check_service;

/*
 * Adds to the report's "findings", which stay ordered, the worst first. Without a `job` it runs the
 * checks of the host, and lists each in "checks".
 */
int checks_run(const Host *host, const SampledJob *job, json_t *report);
