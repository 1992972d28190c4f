/*
 * The runs that selected the winner are biased in its favour. So the verdict comes from fresh runs:
 * new ones, in pairs that alternate between the winner and the plain command or a rival.
 */
#include "client/commands/tune/search.h"

#define PAIRS_MAX 8
/*
 * A winner is challenged if its fresh runs are this factor slower than both its earlier runs and
 * another setting.
 */
#define CHALLENGE_RATIO 1.1
/* If no trials are left to alternate winner and rival, a lag of this factor refutes the winner. */
#define REFUTE_RATIO 1.25

/* Whether more fresh runs of the two could not change the outcome. */
typedef bool IsSettled(const TuneSearch *search, const Statistics *winner, const Statistics *other);

static bool speedup_is_settled(const TuneSearch *search, const Statistics *winner,
			       const Statistics *plain)
{
	double gain = fabs(winner->mean - plain->mean), margin = statistics_margin(winner, plain);
	double least = log(1 + SEARCH_TOLERANCE);

	/* After a disturbance, never stop early: all pairs are needed to see that it is over. */
	return MIN(winner->count, plain->count) >= PAIRS_MIN && !runs_were_disturbed(search) &&
	       (gain - margin > least || gain + margin < least);
}

/*
 * The rival's whole confidence interval must lie beyond a tie: among many rivals, one will look
 * faster by chance.
 */
static bool is_beaten(const Statistics *winner, const Statistics *rival)
{
	return rival->mean - winner->mean >=
	       MAX(log(CHALLENGE_RATIO),
		   log(1 + SEARCH_TOLERANCE) + statistics_margin(winner, rival));
}

static bool challenge_is_settled(const TuneSearch *search, const Statistics *winner,
				 const Statistics *rival)
{
	return rival->mean - winner->mean < log(CHALLENGE_RATIO) ||
	       (rival->count >= PAIRS_MIN && is_beaten(winner, rival));
}

static void run_in_turns(TuneSearch *search, Candidate *winner, Candidate *other,
			 IsSettled *is_settled)
{
	unsigned from = search->trials;

	for (unsigned pair = 0; pair < PAIRS_MAX && runs_left(search) >= (pair ? 2 : 4) &&
				candidate_works(winner) && candidate_is_measured(other);
	     pair++) {
		Statistics ours, theirs;

		search->planned = search->trials + 2 * (PAIRS_MIN - MIN(pair, PAIRS_MIN - 1));
		runs_measure(search, pair % 2 ? other : winner, true);
		if (runs_left(search) > 0)
			runs_measure(search, pair % 2 ? winner : other, true);
		ours = runs_statistics(search, winner, true, from);
		theirs = runs_statistics(search, other, true, from);
		if (MIN(ours.count, theirs.count) >= 2 && is_settled(search, &ours, &theirs))
			return;
	}
}

/*
 * The fallback where winner and rival could not alternate. The rival's lead is first reduced by the
 * noise, and by any slowdown of the plain command since the exploration.
 */
static bool is_far_behind(const TuneSearch *search, const Statistics *fresh, const Candidate *rival)
{
	Statistics before = runs_statistics(search, search->candidates, false, 0);
	Statistics after = runs_statistics(search, search->candidates, true, 0);
	double slowdown = before.count && after.count ? MAX(before.mean - after.mean, 0) : 0;

	return runs_differ(search, fresh->mean + slowdown + 2 * runs_noise(search),
			   rival->speed.mean, REFUTE_RATIO);
}

/* The winner may lag only because the host has slowed down, so the rival is rerun too. */
static bool loses_to(TuneSearch *search, Candidate *winner, Candidate *rival)
{
	Statistics fresh = runs_statistics(search, winner, true, 0), ours, theirs;
	unsigned from = search->trials;

	if (!runs_differ(search, fresh.mean, rival->speed.mean, CHALLENGE_RATIO))
		return false;
	if (runs_left(search) > 0)
		runs_measure(search, rival, true);
	theirs = runs_statistics(search, rival, true, from);
	if (theirs.count > 0 && !runs_differ(search, fresh.mean, theirs.mean, CHALLENGE_RATIO))
		return false;
	from = search->trials;
	run_in_turns(search, winner, rival, challenge_is_settled);
	if (!candidate_works(rival) || !candidate_works(winner))
		return false;
	ours = runs_statistics(search, winner, true, from);
	theirs = runs_statistics(search, rival, true, from);
	if (MIN(ours.count, theirs.count) < 2)
		return is_far_behind(search, &fresh, rival);
	return is_beaten(&ours, &theirs);
}

static bool is_refuted(TuneSearch *search, Candidate *winner)
{
	const Candidate *plain = search->candidates;
	Statistics fresh = runs_statistics(search, winner, true, 0);
	Statistics before = runs_statistics(search, winner, false, 0);
	Statistics plain_fresh = runs_statistics(search, plain, true, 0);
	Statistics plain_before = runs_statistics(search, plain, false, 0);

	if (fresh.count < 2 || before.count == 0 ||
	    !runs_differ(search, fresh.mean + 2 * runs_noise(search), before.mean, CHALLENGE_RATIO))
		return false;
	if (candidate_works(plain) && plain_fresh.count >= 2 && plain_before.count > 0 &&
	    runs_differ(search, plain_before.mean, before.mean, 1 + SEARCH_TOLERANCE) &&
	    is_beaten(&fresh, &plain_fresh))
		return true;
	ARRAY_FOREACH(rival, search->candidates, search->count)
		if (rival != winner && candidate_may_lead(rival) && loses_to(search, winner, rival))
			return true;
	return false;
}

/* Repeats the doubted settings, but leaves `spared` trials. Returns whether it ran any. */
static bool repeat_doubted(TuneSearch *search, unsigned spared)
{
	unsigned before = search->trials;

	for (Candidate *doubted;
	     runs_left(search) > spared && (doubted = runs_find_doubted(search));)
		runs_measure(search, doubted, false);
	return search->trials > before;
}

/* NULL where no setting works. */
static Candidate *find_winner(TuneSearch *search)
{
	Candidate *winner = NULL;

	do
		explore(search);
	while (repeat_doubted(search, 2 * PAIRS_MIN));
	while (winner != explore_leader(search)) {
		winner = explore_leader(search);
		if (!winner)
			break;
		run_in_turns(search, winner, search->candidates, speedup_is_settled);
		/* Much faster fresh runs reveal that earlier runs were disturbed. */
		if (repeat_doubted(search, 0)) {
			explore(search);
			if (winner != explore_leader(search))
				continue;
		}
		if (candidate_works(winner) && is_refuted(search, winner))
			search->refuted = winner;
		if (candidate_works(winner))
			break;
	}
	return winner;
}

static TuneVerdict compare_with_plain(TuneSearch *search, const Candidate *winner)
{
	const Candidate *plain = search->candidates;
	Statistics tuned = runs_statistics(search, winner, true, 0);
	Statistics untuned = runs_statistics(search, plain, true, 0);
	double gain = tuned.mean - untuned.mean, margin;

	search->winner_runs = tuned.count;
	search->plain_runs = untuned.count;
	if (!candidate_is_measured(plain))
		return VERDICT_UNCONFIRMED;
	/* With too few fresh runs, the exploration's runs decide whether the plain command wins. */
	if (MIN(tuned.count, untuned.count) < 2) {
		if (!candidate_works(plain) || !explore_is_ahead(search, plain, winner))
			return VERDICT_UNCONFIRMED;
		return plain->disturbed > plain->speed.count ? VERDICT_DISTURBED
							     : VERDICT_PLAIN_WINS;
	}
	margin = statistics_margin(&tuned, &untuned);
	search->speedup = exp(gain);
	search->speedup_low = exp(gain - margin);
	search->speedup_high = exp(gain + margin);
	if (fabs(gain) < MAX(log(1 + SEARCH_TOLERANCE), margin))
		return VERDICT_NO_DIFFERENCE;
	if (gain > 0)
		return VERDICT_FASTER;
	return candidate_works(plain) ? VERDICT_PLAIN_WINS : VERDICT_SLOWER;
}

/* Whether the disturbed runs are exactly the winner's fresh runs, and no run was crowded. */
static bool only_winner_slowed(const TuneSearch *search, const Candidate *winner)
{
	ARRAY_FOREACH(run, search->runs, search->trials)
		if (run->outcome.crowded ||
		    run->disturbed != (run->fresh && run->candidate == winner))
			return false;
	return true;
}

/* Reruns the fastest other setting as a control. If that is slow too, the host is the cause. */
static void run_control(TuneSearch *search, const Candidate *winner)
{
	Candidate *control = NULL;

	ARRAY_FOREACH(other, search->candidates, search->count)
		if (other != winner && candidate_is_measured(other) &&
		    (!control || other->speed.mean > control->speed.mean))
			control = other;
	if (control)
		runs_measure_after_spell(search, control);
}

static TuneVerdict judge(TuneSearch *search, Candidate *winner)
{
	if (runs_stay_disturbed(search)) {
		if (only_winner_slowed(search, winner))
			run_control(search, winner);
		if (!only_winner_slowed(search, winner)) {
			/* The host is busy, so count the plain command's swings as disturbed. */
			runs_set_unsteady(search, search->candidates, false);
			return VERDICT_DISTURBED;
		}
		runs_set_unsteady(search, winner, true);
		search->refuted = winner;
	}
	if (search->refuted)
		return VERDICT_REFUTED;
	if (winner)
		return compare_with_plain(search, winner);
	if (candidate_works(search->candidates))
		return VERDICT_PLAIN_WINS;
	return search_closest(search) ? VERDICT_OVER_LIMIT : VERDICT_UNCONFIRMED;
}

int search_run(TuneSearch *search)
{
	Candidate *winner;
	int r = explore_begin(search);

	if (r < 0)
		return r;
	winner = find_winner(search);
	search->verdict = judge(search, winner);
	if (search->verdict == VERDICT_PLAIN_WINS) {
		winner = search->candidates;
		search->speedup = search->speedup_low = search->speedup_high = 1;
	}
	search->winner = search->verdict < VERDICT_DISTURBED ? winner : NULL;
	if (search->stopped && search->stopped != -EAGAIN)
		return search->stopped;
	return search->winner ? 0 : -ENODATA;
}

void search_clear(TuneSearch *search)
{
	free(search->candidates);
	free(search->runs);
}
