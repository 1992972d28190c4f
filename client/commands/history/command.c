/* numapin history: what each job has done. */
#include "client/calls/exchange.h"
#include "client/commands/history/timeline.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

static int read_since(const char *text, uint64_t *ret_time, Error *error)
{
	static const char *const formats[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%R" };
	uint64_t now = clock_usec(CLOCK_REALTIME), ago;

	if (parse_duration(text, &ago) >= 0) {
		*ret_time = now - MIN(ago, now);
		return 0;
	}
	ARRAY_FOREACH(format, formats, ELEMENTSOF(formats)) {
		time_t seconds = (time_t)(now / USEC_PER_SEC);
		const char *rest;
		struct tm parts;

		localtime_r(&seconds, &parts);
		parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
		parts.tm_isdst = -1;
		rest = strptime(text, *format, &parts);
		if (!rest || *rest)
			continue;
		/* A time of day that is still to come means yesterday's. */
		if (streq(*format, "%R") && mktime(&parts) > seconds)
			parts.tm_mday--;
		*ret_time = (uint64_t)MAX(mktime(&parts), 0) * USEC_PER_SEC;
		return 0;
	}
	return error_set(
		error, -EINVAL,
		"--since takes a time such as 8h, 22:00 or \"2026-12-30 22:00\", not \"%.64s\"",
		text);
}

static void add_seconds(Table *table, const json_t *job, const char *field)
{
	uint64_t usec = (uint64_t)(json_get_number(job, field) * USEC_PER_SEC);

	table_add(table, "%s",
		  !json_get(job, field)  ? "-"
		  : usec < USEC_PER_MSEC ? "0"
					 : DURATION_TEXT(usec));
}

static int by_start(const void *a, const void *b)
{
	int64_t first = json_get_integer(*(json_t *const *)a, "started");
	int64_t second = json_get_integer(*(json_t *const *)b, "started");

	return (first > second) - (first < second);
}

static int print_jobs(const json_t *list)
{
	_cleanup_(table_clear) Table table = {
		"STARTED\t>RAN\tSTATE\t>UID\t>CORES\t>CPU\t>WAITED\t>NARROWED\tNAME"
	};
	size_t count = json_array_size(list);
	_cleanup_(freep) json_t **jobs = calloc(count, sizeof(json_t *));
	int64_t now = (int64_t)clock_usec(CLOCK_REALTIME);

	if (!jobs)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		jobs[i] = json_array_get(list, i);
	qsort(jobs, count, sizeof(json_t *), by_start);
	ARRAY_FOREACH(job, jobs, count) {
		int64_t started = json_get_integer(*job, "started"),
			ended = json_get_integer(*job, "ended");

		table_add(&table, TO_MINUTE, TIME_TEXT(started));
		table_add(&table, "%s", DURATION_TEXT(MAX((ended ?: now) - started, 0)));
		table_add(&table, "%s", ended ? "ended" : "runs");
		table_add(&table, "%u", (unsigned)json_get_integer(*job, "uid"));
		table_add(&table, json_get(*job, "mean_cores") ? "%.1f" : "-",
			  json_get_number(*job, "mean_cores"));
		add_seconds(&table, *job, "cpu_seconds");
		add_seconds(&table, *job, "wait_seconds");
		add_seconds(&table, *job, "narrowed_seconds");
		table_add(&table, "%s", json_get_string(*job, "name"));
	}
	table_print(&table);
	return 0;
}

static int ask(const Arguments *arguments, unsigned points, json_t **ret_reply, Error *error)
{
	const char *text = arguments_get(arguments, "since");
	uint64_t since = 0;
	json_t *parameters;

	if (text && read_since(text, &since, error) < 0)
		return -EINVAL;
	parameters = json_pack("{s:i}", "points", points);
	json_set_text(parameters, "name", arguments->words[0]);
	json_set_count(parameters, "since", since);
	return call_once("GetHistory", parameters, ret_reply, error);
}

static int write_plot(const Arguments *arguments, const char *path, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *name = arguments->words[0];
	_cleanup_(freep) char *text = NULL;
	int r = name ? ask(arguments, PLOT_POINTS, &reply, error)
		     : error_set(error, -EINVAL, "--plot needs the name of a job");

	if (r < 0)
		return r;
	if (json_array_size(json_get(reply, "timeline")) == 0)
		return error_set(error, -ENOENT,
				 "there is nothing to plot: no job of yours was named %s", name);
	text = timeline_to_svg(json_get(reply, "timeline"), name);
	return text ? exchange_write_text(path, text, error) : -ENOMEM;
}

static int run(const Arguments *arguments, Error *error)
{
	const char *path = arguments_get(arguments, "plot"), *name = arguments->words[0];
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = path ? write_plot(arguments, path, error) : 0;

	if (r < 0 || (path && streq(path, "-")))
		return r;
	r = ask(arguments, TERMINAL_POINTS, &reply, error);
	if (r < 0)
		return r;
	if (arguments_get(arguments, "json")) {
		print_json(reply);
		return EXIT_SUCCESS;
	}
	if (json_array_size(json_get(reply, "jobs")) == 0) {
		note("no job%s%s has run in that time", name ? " named " : "", name ?: "");
		return EXIT_SUCCESS;
	}
	r = print_jobs(json_get(reply, "jobs"));
	if (r >= 0 && json_array_size(json_get(reply, "timeline")))
		timeline_print(json_get(reply, "timeline"));
	return r;
}

const Command command_history = {
	.name = "history",
	.operands = "[NAME]",
	.summary = "say what each job has used, and draw one's timeline",
	.options =
		(const Option[]){
			{ "since", "TIME", "such as 8h, 22:00 or 2026-12-30" },
			{ "plot", "FILE", "write the timeline as SVG" },
			{ OPTION_JSON },
			{},
		},
	.words_max = 1,
	.run = run,
};
