/* A fault in words, and the checks that look for one. */
#pragma once

#include "client/commands/doctor/job.h"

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

/* Each returns whether it found its fault. */
typedef bool CheckJob(const SampledJob *job, Finding *finding);

CheckJob check_oversubscribed, check_throttled, check_serial, check_stacked, check_escaped,
	check_overlap, check_smt_shared, check_remote_memory, check_bind_near_full,
	check_duplicate_openmp, check_bf16_emulated;

/* A check of the host writes its evidence also when it finds no fault. */
typedef bool CheckHost(const Host *host, Finding *finding);

CheckHost check_amx, check_governor, check_numa_balancing, check_huge_pages, check_numad,
	check_tuned, check_records, check_memory_policy, check_service;

/*
 * Adds to the report's "findings", which stay ordered, the worst first. Without a `job` it runs the
 * checks of the host, and lists each in "checks".
 */
int checks_run(const Host *host, const SampledJob *job, json_t *report);
