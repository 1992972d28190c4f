/* The result of a tune, for programs: JSON and CSV. */
#include "client/commands/tune/tune.h"
#include "lib/text.h"

static const char *const verdict_names[] = {
	[VERDICT_UNCONFIRMED] = "unconfirmed",
	[VERDICT_FASTER] = "faster",
	[VERDICT_NO_DIFFERENCE] = "no-difference",
	[VERDICT_PLAIN_WINS] = "plain",
	[VERDICT_SLOWER] = "slower",
	[VERDICT_DISTURBED] = "disturbed",
	[VERDICT_REFUTED] = "refuted",
	[VERDICT_OVER_LIMIT] = "over-limit",
};

static const char *status_name(const SearchRun *run)
{
	if (run->disturbed)
		return "disturbed";
	if (run->outcome.speed == 0)
		return "failed";
	return run->outcome.excess > 0 ? "over-limit" : "ok";
}

static json_t *number_if(bool known, double value)
{
	return known ? json_real(value) : json_null();
}

static json_t *text_if_any(const char *text)
{
	return json_text(text[0] ? text : NULL);
}

static json_t *trial_to_json(const Tune *tune, const TuneTrial *trial)
{
	json_t *object = space_describe(&tune->space, &trial->setting);
	bool ok = trial->speed > 0, split = ok && tune->options.ready;

	json_object_update_new(
		object,
		json_pack("{si ss ss ss so sf so so so so sb}", "trial",
			  (int)(trial - tune->trials) + 1, "phase",
			  trial->confirming ? "confirm" : "search", "status",
			  status_name(tune_run_of(tune, trial)), "cpus", trial->cpus, "value",
			  number_if(ok, ok ? tune_value(tune, trial->speed) : 0), "seconds",
			  trial->seconds, "startup_seconds", number_if(split, trial->startup),
			  "work_seconds", number_if(split, trial->seconds - trial->startup),
			  "failure", text_if_any(trial->failure), "log", text_if_any(trial->log),
			  "resumed", trial->resumed));
	if (ok && tune->options.limit_count > 0)
		json_object_set_new(object, "limits",
				    trial_limits_to_json(trial, tune->options.limit_count));
	return object;
}

static json_t *probe_to_json(const Tune *tune)
{
	const RunConfig *probed = &tune->probed;
	double ratio;

	if (!probed->cores)
		return json_null();
	return json_pack("{si si ss sb}", "cores", probed->cores, "instances", probed->instances,
			 "dtype", dtype_names[probed->dtype], "contradicted",
			 tune_contradicts_probe(tune, &ratio));
}

json_t *tune_to_json(const Tune *tune)
{
	const TuneSearch *search = &tune->search;
	bool known = search->winner && search->verdict != VERDICT_UNCONFIRMED;
	json_t *trials = json_array();

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		json_array_append_new(trials, trial_to_json(tune, trial));
	return json_pack("{so so so ss so so so sb so so}", "profile", text_if_any(tune->profile),
			 "command", json_text(tune->options.command_line), "best",
			 search->winner ? space_describe(&tune->space, &search->winner->setting)
					: json_null(),
			 "verdict", verdict_names[search->verdict], "speedup",
			 number_if(known, search->speedup), "speedup_low",
			 number_if(known, search->speedup_low), "speedup_high",
			 number_if(known, search->speedup_high), "precisions_tie",
			 search_precisions_tie(search), "probe", probe_to_json(tune), "trials",
			 trials);
}

/* A spreadsheet would run a cell that starts like a formula. */
static void write_text(FILE *stream, const char *text)
{
	_cleanup_(freep) char *escaped = text_escape(text);
	const char *c = escaped ?: "";
	char first = c[strspn(c, " ")];

	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stream);
	for (; *c; c++) {
		if (*c == '"')
			fputc('"', stream);
		fputc(*c, stream);
	}
	fputc('"', stream);
}

static void write_cell(FILE *stream, const json_t *value)
{
	if (json_is_number(value))
		fprintf(stream, "%.9g", json_number_value(value));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "true" : "false", stream);
	else if (json_is_string(value))
		write_text(stream, json_string_value(value));
}

int tune_write_csv(const Tune *tune, FILE *stream)
{
	static const char *const columns[] = {
		"trial",      "phase",           "status",       "plain",   "cores",
		"threads",    "instances",       "smt",          "nodes",   "cpus",
		"mem_policy", "dtype",           "allocator",    "openmp",  "value",
		"seconds",    "startup_seconds", "work_seconds", "failure", "log",
	};
	const Axis *variables = tune->space.axes + AXIS_VARIABLES;

	ARRAY_FOREACH(column, columns, ELEMENTSOF(columns))
		fprintf(stream, "%s,", *column);
	ARRAY_FOREACH(axis, variables, tune->space.variable_count)
		fprintf(stream, "env.%s,", axis->variable);
	fputs("command", stream);
	for (size_t i = 0; i < tune->options.limit_count; i++)
		fprintf(stream, ",limit%zu", i + 1);
	fputc('\n', stream);
	ARRAY_FOREACH(trial, tune->trials, tune->trial_count) {
		_cleanup_(json_decrefp) json_t *row = trial_to_json(tune, trial);

		ARRAY_FOREACH(column, columns, ELEMENTSOF(columns)) {
			write_cell(stream, json_get(row, *column));
			fputc(',', stream);
		}
		ARRAY_FOREACH(axis, variables, tune->space.variable_count) {
			write_cell(stream, json_get(json_get(row, "env"), axis->variable));
			fputc(',', stream);
		}
		write_text(stream, tune->options.command_line);
		for (size_t i = 0; i < tune->options.limit_count; i++) {
			fputc(',', stream);
			write_cell(stream, json_array_get(json_get(row, "limits"), i));
		}
		fputc('\n', stream);
	}
	return 0;
}
