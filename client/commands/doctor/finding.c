#include "client/commands/doctor/finding.h"

#include "lib/text.h"

typedef struct Check {
	const char *id;
	CheckJob *of_job;
	CheckHost *of_host;
} Check;

static const Check all_checks[] = {
	{ "oversubscribed", check_oversubscribed },
	{ "throttled", check_throttled },
	{ "stacked", check_stacked },
	{ "escaped", check_escaped },
	{ "overlap", check_overlap },
	{ "smt-shared", check_smt_shared },
	{ "serial", check_serial },
	{ "remote-memory", check_remote_memory },
	{ "bind-near-full", check_bind_near_full },
	{ "duplicate-openmp", check_duplicate_openmp },
	{ "bf16-emulated", check_bf16_emulated },

	{ "amx", .of_host = check_amx },
	{ "governor", .of_host = check_governor },
	{ "numa-balancing", .of_host = check_numa_balancing },
	{ "huge-pages", .of_host = check_huge_pages },
	{ "numad", .of_host = check_numad },
	{ "tuned", .of_host = check_tuned },
	{ "records", .of_host = check_records },
	{ "memory-policy", .of_host = check_memory_policy },
	{ "service", .of_host = check_service },
};

static const char *const fix_kind_names[] = { "advice", "command", "restart" };

/* A finding, and the buffers of its streams. */
typedef struct FindingText {
	Finding finding;
	char *evidence, *fix, *advice;
	size_t sizes[3];
} FindingText;

static void finding_text_clear(FindingText *text)
{
	fclosep(&text->finding.evidence);
	fclosep(&text->finding.fix);
	fclosep(&text->finding.advice);
	free(text->evidence);
	free(text->fix);
	free(text->advice);
}

/* Returns 1 for a fault. */
static int run_check(FindingText *text, const Check *check, const Host *host, const SampledJob *job)
{
	Finding *finding = &text->finding;
	bool found;

	finding->evidence = open_memstream(&text->evidence, &text->sizes[0]);
	finding->fix = open_memstream(&text->fix, &text->sizes[1]);
	finding->advice = open_memstream(&text->advice, &text->sizes[2]);
	if (!finding->evidence || !finding->fix || !finding->advice)
		return -ENOMEM;
	found = job ? check->of_job(job, finding) : check->of_host(host, finding);
	if (fflush(finding->evidence) || fflush(finding->fix) || fflush(finding->advice))
		return -ENOMEM;
	return found;
}

static int add_finding(json_t *findings, const Check *check, const FindingText *text,
		       const SampledJob *job)
{
	_cleanup_(freep) char *shown = text_escape(text->fix);
	/* A command that needs escaping would not run as printed, so it counts as advice. */
	FixKind kind = shown && streq(shown, text->fix) ? text->finding.kind : FIX_ADVICE;
	double harm = (int)(100 * MIN(MAX(text->finding.harm, 0), 1) + 0.5) / 100.0;
	size_t place = 0;

	while (place < json_array_size(findings) &&
	       json_get_number(json_array_get(findings, place), "weight") >= harm)
		place++;
	return json_array_insert_new(
		       findings, place,
		       json_pack("{ss so? sf so so ss so?}", "id", check->id, "pid",
				 job ? json_integer(job->root->process->pid) : NULL, "weight", harm,
				 "evidence", json_text(text->evidence), "fix", json_text(text->fix),
				 "fix_kind", fix_kind_names[kind], "advice",
				 text->advice[0] ? json_text(text->advice) : NULL)) < 0
		       ? -ENOMEM
		       : 0;
}

int checks_run(const Host *host, const SampledJob *job, json_t *report)
{
	ARRAY_FOREACH(check, all_checks, ELEMENTSOF(all_checks)) {
		_cleanup_(finding_text_clear) FindingText text = {};
		int r;

		if (job ? !check->of_job : !check->of_host)
			continue;
		r = run_check(&text, check, host, job);
		if (r < 0 ||
		    (r > 0 && add_finding(json_get(report, "findings"), check, &text, job) < 0))
			return -ENOMEM;
		if (!job &&
		    json_array_append_new(json_get(report, "checks"),
					  json_pack("{ss sb so}", "id", check->id, "ok", !r,
						    "evidence", json_text(text.evidence))) < 0)
			return -ENOMEM;
	}
	return 0;
}
