/* One run of numapin tune: what it was asked, and what it has found. */
#pragma once

#include "client/commands/tune/journal.h"
#include "lib/text.h"

typedef struct Tune {
	TuneOptions options;
	TuneLease lease;
	Space space;
	TuneSearch search;
	Journal journal;
	RunConfig probed; /* what the probe would choose; its `cores` is 0 without records */

	TuneTrial *trials;
	size_t trial_count;
	unsigned own_load_streak;
	uint64_t started;
	sigset_t awaited, old_mask;
	int signal;    /* the signal that interrupted the tune, or 0 */
	Error failure; /* why it could not go on */

	char profile[PROFILE_NAME_MAX]; /* empty until the winner is stored */
} Tune;

/* Runs the search. Returns -EINTR after a signal, and -ENODATA when there is no winner. */
int tune_measure(Tune *tune, Error *error);

/* A speed as the user thinks of it: seconds, or their own metric. */
static inline double tune_value(const Tune *tune, double speed)
{
	return tune->options.maximize ? speed : 1 / speed;
}

static inline const SearchRun *tune_run_of(const Tune *tune, const TuneTrial *trial)
{
	return &tune->search.runs[trial - tune->trials];
}

/* What the table and the plot show: each setting that has run, the best first. */
typedef struct Ranking {
	const Candidate **rows;
	size_t count;
	double fastest; /* the logarithm of the highest speed among them */
} Ranking;

Ranking tune_rank(const Tune *tune);
void ranking_clear(Ranking *ranking);

/* The setting's mean time or metric, or the word for why it has none. */
char *tune_format_result(const Tune *tune, const Candidate *candidate,
			 char buffer[static QUANTITY_TEXT_MAX]);
#define RESULT_TEXT(tune, candidate)                                                               \
	tune_format_result((tune), (candidate), (char[QUANTITY_TEXT_MAX]){ 0 })

/* The worst value for one limit, among the setting's runs that count. */
double tune_limit_value(const Tune *tune, const Candidate *candidate, size_t index);

/* The verdict in sentences, one a line; empty where the tune was interrupted or nothing works. */
#define VERDICT_TEXT_MAX 2048
char *tune_format_verdict(const Tune *tune, char buffer[static VERDICT_TEXT_MAX]);
#define VERDICT_TEXT(tune) tune_format_verdict((tune), (char[VERDICT_TEXT_MAX]){ 0 })

/* Why nothing is stored. Returns -ENODATA. */
int tune_explain_no_winner(const Tune *tune, Error *error);

/* Notes the likely cause, where the command never worked as several instances. */
void tune_note_clashing_instances(const Tune *tune);

/* Whether the probe chose another size or precision, and the trials showed that to be slower. */
bool tune_contradicts_probe(const Tune *tune, double *ret_ratio);

char *tune_format_setting(const Tune *tune, const TuneSetting *setting,
			  char buffer[static PROFILE_TEXT_MAX]);
#define SETTING_TEXT(tune, setting)                                                                \
	tune_format_setting((tune), (setting), (char[PROFILE_TEXT_MAX]){ 0 })

void tune_print_ranking(const Tune *tune);
void tune_print(const Tune *tune);
json_t *tune_to_json(const Tune *tune);
/* These leave the errors of `stream` to the caller. */
int tune_write_csv(const Tune *tune, FILE *stream);
int tune_write_plot(const Tune *tune, FILE *stream);
