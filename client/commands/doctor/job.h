/* The job under examination: those processes of a tree that are on one lease, or on none. */
#pragma once

#include "client/commands/doctor/host.h"
#include "client/commands/doctor/libraries.h"
#include "client/commands/doctor/losses.h"
#include "client/observe/members.h"
#include "client/observe/memory.h"

/* The demand from which a thread or a process takes part in the work. */
#define ACTIVE_DEMAND 0.05

typedef struct JobMember {
	const Process *process;
	Words arguments, environment;
	Libraries libraries;
	unsigned hits; /* samples of its threads' instruction pointers, in a library or not */
} JobMember;

typedef struct SampledJob {
	const Host *host;
	const json_t *lease; /* or NULL */
	bool named;          /* the user gave its pid; otherwise it was picked for being busy */
	JobMember *members;
	size_t member_count;
	const JobMember *root; /* the oldest */

	const Thread **threads; /* the busiest first */
	size_t thread_count, busy_count;
	double demand;
	Losses losses;

	IdSet allowed;  /* by its cpuset */
	IdSet cpus;     /* its lease's CPUs, plus all that its threads may run on */
	IdSet own_cpus; /* only its lease's CPUs; the same as `cpus` if it is not placed */
	double quota;   /* the tightest; 0 for none */

	/* Empty on a host with one node. */
	IdSet nodes; /* on which it works */
	Pages pages;
} SampledJob;

/* Zeroed, it is empty. */
typedef struct SampledJobs {
	SampledJob *items;
	size_t count;
} SampledJobs;

/* Adds the processes from host_list_job() and their descendants, unless already in `jobs`. */
int jobs_add_tree(SampledJobs *jobs, const Host *host, pid_t pid, bool named);
bool jobs_have(const SampledJobs *jobs, pid_t pid);
void jobs_clear(SampledJobs *jobs);

/* NULL for a process that is not one of them. */
const JobMember *job_member(const SampledJob *job, pid_t pid);

/* The variable of that role which makes a process's runtime bind its threads, or NULL. */
const char *member_binding(const JobMember *member, VariableRole role);

/* The job's main runtime: the first in the runtime table that it has loaded, or NULL. */
const Runtime *job_runtime(const SampledJob *job);
bool job_has_loaded(const SampledJob *job, const Runtime *runtime);

/* The file in which its threads spend most of their time, or NULL where no such file was seen. */
const Library *job_hot_file(const SampledJob *job);

/* Whether a shell has started it through taskset or numactl. */
bool member_was_started_pinned(const JobMember *member);

unsigned job_busy_processes(const SampledJob *job);

/* Whether numapin run has given the process libnumapin-follow.so. */
bool member_has_hooks(const JobMember *member);

/* Whether it has a lease, and numapin holds it to that. */
static inline bool job_is_placed(const SampledJob *job)
{
	return job->lease && !json_get_boolean(job->lease, "bare") &&
	       !json_get_boolean(job->host->status, "paused");
}

static inline bool job_is_background(const SampledJob *job)
{
	return json_has_text(job->lease, "kind", "background");
}

/* The process that took the lease, or where there is none, the oldest. */
pid_t job_leased_pid(const SampledJob *job);
