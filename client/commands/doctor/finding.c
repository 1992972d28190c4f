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

/* What stands behind a finding's streams. */
typedef struct Draft {
	Finding finding;
	char *evidence, *fix, *advice;
	size_t sizes[3];
} Draft;

static void draft_clear(Draft *draft)
{
	fclosep(&draft->finding.evidence);
	fclosep(&draft->finding.fix);
	fclosep(&draft->finding.advice);
	free(draft->evidence);
	free(draft->fix);
	free(draft->advice);
}

/* Returns 1 for a fault. */
static int draft_write(Draft *draft, const Check *check, const Host *host, const Subject *subject)
{
	Finding *finding = &draft->finding;
	bool found;

	finding->evidence = open_memstream(&draft->evidence, &draft->sizes[0]);
	finding->fix = open_memstream(&draft->fix, &draft->sizes[1]);
	finding->advice = open_memstream(&draft->advice, &draft->sizes[2]);
	if (!finding->evidence || !finding->fix || !finding->advice)
		return -ENOMEM;
	found = subject ? check->of_job(subject, finding) : check->of_host(host, finding);
	if (fflush(finding->evidence) || fflush(finding->fix) || fflush(finding->advice))
		return -ENOMEM;
	return found;
}

static int add_finding(json_t *findings, const Check *check, const Draft *draft,
		       const Subject *subject)
{
	_cleanup_(freep) char *shown = text_escape(draft->fix);
	/* What has to be escaped is no longer the command that was meant. */
	FixKind kind = shown && streq(shown, draft->fix) ? draft->finding.kind : FIX_ADVICE;
	double harm = (int)(100 * MIN(MAX(draft->finding.harm, 0), 1) + 0.5) / 100.0;
	size_t place = 0;

	while (place < json_array_size(findings) &&
	       json_get_number(json_array_get(findings, place), "weight") >= harm)
		place++;
	return json_array_insert_new(
		       findings, place,
		       json_pack("{ss so? sf so so ss so?}", "id", check->id, "pid",
				 subject ? json_integer(subject->root->process->pid) : NULL,
				 "weight", harm, "evidence", json_text(draft->evidence), "fix",
				 json_text(draft->fix), "fix_kind", fix_kind_names[kind], "advice",
				 draft->advice[0] ? json_text(draft->advice) : NULL)) < 0
		       ? -ENOMEM
		       : 0;
}

int checks_run(const Host *host, const Subject *subject, json_t *report)
{
	ARRAY_FOREACH(check, all_checks, ELEMENTSOF(all_checks)) {
		_cleanup_(draft_clear) Draft draft = {};
		int r;

		if (subject ? !check->of_job : !check->of_host)
			continue;
		r = draft_write(&draft, check, host, subject);
		if (r < 0 || (r > 0 && add_finding(json_get(report, "findings"), check, &draft,
						   subject) < 0))
			return -ENOMEM;
		if (!subject &&
		    json_array_append_new(json_get(report, "checks"),
					  json_pack("{ss sb so}", "id", check->id, "ok", !r,
						    "evidence", json_text(draft.evidence))) < 0)
			return -ENOMEM;
	}
	return 0;
}
