#include "client/commands/doctor/report.h"

#include "client/output/drawing.h"
#include "client/output/output.h"
#include "lib/text.h"

#define LABEL_WIDTH 11
#define SEVERE_WEIGHT 0.5

/* Folds at spaces. `column` is where the cursor stands, and where later lines start. */
static void print_folded(const char *text, int column)
{
	_cleanup_(freep) char *escaped = text_escape(text);
	char *rest = escaped;
	int used = column;

	for (const char *word; (word = strsep(&rest, " "));) {
		if (used > column && used + 1 + (int)strlen(word) > SCREEN_WIDTH)
			used = printf("\n%*s", column, "") - 1;
		used += printf("%s%s", used > column ? " " : "", word);
	}
	putchar('\n');
}

static void print_part(const char *label, const char *text)
{
	printf("  %-*s", LABEL_WIDTH - 2, label);
	print_folded(text, LABEL_WIDTH);
}

static void print_job(const json_t *job)
{
	int processes = (int)json_get_integer(job, "process_count");
	int threads = (int)json_get_integer(job, "thread_count");
	IdSet cpus = json_get_id_set(job, "cpus");
	const json_t *runtime;
	char names[256] = "";
	size_t i;

	fputs(style(STYLE_BOLD), stdout);
	text_print(stdout, json_get_string(job, "name"));
	printf(" (%d)%s: ", (int)json_get_integer(job, "pid"), style(STYLE_RESET));
	if (processes > 1)
		printf("%d processes, ", processes);
	printf("%d thread%s, %d busy, on CPU%s %s\n", threads, plural(threads),
	       (int)json_get_integer(job, "busy_threads"), plural(id_set_count(&cpus)),
	       SHORT_LIST(&cpus));
	if (json_get(job, "lease"))
		print_part("lease", json_get_string(job, "lease"));
	json_array_foreach(json_get(job, "runtimes"), i, runtime)
		text_append(names, sizeof(names), "%s%s", i ? ", " : "",
			    json_string_value(runtime));
	if (names[0])
		print_part("runtimes", names);
}

static void print_checks(const json_t *checks)
{
	const json_t *check;
	size_t i;

	printf("%sthe host%s\n", style(STYLE_BOLD), style(STYLE_RESET));
	json_array_foreach(checks, i, check) {
		int column = printf("  %-16s", json_get_string(check, "id"));

		if (json_get_boolean(check, "ok"))
			print_folded(json_get_string(check, "evidence"), column);
		else
			printf("%ssee below%s\n", style(STYLE_YELLOW), style(STYLE_RESET));
	}
}

static void print_finding(const json_t *finding, bool with_pid)
{
	const char *kind = json_get_string(finding, "fix_kind");
	bool severe = json_get_number(finding, "weight") >= SEVERE_WEIGHT;

	printf("\n%s%s%s%s", style(STYLE_BOLD), style(severe ? STYLE_RED : STYLE_YELLOW),
	       json_get_string(finding, "id"), style(STYLE_RESET));
	if (with_pid && json_get(finding, "pid"))
		printf(" (%d)", (int)json_get_integer(finding, "pid"));
	putchar('\n');
	print_part("evidence", json_get_string(finding, "evidence"));
	if (streq(kind, "advice")) {
		print_part("fix", json_get_string(finding, "fix"));
	} else {
		/* On one line, so that it can be copied. */
		printf("  %-*s%s", LABEL_WIDTH - 2, streq(kind, "restart") ? "restart" : "fix",
		       style(STYLE_GREEN));
		text_print(stdout, json_get_string(finding, "fix"));
		puts(style(STYLE_RESET));
	}
	if (json_get(finding, "advice"))
		print_part("note", json_get_string(finding, "advice"));
}

void report_print(const json_t *report)
{
	const json_t *jobs = json_get(report, "jobs"), *checks = json_get(report, "checks");
	const json_t *findings = json_get(report, "findings"), *item;
	size_t i;

	if (checks)
		print_checks(checks);
	json_array_foreach(jobs, i, item) {
		if (checks && i == 0)
			putchar('\n');
		print_job(item);
	}
	json_array_foreach(findings, i, item)
		print_finding(item, checks || json_array_size(jobs) > 1);
	if (!json_array_size(findings))
		printf("\n%sno findings%s\n", style(STYLE_GREEN), style(STYLE_RESET));
	json_array_foreach(json_get(report, "unread"), i, item) {
		if (i == 0)
			printf("\n%scould not tell%s\n", style(STYLE_BOLD), style(STYLE_RESET));
		fputs("  ", stdout);
		print_folded(json_string_value(item), 2);
	}
}
