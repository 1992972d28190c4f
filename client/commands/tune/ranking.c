/* The settings in order, and their table. */
#include "client/commands/tune/tune.h"
#include "client/output/output.h"
#include "client/output/table.h"

#define BAR_WIDTH 16

/* Working settings come first, then those that break a limit, then the unmeasured or failed. */
static int by_speed(const void *left, const void *right)
{
	const Candidate *a = *(const Candidate **)left, *b = *(const Candidate **)right;
	int order = candidate_works(b) + candidate_is_measured(b) - candidate_works(a) -
		    candidate_is_measured(a);

	if (order == 0 && candidate_is_measured(a))
		order = (a->speed.mean < b->speed.mean) - (a->speed.mean > b->speed.mean);
	return order ?: (a > b) - (a < b);
}

Ranking tune_rank(const Tune *tune)
{
	Ranking ranking = { calloc(tune->search.count, sizeof(*ranking.rows)), 0, -INFINITY };

	if (!ranking.rows)
		return ranking;
	ARRAY_FOREACH(candidate, tune->search.candidates, tune->search.count) {
		if (candidate_runs(candidate) > 0)
			ranking.rows[ranking.count++] = candidate;
		if (candidate_is_measured(candidate))
			ranking.fastest = MAX(ranking.fastest, candidate->speed.mean);
	}
	qsort(ranking.rows, ranking.count, sizeof(*ranking.rows), by_speed);
	return ranking;
}

void ranking_clear(Ranking *ranking)
{
	free(ranking->rows);
}

char *tune_format_setting(const Tune *tune, const TuneSetting *setting,
			  char buffer[static PROFILE_TEXT_MAX])
{
	_cleanup_(json_decrefp) json_t *profile = space_describe(&tune->space, setting);

	return profile_format(profile, buffer);
}

static bool counts_for(const Tune *tune, const TuneTrial *trial, const Candidate *candidate)
{
	const SearchRun *run = tune_run_of(tune, trial);

	return run->candidate == candidate && !run->disturbed && trial->speed > 0;
}

double tune_limit_value(const Tune *tune, const Candidate *candidate, size_t index)
{
	const Limit *limit = &tune->options.limits[index];
	double worst = limit->at_least ? INFINITY : -INFINITY;

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		if (counts_for(tune, trial, candidate))
			worst = limit_worse(limit, worst, trial->limits[index]);
	return worst;
}

char *tune_format_result(const Tune *tune, const Candidate *candidate,
			 char buffer[static QUANTITY_TEXT_MAX])
{
	double value = tune_value(tune, exp(candidate->speed.mean));

	if (!candidate_is_measured(candidate))
		snprintf(buffer, QUANTITY_TEXT_MAX, candidate->failures ? "failed" : "disturbed");
	else if (!tune->options.metric)
		snprintf(buffer, QUANTITY_TEXT_MAX, "%.3f s", value);
	else
		snprintf(buffer, QUANTITY_TEXT_MAX, value < 1000 || value > 1e12 ? "%#.4g" : "%.0f",
			 value);
	return buffer;
}

static void add_phases(const Tune *tune, const Candidate *candidate, Table *table)
{
	Statistics startup = {}, work = {};

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		if (counts_for(tune, trial, candidate)) {
			statistics_add(&startup, trial->startup);
			statistics_add(&work, trial->seconds - trial->startup);
		}
	table_add(table, startup.count ? "%.3f s" : "-", startup.mean);
	table_add(table, work.count ? "%.3f s" : "-", work.mean);
}

static void add_row(const Tune *tune, const Candidate *candidate, double fastest, Table *table)
{
	const Statistics *speed = &candidate->speed;
	bool measured = candidate_is_measured(candidate);

	table_add(
		table, "%s %s%s", candidate == tune->search.winner ? "*" : " ",
		candidate->setting.size ? "" : "plain: ", SETTING_TEXT(tune, &candidate->setting));
	table_add(table, "%u", candidate_runs(candidate));
	if (search_disturbed(&tune->search) > 0)
		table_add(table, "%u", candidate->disturbed);
	if (tune->options.ready)
		add_phases(tune, candidate, table);
	table_add(table, "%s", RESULT_TEXT(tune, candidate));
	table_add(table, measured && speed->count > 1 ? "%.0f%%" : "-",
		  100 * (exp(speed->highest - speed->lowest) - 1));
	for (size_t i = 0; i < tune->options.limit_count; i++) {
		double value = tune_limit_value(tune, candidate, i);

		table_add(table, measured ? "%s%g" : "-",
			  limit_excess(&tune->options.limits[i], value) > 0 ? "broken: " : "",
			  value);
	}
	table_add(table, "%s", BAR_TEXT(measured ? exp(speed->mean - fastest) : 0, BAR_WIDTH));
}

void tune_print_ranking(const Tune *tune)
{
	const TuneOptions *options = &tune->options;
	_cleanup_(ranking_clear) Ranking ranking = tune_rank(tune);
	const char *title = options->load ? "LOAD" : options->together ? "TIME/RUN" : "TIME";
	char header[128 + 32 * LIMITS_MAX];
	_cleanup_(table_clear) Table table = { header };

	if (ranking.count == 0)
		return;
	snprintf(header, sizeof(header), "  SETTING\t>RUNS\t%s%s>%s\t>RANGE\t",
		 search_disturbed(&tune->search) > 0 ? ">DISTURBED\t" : "",
		 options->ready ? ">START-UP\t>WORK\t" : "", options->metric ? "METRIC" : title);
	ARRAY_FOREACH(limit, options->limits, options->limit_count)
		text_append(header, sizeof(header), ">LIMIT%s%g\t",
			    limit->at_least ? ">=" : "<=", limit->bound);
	text_append(header, sizeof(header), "SPEED");
	ARRAY_FOREACH(candidate, ranking.rows, ranking.count)
		add_row(tune, *candidate, ranking.fastest, &table);
	table_print(&table);
}
