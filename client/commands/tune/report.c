/* The result of a tune, for people. */
#include "client/commands/tune/tune.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/text.h"

#define BAR_WIDTH 16

static double speed_of(const Candidate *candidate)
{
	return exp(candidate->speed.mean);
}

static int by_speed(const void *left, const void *right)
{
	const Candidate *a = *(const Candidate **)left, *b = *(const Candidate **)right;

	if (!candidate_works(a) || !candidate_works(b))
		return candidate_works(b) - candidate_works(a);
	return (a->speed.mean < b->speed.mean) - (a->speed.mean > b->speed.mean);
}

char *tune_format_setting(const Tune *tune, const TuneSetting *setting,
			  char buffer[static PROFILE_TEXT_MAX])
{
	_cleanup_(json_decrefp) json_t *profile = space_describe(&tune->space, setting);

	return profile_format(profile, buffer);
}

static void add_phases(const Tune *tune, const Candidate *candidate, Table *table)
{
	Statistics startup = {}, work = {};

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		if (trial->speed > 0 &&
		    memcmp(&trial->setting, &candidate->setting, sizeof(TuneSetting)) == 0) {
			statistics_add(&startup, trial->startup);
			statistics_add(&work, trial->seconds - trial->startup);
		}
	table_add(table, startup.count ? "%.3f s" : "-", startup.mean);
	table_add(table, work.count ? "%.3f s" : "-", work.mean);
}

static void add_row(const Tune *tune, const Candidate *candidate, double fastest, Table *table)
{
	const Statistics *speed = &candidate->speed;
	bool works = candidate_works(candidate);
	double value = tune_value(tune, speed_of(candidate));

	table_add(
		table, "%s %s%s", candidate == tune->search.winner ? "*" : " ",
		candidate->setting.size ? "" : "plain: ", SETTING_TEXT(tune, &candidate->setting));
	table_add(table, "%u", speed->count + candidate->failures);
	if (tune->options.ready)
		add_phases(tune, candidate, table);
	if (!works)
		table_add(table, "failed");
	else if (!tune->options.metric)
		table_add(table, "%.3f s", value);
	else
		table_add(table, value < 1000 || value > 1e12 ? "%#.4g" : "%.0f", value);
	table_add(table, works && speed->count > 1 ? "%.0f%%" : "-",
		  100 * (exp(speed->highest - speed->lowest) - 1));
	table_add(table, "%s", BAR_TEXT(works ? speed_of(candidate) / fastest : 0, BAR_WIDTH));
}

static void print_ranking(const Tune *tune)
{
	const TuneOptions *options = &tune->options;
	_cleanup_(freep) const Candidate **ranked = calloc(tune->search.count, sizeof(*ranked));
	const char *title = options->load ? "LOAD" : options->together ? "TIME/RUN" : "TIME";
	char header[128];
	_cleanup_(table_clear) Table table = { header };
	size_t count = 0;

	ARRAY_FOREACH(candidate, tune->search.candidates, tune->search.count)
		if (ranked && candidate->speed.count + candidate->failures > 0)
			ranked[count++] = candidate;
	if (count == 0)
		return;
	qsort(ranked, count, sizeof(*ranked), by_speed);
	snprintf(header, sizeof(header), "  SETTING\t>RUNS\t%s>%s\t>RANGE\tSPEED",
		 options->ready ? ">START-UP\t>WORK\t" : "", options->metric ? "METRIC" : title);
	ARRAY_FOREACH(candidate, ranked, count)
		add_row(tune, *candidate, speed_of(ranked[0]), &table);
	table_print(&table);
}

static void print_verdict(const Tune *tune)
{
	const TuneSearch *search = &tune->search;

	printf("\n%sBest: ", style(STYLE_BOLD));
	text_print(stdout, SETTING_TEXT(tune, &search->winner->setting));
	printf(".%s\n", style(STYLE_RESET));
	if (search->verdict == VERDICT_FASTER)
		printf("It is %.2fx as fast as the plain command", search->speedup);
	else if (search->verdict == VERDICT_NO_DIFFERENCE)
		printf("Nothing beats the plain command: no difference was shown, at %.2fx",
		       search->speedup);
	else if (search->verdict == VERDICT_PLAIN_WINS)
		puts(search->trials > 1 ? "Nothing beats the plain command."
					: "The limits left room for the plain command alone.");
	else if (candidate_works(search->candidates))
		puts("The limits left no room for fresh runs, so the speed-up is not known.");
	else
		puts("The plain command fails, so there is no speed-up to measure.");
	if (search->verdict == VERDICT_FASTER || search->verdict == VERDICT_NO_DIFFERENCE)
		printf(" (95%% interval %.2fx to %.2fx, from %u fresh runs of each).\n",
		       search->speedup_low, search->speedup_high, search->pairs);
}

bool tune_contradicts_probe(const Tune *tune, double *ret_ratio)
{
	const Candidate *winner = tune->search.winner, *suggested = NULL;

	ARRAY_FOREACH(candidate, tune->search.candidates, tune->search.count) {
		RunConfig config = space_config(&tune->space, &candidate->setting);

		if (!config.plain && config.cores == tune->probed.cores &&
		    config.dtype == tune->probed.dtype &&
		    (!suggested || candidate == winner ||
		     (suggested != winner && by_speed(&candidate, &suggested) < 0)))
			suggested = candidate;
	}
	*ret_ratio =
		winner && candidate_works(suggested) ? speed_of(winner) / speed_of(suggested) : 0;
	return winner && suggested && suggested != winner &&
	       (suggested->failures > 0 || *ret_ratio > 1 + SEARCH_TOLERANCE);
}

static void print_probe(const Tune *tune)
{
	const RunConfig *probed = &tune->probed;
	RunConfig best = space_config(&tune->space, &tune->search.winner->setting);
	double ratio;
	bool wrong = tune_contradicts_probe(tune, &ratio);

	if (!probed->cores ||
	    (!wrong && best.cores == probed->cores && best.dtype == probed->dtype))
		return;
	printf("The probe disagreed: it chose %u core%s in %s, ", probed->cores,
	       plural(probed->cores), dtype_names[probed->dtype]);
	if (wrong && ratio > 0)
		printf("where this command is %.2fx slower.\n", ratio);
	else
		puts(wrong ? "where this command fails." : "which does this command no good.");
}

static void print_precision_hint(const Tune *tune)
{
	const Axis *axis = &tune->space.axes[AXIS_DTYPE];

	if (axis->count < 2 || !search_precisions_tie(&tune->search))
		return;
	for (unsigned i = 0; i < axis->count; i++)
		printf("%s%s", i == 0 ? "" : i + 1 < axis->count ? ", " : " and ", axis->values[i]);
	printf(" tie, so the command may be ignoring NUMAPIN_DTYPE. If it takes the "
	       "precision\nas an argument, pass it: numapin tune --dtype %s --expand -- COMMAND "
	       "--dtype {dtype}\n",
	       DTYPE_TEXT(tune->space.request.dtype));
}

/* A word with control characters, such as a script's newlines, is quoted as $'...'. */
static void print_word(const char *word)
{
	if (text_is_printable(word)) {
		text_print_shell(stdout, word);
		return;
	}
	fputs("$'", stdout);
	for (; *word; word++)
		if (*word < ' ' || *word > '~')
			printf("\\x%02x", (unsigned char)*word);
		else
			printf("%s%c", strchr("\\'", *word) ? "\\" : "", *word);
	putchar('\'');
}

static void print_line_to_run(const Tune *tune)
{
	const Request *request = &tune->space.request;

	fputs("\nStored as profile ", stdout);
	text_print(stdout, tune->profile);
	fputs(". To use it:\n  numapin run", stdout);
	if (request->profile[0]) {
		fputs(" --profile ", stdout);
		text_print_shell(stdout, request->profile);
	} else if (request->dtype > DTYPE_FP32) {
		printf(" --dtype %s", DTYPE_TEXT(request->dtype));
	}
	if (request->layout)
		printf(" --instances %s", layout_names[request->layout]);
	else if (request->goal == GOAL_THROUGHPUT)
		fputs(" --goal throughput", stdout);
	if (!id_set_is_empty(&request->on_nodes))
		printf(" --on-nodes %s", ID_SET_TEXT(&request->on_nodes));
	if (request->near[0]) {
		fputs(" --near ", stdout);
		text_print_shell(stdout, request->near);
	}
	if (request->distribute)
		printf(" --distribute %s", distribution_names[request->distribute]);
	if (!id_set_is_empty(&request->mem_nodes))
		printf(" --mem-nodes %s", ID_SET_TEXT(&request->mem_nodes));
	if (request->memory)
		printf(" --memory %juM", (uintmax_t)howmany(request->memory, 1U << 20));
	printf("%s --", tune->options.expand ? " --expand" : "");
	for (char **word = tune->options.arguments->words; *word; word++) {
		putchar(' ');
		print_word(*word);
	}
	putchar('\n');
}

void tune_print(const Tune *tune)
{
	print_ranking(tune);
	if (!tune->search.winner)
		return;
	print_verdict(tune);
	print_probe(tune);
	print_precision_hint(tune);
	if (tune->profile[0])
		print_line_to_run(tune);
}
