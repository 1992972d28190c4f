/* One run of numapin tune: what it was asked, and what it has found. */
#pragma once

#include "client/commands/tune/journal.h"

typedef struct Tune {
	TuneOptions options;
	TuneLease lease;
	Space space;
	TuneSearch search;
	Journal journal;
	RunConfig probed; /* what the probe would choose; its `cores` is 0 without records */

	TuneTrial *trials;
	size_t trial_count;
	uint64_t started;
	sigset_t awaited, old_mask;
	int signal;    /* that interrupted it, or 0 */
	Error failure; /* why it could not go on */

	char profile[PROFILE_NAME_MAX]; /* empty until the winner is stored */
} Tune;

/* Runs the search. Returns -EINTR after a signal, and -ENODATA when no setting works. */
int tune_measure(Tune *tune, Error *error);

/* A speed as the user thinks of it: seconds, or their own metric. */
static inline double tune_value(const Tune *tune, double speed)
{
	return tune->options.maximize ? speed : 1 / speed;
}

/* Whether the probe chose another size or precision, and the trials showed that to be slower. */
bool tune_contradicts_probe(const Tune *tune, double *ret_ratio);

char *tune_format_setting(const Tune *tune, const TuneSetting *setting,
			  char buffer[static PROFILE_TEXT_MAX]);
#define SETTING_TEXT(tune, setting)                                                                \
	tune_format_setting((tune), (setting), (char[PROFILE_TEXT_MAX]){ 0 })

void tune_print(const Tune *tune);
json_t *tune_to_json(const Tune *tune);
void tune_write_csv(const Tune *tune, FILE *stream);
void tune_write_plot(const Tune *tune, FILE *stream);
