/* The verdict in words. The terminal and the plot both show these. */
#include "client/commands/tune/runs.h"
#include "client/commands/tune/tune.h"
#include "client/output/output.h"

#define SAY(...) text_append(buffer, VERDICT_TEXT_MAX, __VA_ARGS__)

/* Escaped, since a value of --try may hold a newline. */
static void say_setting(const Tune *tune, const Candidate *candidate, char *buffer)
{
	_cleanup_(freep) char *text = text_escape(SETTING_TEXT(tune, &candidate->setting));

	SAY("%.*s", PROFILE_TEXT_MAX, text ?: "");
}

static unsigned count_fresh_runs(const Tune *tune)
{
	unsigned count = 0;

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		count += trial->confirming;
	return count;
}

static void say_unconfirmed(const Tune *tune, char *buffer)
{
	unsigned fresh = count_fresh_runs(tune);

	if (tune->search.candidates->failures > 0)
		SAY("The plain command fails, so there is no speed-up to measure.\n");
	else if (fresh == 0)
		SAY("The limits left no room for fresh runs, so the speed-up is not known.\n");
	else
		SAY("The limits ended the tune after %u fresh run%s, too few to give the winner's "
		    "speed-up.\n",
		    fresh, plural(fresh));
}

static void say_speedup(const Tune *tune, char *buffer)
{
	const TuneSearch *search = &tune->search;

	if (!candidate_works(search->candidates))
		SAY("The plain command breaks a limit, and this is %.2fx as fast", search->speedup);
	else if (search->verdict == VERDICT_FASTER)
		SAY("It is %.2fx as fast as the plain command", search->speedup);
	else
		SAY("Nothing beats the plain command: no difference was shown, at %.2fx",
		    search->speedup);
	SAY(" (95%% interval %.2fx to %.2fx, from %u", search->speedup_low, search->speedup_high,
	    search->winner_runs);
	if (search->winner_runs == search->plain_runs)
		SAY(" fresh runs of each).\n");
	else
		SAY(" and %u fresh runs).\n", search->plain_runs);
}

static void say_winner(const Tune *tune, char *buffer)
{
	const TuneSearch *search = &tune->search;
	_cleanup_(ranking_clear) Ranking ranking = tune_rank(tune);
	Statistics before = runs_statistics(search, search->winner, false, 0);
	Statistics fresh = runs_statistics(search, search->winner, true, 0);
	double lead = ranking.count ? ranking.rows[0]->speed.mean - search->winner->speed.mean : 0;

	SAY("Best: ");
	say_setting(tune, search->winner, buffer);
	SAY(".\n");
	if (search->verdict == VERDICT_UNCONFIRMED)
		say_unconfirmed(tune, buffer);
	else if (search->verdict != VERDICT_PLAIN_WINS)
		say_speedup(tune, buffer);
	else if (search->count > 1 && candidate_runs(search->candidates + 1) > 0)
		SAY("Nothing beats the plain command%s.\n",
		    tune->options.limit_count ? " within --limit" : "");
	else
		SAY("The limits left room for the plain command alone.\n");
	if (lead >= 0.005)
		SAY("The first row is %.0f%% ahead, which its runs do not show to be more than a "
		    "tie.\n",
		    MAX(100 * expm1(lead), 1));
	if (lead > SEARCH_TOLERANCE && MIN(before.count, fresh.count) > 0 &&
	    before.mean - fresh.mean > SEARCH_TOLERANCE)
		SAY("The winner was %.0f%% slower in its fresh runs than in the search, which "
		    "lowers its row.\n",
		    -100 * expm1(fresh.mean - before.mean));
}

static void say_disturbed(const Tune *tune, char *buffer)
{
	const TuneSearch *search = &tune->search;
	double most = 0, swing = 1;

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count) {
		const SearchRun *run = tune_run_of(tune, trial);

		most = MAX(most, trial->lost_cpus);
		if (run->disturbed && !run->outcome.crowded)
			swing = MAX(swing, exp(run->candidate->speed.highest) / trial->speed);
	}
	SAY("No winner: %u of %u trials were disturbed.\n", search_disturbed(search),
	    search->trials);
	if (most > 0)
		SAY("Other programs took up to %.1f CPUs from a trial.\n", most);
	if (swing > 1)
		SAY("Runs of one setting differed by up to %.1fx.\n", swing);
}

static void say_refuted(const Tune *tune, char *buffer)
{
	const TuneSearch *search = &tune->search;
	Statistics before = runs_statistics(search, search->refuted, false, 0);
	Statistics fresh = runs_statistics(search, search->refuted, true, 0);

	SAY("No winner: fresh runs refute ");
	say_setting(tune, search->refuted, buffer);
	SAY(".\nIt gave %.4g in the search, and %.4g in %u fresh runs.\n",
	    tune_value(tune, exp(before.mean)), tune_value(tune, exp(fresh.mean)), fresh.count);
}

static void say_over_limit(const Tune *tune, char *buffer)
{
	const Candidate *closest = search_closest(&tune->search);

	SAY("No winner: every setting that ran to its end breaks a limit.\nThe closest is ");
	say_setting(tune, closest, buffer);
	for (size_t i = 0; i < tune->options.limit_count; i++) {
		const Limit *limit = &tune->options.limits[i];
		double value = tune_limit_value(tune, closest, i);

		if (limit_excess(limit, value) > 0)
			SAY(", with %g against %g", value, limit->bound);
	}
	SAY(".\n");
}

char *tune_format_verdict(const Tune *tune, char buffer[static VERDICT_TEXT_MAX])
{
	unsigned disturbed = search_disturbed(&tune->search);

	buffer[0] = '\0';
	if (tune->search.winner)
		say_winner(tune, buffer);
	else if (tune->search.verdict == VERDICT_DISTURBED)
		say_disturbed(tune, buffer);
	else if (tune->search.verdict == VERDICT_REFUTED)
		say_refuted(tune, buffer);
	else if (tune->search.verdict == VERDICT_OVER_LIMIT)
		say_over_limit(tune, buffer);
	if (buffer[0] && disturbed > 0 && tune->search.verdict != VERDICT_DISTURBED)
		SAY("%u of %u trials %s disturbed, and left out.\n", disturbed, tune->search.trials,
		    disturbed == 1 ? "was" : "were");
	return buffer;
}

int tune_explain_no_winner(const Tune *tune, Error *error)
{
	if (tune->trial_count == 0)
		return error_set(error, -ENODATA, "no trial ended within the --time-limit of %s",
				 DURATION_TEXT(tune->options.time_limit));
	switch (tune->search.verdict) {
	case VERDICT_DISTURBED:
		error_format(error, "the tune stayed disturbed, so no profile is stored");
		error_hint(error, "try again when the host is quiet, name quiet CPUs with "
				  "--on-cpus, or give the command longer work");
		break;
	case VERDICT_REFUTED:
		error_format(error, "fresh runs refute the winner, so no profile is stored");
		error_hint(error, "the host was disturbed, or the command's speed changes from run "
				  "to run: try again when both are steady");
		break;
	case VERDICT_OVER_LIMIT:
		error_format(error, "no setting keeps to --limit, so no profile is stored");
		error_hint(error, "loosen the limit, or lighten the load");
		break;
	default:
		error_format(error, "no setting works, so no profile is stored");
		error_hint(error, "read the output of the failed trials above");
	}
	return -ENODATA;
}

/* Whether no setting of several instances works, though the command may work alone. */
static bool instances_clash(const Tune *tune)
{
	bool failed_together = false, failed_alone = false, worked_alone = false;

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count) {
		const SearchRun *run = tune_run_of(tune, trial);
		/* A trial without CPUs was never started. */
		bool failed = trial->speed == 0 && trial->cpus[0] && !run->disturbed;

		if (space_config(&tune->space, &trial->setting).instances < 2) {
			failed_alone |= failed;
			worked_alone |= trial->speed > 0;
		} else if (candidate_is_measured(run->candidate)) {
			return false;
		} else {
			failed_together |= failed;
		}
	}
	return failed_together && (worked_alone || !failed_alone);
}

void tune_note_clashing_instances(const Tune *tune)
{
	bool numbered = strstr(tune->options.command_line, "{instance}");
	bool clash = instances_clash(tune);

	if (numbered && !tune->options.expand && (clash || !search_closest(&tune->search)))
		note("{instance} is replaced only with --expand");
	else if (clash && !numbered)
		note("several instances failed together; if they share a port or a file, give "
		     "each its own with --expand and {instance}, as in --port 300{instance}");
}
