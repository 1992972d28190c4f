/* What the job has loaded, and what it computes in. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

/* How much faster fp32 must be, for it to be more than noise. */
#define FP32_MARGIN 1.1

static bool is_openmp(const Runtime *runtime)
{
	return runtime && runtime->is == POOL_OPENMP;
}

/* Picks the OpenMP runtime that comes first in the runtime table: it can replace later ones. */
static const Library *best_openmp(const Libraries *libraries, const Library *other_than)
{
	const Library *best = NULL;

	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (is_openmp(library->runtime) && (!best || library->runtime < best->runtime) &&
		    (!other_than || !streq(library->path, other_than->path)))
			best = library;
	return best;
}

/* A preloaded runtime gets all the calls that it can serve, and the other never starts a pool. */
static bool preload_stands_in(const JobMember *member, const Runtime *other)
{
	_cleanup_(freep) char *list =
		strdup(words_variable(&member->environment, "LD_PRELOAD") ?: "");
	char *cursor = list;

	for (const char *path; (path = strsep(&cursor, " :"));) {
		const Runtime *runtime = runtime_of_file(path);

		if (is_openmp(runtime) && libraries_find(&member->libraries, runtime))
			return runtime <= other;
	}
	return false;
}

bool check_duplicate_openmp(const SampledJob *job, Finding *finding)
{
	ARRAY_FOREACH(member, job->members, job->member_count) {
		const Library *kept = best_openmp(&member->libraries, NULL);
		const Library *dropped = kept ? best_openmp(&member->libraries, kept) : NULL;
		const char *policy = words_variable(&member->environment, "OMP_WAIT_POLICY") ?: "";
		bool passive = strcasecmp(policy, "passive") == 0;

		/* Only pools that have threads get in each other's way. */
		if (!dropped || member->process->thread_count < 2 ||
		    preload_stands_in(member, kept->runtime))
			continue;
		finding->harm = passive ? 0.1 : 0.25;
		fprintf(finding->evidence,
			"process %d has loaded both %s (%s) and %s (%s), whose pools %s the same "
			"CPUs",
			member->process->pid, kept->runtime->name, kept->path,
			dropped->runtime->name, dropped->path, passive ? "share" : "spin on");
		fprintf(finding->fix,
			"Install its packages from one source, or make %s a link to %s.",
			dropped->path, kept->path);
		if (!passive)
			fputs("Until then, OMP_WAIT_POLICY=passive keeps the idle pool from "
			      "spinning.",
			      finding->advice);
		return true;
	}
	return false;
}

static bool is_about(const json_t *record, const json_t *lease)
{
	if (json_get_integer(record, "instances") != 1 || json_get(record, "checked_node"))
		return false;
	if (json_get(lease, "shape"))
		return json_has_text(record, "shape", json_get_string(lease, "shape"));
	return json_has_text(record, "workload",
			     json_get(lease, "workload") ? json_get_string(lease, "workload")
							 : "encoder");
}

/* The clean fp32 measurement that a bf16 one can be compared with. */
static const json_t *matching_fp32(const json_t *records, const json_t *bf16, const json_t *lease)
{
	const json_t *record;
	size_t i;

	json_array_foreach(records, i, record)
		if (is_about(record, lease) && json_has_text(record, "status", "ok") &&
		    json_has_text(record, "dtype", "fp32") &&
		    json_has_text(record, "shape", json_get_string(bf16, "shape")) &&
		    json_get_integer(record, "cores") == json_get_integer(bf16, "cores") &&
		    json_get_integer(record, "threads") == json_get_integer(bf16, "threads"))
			return record;
	return NULL;
}

/* The bf16 measurement whose size is nearest to the job's. */
static const json_t *nearest_bf16(const SampledJob *job, const json_t *records)
{
	unsigned cores = host_count_cores(job->host, &job->cpus);
	const json_t *record, *nearest = NULL;
	long least = LONG_MAX;
	size_t i;

	json_array_foreach(records, i, record) {
		long gap = labs((long)json_get_integer(record, "cores") - cores);

		if (gap < least && is_about(record, job->lease) &&
		    json_has_text(record, "dtype", "bf16") &&
		    (json_has_text(record, "status", "unsupported") ||
		     (json_has_text(record, "status", "ok") &&
		      matching_fp32(records, record, job->lease)))) {
			least = gap;
			nearest = record;
		}
	}
	return nearest;
}

static bool is_planned_as_bf16(const SampledJob *job)
{
	/* A profile's dtype was tried on the real command, which beats the probe's records. */
	if (job->lease)
		return json_has_text(job->lease, "dtype", "bf16") &&
		       !json_has_text(job->lease, "basis", "profile");
	return streq(words_variable(&job->root->environment, "NUMAPIN_DTYPE") ?: "", "bf16");
}

static void fix_dtype(const SampledJob *job, Finding *finding)
{
	const json_t *lease = job->lease;

	fix_begin_restart(finding, job, &(Restart){});
	fputs(" --dtype fp32", finding->fix);
	if (json_has_text(lease, "kind", "firm"))
		fprintf(finding->fix, " --cores %d", (int)json_get_integer(lease, "cores"));
	if (json_get(lease, "shape"))
		fprintf(finding->fix, " --shape %s", json_get_string(lease, "shape"));
	else if (json_get(lease, "workload"))
		fprintf(finding->fix, " --workload %s", json_get_string(lease, "workload"));
	fix_by_restart(finding, job, &(Restart){});
	fputs("The program has to act on NUMAPIN_DTYPE. numapin tune --dtype auto tries both on "
	      "the command itself.",
	      finding->advice);
}

bool check_bf16_emulated(const SampledJob *job, Finding *finding)
{
	const json_t *records = json_get(job->host->records, "measurements"), *bf16;
	double slow, fast;

	if (!is_planned_as_bf16(job))
		return false;
	bf16 = nearest_bf16(job, records);
	if (!bf16) {
		host_note_unread(job->host,
				 "whether bf16 suits job %d: no records compare it with fp32; "
				 "numapin probe makes them",
				 job->root->process->pid);
		return false;
	}
	if (json_has_text(bf16, "status", "unsupported")) {
		finding->harm = 0.8;
		fputs("it is planned as bf16, for which oneDNN has no matmul on this CPU",
		      finding->evidence);
	} else {
		int cores = (int)json_get_integer(bf16, "cores");

		slow = json_get_number(bf16, "gflops");
		fast = json_get_number(matching_fp32(records, bf16, job->lease), "gflops");
		if (slow <= 0 || fast < FP32_MARGIN * slow)
			return false;
		finding->harm = 1 - slow / fast;
		fprintf(finding->evidence,
			"it is planned as bf16, and fp32 was %.1f times as fast here (%.0f against "
			"%.0f GFLOP/s for %s on %d core%s)",
			fast / slow, fast, slow, json_get_string(bf16, "shape"), cores,
			plural(cores));
	}
	fix_dtype(job, finding);
	return true;
}
