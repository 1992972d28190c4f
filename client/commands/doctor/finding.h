/* A fault in words, and the checks that look for one. */
#pragma once

#include "client/commands/doctor/pools.h"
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

/* A process by its name and number. */
void say_process(FILE *stream, const Process *process);

/* "NAME=VALUE" or "--option VALUE", and who passed it on to the job, if one did. */
void say_setting(FILE *stream, const SampledJob *job, const RuntimeSetting *setting);

/* How each pool that may be too large takes a count of `threads`, as sentences. */
void say_how_to_size(FILE *stream, const SampledJob *job, unsigned threads);

/* Writes a command that sets a cgroup's limit, unless that is a container's. */
typedef struct CgroupChange {
	const char *file, *content;
	const char *property, *value; /* the same for systemd */
} CgroupChange;
bool fix_by_cgroup(Finding *finding, const CgroupDirectory *directory, const CgroupChange *change);

/* "sudo " where the caller needs it to act on a process, or with `pid` 0 on the host. */
const char *sudo_for(pid_t pid);

/* Gives every thread of some processes one mask. */
void fix_by_taskset(Finding *finding, const PidList *pids, const IdSet *cpus);

/* Moves the job, and its pages. */
void fix_by_repin(Finding *finding, const SampledJob *job, const IdSet *cpus);

/*
 * For a runtime that pins its own threads, and so undoes any mask set from outside: writes a
 * lasting fix that puts the job on `cpus`. Returns whether it wrote one. `inside` says that the
 * fault lies within the job's own CPUs.
 */
bool fix_own_pinning(Finding *finding, const SampledJob *job, const IdSet *cpus, bool inside);

/* What a restart changes in the job's command and variables. Zeroed, it changes nothing. */
typedef struct Restart {
	unsigned threads; /* no setting may ask for more */
	bool unlimit;     /* remove settings that limit it to one thread */
	bool unpin;       /* remove settings that pin threads */
} Restart;

/* Begins a fix with "numapin run". Options may follow, and fix_by_restart() ends it. */
void fix_begin_restart(Finding *finding, const SampledJob *job, const Restart *restart);
void fix_by_restart(Finding *finding, const SampledJob *job, const Restart *restart);

/* Writes the options that give a restarted job `cpus`, or the same number of cores. */
void say_size_options(FILE *stream, const SampledJob *job, const IdSet *cpus);

/* Each returns whether it found its fault. */
typedef bool CheckJob(const SampledJob *job, Finding *finding);

CheckJob check_frozen, check_starved, check_busy_cpus, check_paging, check_page_faults,
	check_waiting, check_blocked, check_spinning, check_oversubscribed, check_throttled,
	check_serial, check_stacked, check_escaped, check_overlap, check_crowded_node,
	check_smt_shared, check_remote_memory, check_bind_near_full, check_duplicate_openmp,
	check_bf16_emulated, check_sandboxed, check_narrowed;

/* A check of the host writes its evidence also when it finds no fault. */
typedef bool CheckHost(const Host *host, Finding *finding);

CheckHost check_amx, check_governor, check_numa_balancing, check_huge_pages, check_numad,
	check_tuned, check_records, check_memory_policy, check_service, check_unmanaged;

/*
 * Adds to the report's "findings", which stay ordered, the worst first. Without a `job` it runs the
 * checks of the host, and lists each in "checks".
 */
int checks_run(const Host *host, const SampledJob *job, json_t *report);
