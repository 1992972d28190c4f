#include "client/commands/doctor/finding.h"

#include "lib/text.h"

/* Symptoms. A finding `explains` some, and later checks with those in `unless` are skipped. */
enum {
	WAITING = 1 << 0,
	BLOCKING = 1 << 1,
	NO_CORE = 1 << 2,
};

typedef struct Check {
	const char *id;
	CheckJob *of_job;
	CheckHost *of_host;
	unsigned explains, unless;
} Check;

static const Check all_checks[] = {
	{ "blocked", check_frozen, .explains = BLOCKING | NO_CORE },
	{ "starved", check_starved, .explains = WAITING | NO_CORE, .unless = NO_CORE },
	{ "narrowed", check_narrowed, .unless = NO_CORE },
	{ "oversubscribed", check_oversubscribed, .explains = WAITING, .unless = NO_CORE },
	{ "throttled", check_throttled, .explains = WAITING },
	{ "stacked", check_stacked, .explains = WAITING },
	{ "escaped", check_escaped },
	{ "overlap", check_overlap, .explains = WAITING, .unless = NO_CORE },
	{ "crowded-node", check_crowded_node },
	{ "smt-shared", check_smt_shared },
	{ "paging", check_paging, .explains = BLOCKING, .unless = BLOCKING },
	{ "page-faults", check_page_faults, .unless = BLOCKING },
	{ "serial", check_serial, .unless = NO_CORE },
	{ "remote-memory", check_remote_memory },
	{ "bind-near-full", check_bind_near_full },
	{ "duplicate-openmp", check_duplicate_openmp },
	{ "bf16-emulated", check_bf16_emulated },
	{ "sandboxed", check_sandboxed },

	/* Lost time without a known cause. Spinning is last, as it may result from the others. */
	{ "overlap", check_busy_cpus, .explains = WAITING, .unless = WAITING },
	{ "waiting", check_waiting, .explains = WAITING, .unless = WAITING },
	{ "blocked", check_blocked, .explains = BLOCKING, .unless = BLOCKING | NO_CORE },
	{ "spinning", check_spinning, .unless = WAITING | BLOCKING },

	{ "amx", .of_host = check_amx },
	{ "governor", .of_host = check_governor },
	{ "numa-balancing", .of_host = check_numa_balancing },
	{ "huge-pages", .of_host = check_huge_pages },
	{ "numad", .of_host = check_numad },
	{ "tuned", .of_host = check_tuned },
	{ "records", .of_host = check_records },
	{ "memory-policy", .of_host = check_memory_policy },
	{ "service", .of_host = check_service },
	{ "unmanaged", .of_host = check_unmanaged },
};

static void finding_close(Finding *finding)
{
	fclosep(&finding->evidence);
	fclosep(&finding->fix);
	fclosep(&finding->advice);
}

static const char *fix_kind_name(FixKind kind, const char *fix)
{
	static const char *const names[] = { "advice", "command", "restart" };

	/* A command that needs escaping would not run as printed, so it counts as advice. */
	return names[text_is_printable(fix) ? kind : FIX_ADVICE];
}

static int insert_by_weight(json_t *findings, json_t *finding)
{
	size_t place = 0;

	while (place < json_array_size(findings) &&
	       json_get_number(json_array_get(findings, place), "weight") >=
		       json_get_number(finding, "weight"))
		place++;
	return json_array_insert_new(findings, place, finding) < 0 ? -ENOMEM : 0;
}

static int run_check(const Check *check, const Host *host, const SampledJob *job,
		     unsigned *explained, json_t *report)
{
	_cleanup_(freep) char *evidence = NULL, *fix = NULL, *advice = NULL;
	size_t sizes[3];
	_cleanup_(finding_close) Finding finding = { open_memstream(&evidence, &sizes[0]),
						     open_memstream(&fix, &sizes[1]),
						     open_memstream(&advice, &sizes[2]) };
	double weight;
	bool found;

	if (!finding.evidence || !finding.fix || !finding.advice)
		return -ENOMEM;
	found = job ? check->of_job(job, &finding) : check->of_host(host, &finding);
	if (fflush(finding.evidence) || fflush(finding.fix) || fflush(finding.advice))
		return -ENOMEM;
	if (!job && json_array_append_new(json_get(report, "checks"),
					  json_pack("{ss sb so}", "id", check->id, "ok", !found,
						    "evidence", json_text(evidence))) < 0)
		return -ENOMEM;
	if (!found)
		return 0;
	*explained |= check->explains;
	weight = (int)(100 * MIN(MAX(finding.harm, 0), 1) + 0.5) / 100.0;
	return insert_by_weight(json_get(report, "findings"),
				json_pack("{ss so? sf so so ss so?}", "id", check->id, "pid",
					  job ? json_integer(job->root->process->pid) : NULL,
					  "weight", weight, "evidence", json_text(evidence), "fix",
					  json_text(fix), "fix_kind",
					  fix_kind_name(finding.kind, fix), "advice",
					  advice[0] ? json_text(advice) : NULL));
}

int checks_run(const Host *host, const SampledJob *job, json_t *report)
{
	unsigned explained = job && losses_are_loading(&job->losses) ? BLOCKING : 0;

	ARRAY_FOREACH(check, all_checks, ELEMENTSOF(all_checks)) {
		if ((job ? !check->of_job : !check->of_host) || (check->unless & explained))
			continue;
		if (run_check(check, host, job, &explained, report) < 0)
			return -ENOMEM;
	}
	return 0;
}
