/* The result of a tune, for people. */
#include "client/commands/tune/tune.h"
#include "client/output/output.h"
#include "lib/text.h"

static void print_verdict(const Tune *tune)
{
	char *text = VERDICT_TEXT(tune), *rest = text;

	for (const char *line; (line = strsep(&rest, "\n")) && rest;) {
		if (line == text)
			printf("\n%s", style(STYLE_BOLD));
		text_print(stdout, line);
		printf("%s\n", line == text ? style(STYLE_RESET) : "");
	}
}

bool tune_contradicts_probe(const Tune *tune, double *ret_ratio)
{
	const Candidate *winner = tune->search.winner, *suggested = NULL;
	_cleanup_(ranking_clear) Ranking ranking = tune_rank(tune);

	ARRAY_FOREACH(row, ranking.rows, ranking.count) {
		RunConfig config = space_config(&tune->space, &(*row)->setting);

		if (!config.plain && config.cores == tune->probed.cores &&
		    config.dtype == tune->probed.dtype && (!suggested || *row == winner))
			suggested = *row;
	}
	*ret_ratio = winner && candidate_works(suggested)
			     ? exp(winner->speed.mean - suggested->speed.mean)
			     : 0;
	return winner && suggested && suggested != winner &&
	       (suggested->failures > 0 || suggested->excess > 0 ||
		*ret_ratio > 1 + SEARCH_TOLERANCE);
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
	else if (wrong && tune->options.limit_count > 0)
		puts("where this command fails or breaks a limit.");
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
	tune_print_ranking(tune);
	print_verdict(tune);
	if (!tune->search.winner)
		return;
	print_probe(tune);
	print_precision_hint(tune);
	if (tune->profile[0])
		print_line_to_run(tune);
}
