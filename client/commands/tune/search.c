/* Speeds are logarithms here, so a difference of 0.05 is about 5%. */
#include "client/commands/tune/search.h"

#define SIZE_TRIALS 15   /* along the curves of speed against size */
#define REPEAT_TRIALS 3  /* repeats that a long search has left; a short one has more */
#define TRIALS_A_VALUE 3 /* for each further value of an axis */
#define GRID_MAX 12      /* a space this small is tried whole */
#define CONTENDERS_MAX 4
#define REPEATS_MAX 8
#define PAIRS_MIN 3
#define PAIRS_MAX 8
#define FAILING_TRIALS_MAX 6
#define TIE 0.048 /* just inside SEARCH_TOLERANCE */

Candidate *search_find(const TuneSearch *search, const TuneSetting *setting)
{
	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (memcmp(&candidate->setting, setting, sizeof(*setting)) == 0)
			return candidate;
	return NULL;
}

static unsigned trials_left(const TuneSearch *search)
{
	return search->stopped ? 0 : search->driver.trials_left(search->driver.userdata);
}

/* The fastest that works, the plain command aside. */
static Candidate *fastest(const TuneSearch *search)
{
	Candidate *best = NULL;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_may_lead(candidate) &&
		    (!best || candidate->speed.mean > best->speed.mean))
			best = candidate;
	return best;
}

/* Trials are saved for the fresh runs, unless the limits are too tight for that. */
static bool may_explore(const TuneSearch *search)
{
	unsigned left = trials_left(search), total = left + search->trials;

	if (search->trials + 2 * PAIRS_MIN >= search->planned)
		return false;
	if (!fastest(search))
		return left > 0 &&
		       (search->trials < FAILING_TRIALS_MAX || candidate_works(search->candidates));
	return left > (total >= 16 ? 2 * PAIRS_MIN : total >= 8 ? 4 : 0);
}

/* `fresh` gets the speed too, when confirming. Nothing here moves the candidates. */
static void measure(TuneSearch *search, Candidate *candidate, Statistics *fresh)
{
	double speed = 0;

	if (!search->stopped)
		search->stopped = search->driver.measure(&candidate->setting, fresh != NULL, &speed,
							 search->driver.userdata);
	if (search->stopped)
		return;
	search->trials++;
	if (speed <= 0) {
		candidate->failures++;
		return;
	}
	statistics_add(&candidate->speed, log(speed));
	if (fresh)
		statistics_add(fresh, log(speed));
}

/* Measures a setting once. NULL where it makes no sense, or no trial is left. */
static Candidate *visit(TuneSearch *search, TuneSetting setting)
{
	Candidate *candidate = search_find(search, &setting);
	unsigned cost = search->driver.cost(&setting, search->driver.userdata);

	if (candidate || cost == 0 || (setting.size && !may_explore(search)))
		return candidate;
	candidate = &search->candidates[search->count++];
	*candidate = (Candidate){ .setting = setting, .cost = cost };
	measure(search, candidate, NULL);
	return candidate;
}

/* One trial's standard deviation, from all repeats; 4% until they say otherwise. */
static double noise(const TuneSearch *search)
{
	double squares = 2 * 0.04 * 0.04, freedom = 2;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_may_lead(candidate)) {
			squares += candidate->speed.squares;
			freedom += candidate->speed.count - 1;
		}
	return sqrt(squares / freedom);
}

/* Two standard errors of the difference between two candidates. */
static double uncertainty(const TuneSearch *search, const Candidate *a, const Candidate *b)
{
	return 2 * noise(search) * sqrt(1.0 / a->speed.count + 1.0 / b->speed.count);
}

static unsigned complexity(const Candidate *candidate)
{
	unsigned count = 0;

	ARRAY_FOREACH(choice, candidate->setting.choice, AXES_MAX)
		count += *choice != 0;
	return count;
}

/*
 * The speed, with ties decided for fewer cores, then for the simpler setting. Saving half the cores
 * is worth all of TIE and saving a few only a part, or the winner would always be too small.
 */
static double score(const Candidate *candidate, const Candidate *best)
{
	double saving = log2((double)best->cost / candidate->cost);
	double part = MAX(MIN(saving, 1), -1);

	return candidate->speed.mean + TIE * (part * fabs(part) - complexity(candidate)) +
	       1e-6 * saving;
}

static Candidate *leader(const TuneSearch *search)
{
	Candidate *best = fastest(search), *chosen = best;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (best && candidate_may_lead(candidate) &&
		    score(candidate, best) > score(chosen, best))
			chosen = candidate;
	return chosen;
}

/* The grid is walked from the first seed on. */
static TuneSetting grid_point(const SearchSpace *space, unsigned index)
{
	unsigned sizes = space->size_max - space->size_min + 1, rest = index / sizes;
	TuneSetting setting = { space->size_min +
				(space->seeds[0] - space->size_min + index) % sizes };

	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		setting.choice[axis] = rest % space->values[axis];
		rest /= space->values[axis];
	}
	return setting;
}

/* Only the whole grid finds two choices that help together and not alone. */
static bool try_whole_grid(TuneSearch *search)
{
	const SearchSpace *space = &search->space;
	unsigned total = space->size_max - space->size_min + 1, sensible = 0;

	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		total *= space->values[axis];
		if (total > 4 * GRID_MAX)
			return false;
	}
	for (unsigned i = 0; i < total; i++) {
		TuneSetting setting = grid_point(space, i);

		sensible += search->driver.cost(&setting, search->driver.userdata) > 0;
	}
	for (unsigned i = 0; i < total && sensible <= GRID_MAX; i++)
		visit(search, grid_point(space, i));
	return sensible <= GRID_MAX;
}

/*
 * Follows the leader's curve in every precision, always to the size with the highest estimate,
 * while that is a gain of `least` and no more than `until` trials have been made.
 */
static void climb(TuneSearch *search, double least, unsigned until)
{
	while (search->trials < until && fastest(search)) {
		double most = fastest(search)->speed.mean + least;
		TuneSetting line = leader(search)->setting, next = {};

		for (line.choice[0] = 0; line.choice[0] < search->space.values[0];
		     line.choice[0]++) {
			double expected;

			line.size = curve_next_size(search, &line, &expected);
			if (line.size && expected > most) {
				most = expected;
				next = line;
			}
		}
		if (!next.size || !visit(search, next))
			return;
	}
}

static void try_seeds(TuneSearch *search)
{
	const SearchSpace *space = &search->space;

	for (unsigned precision = 0; precision < space->values[0]; precision++)
		visit(search, (TuneSetting){ space->seeds[precision], { precision } });
	/* The command may work at some sizes only. */
	if (!fastest(search))
		visit(search, (TuneSetting){ space->size_max });
	if (!fastest(search))
		visit(search, (TuneSetting){ space->size_min });
}

/* Changes one choice of the leader at a time. Returns whether the lead changed hands. */
static bool try_axes(TuneSearch *search, size_t axis_count)
{
	const Candidate *first = leader(search);

	for (size_t axis = 0; axis < axis_count; axis++)
		for (unsigned value = 0; value < search->space.values[axis]; value++) {
			Candidate *current = leader(search), *changed;
			TuneSetting setting = current ? current->setting
						      : (TuneSetting){ search->space.seeds[0] };

			setting.choice[axis] = value;
			if (search_find(search, &setting))
				continue;
			changed = visit(search, setting);
			/* What follows builds on the leader, so one lucky run must not make it. */
			if (current && changed && changed == leader(search) &&
			    may_explore(search) &&
			    changed->speed.mean - current->speed.mean <
				    uncertainty(search, changed, current))
				measure(search, changed, NULL);
		}
	return leader(search) != first;
}

/* The leader, then those that may yet overtake it, the likeliest first. */
static size_t find_contenders(const TuneSearch *search,
			      Candidate *contenders[static CONTENDERS_MAX])
{
	Candidate *best = fastest(search), *lead = leader(search);
	size_t count = 0;

	for (Candidate *next = lead; next && count < CONTENDERS_MAX;) {
		double most = score(lead, best);

		contenders[count++] = next;
		next = NULL;
		ARRAY_FOREACH(candidate, search->candidates, search->count) {
			bool skip = !candidate_may_lead(candidate);

			for (size_t i = 0; i < count; i++)
				skip |= contenders[i] == candidate;
			if (skip ||
			    score(candidate, best) + uncertainty(search, candidate, lead) <= most)
				continue;
			most = score(candidate, best) + uncertainty(search, candidate, lead);
			next = candidate;
		}
	}
	return count;
}

/* The contender with the fewest runs goes next, so that a slow spell falls on all alike. */
static void repeat_contenders(TuneSearch *search)
{
	while (may_explore(search)) {
		Candidate *contenders[CONTENDERS_MAX], *next;
		size_t count = find_contenders(search, contenders);

		if (count < 2)
			return;
		next = contenders[0];
		for (size_t i = 1; i < count; i++)
			if (contenders[i]->speed.count < next->speed.count)
				next = contenders[i];
		if (next->speed.count >= REPEATS_MAX)
			return;
		measure(search, next, NULL);
	}
}

/* Returns whether more runs could not change the verdict. */
static bool judge(TuneSearch *search, const Statistics *tuned, const Statistics *untuned)
{
	double gain = tuned->mean - untuned->mean, margin = statistics_margin(tuned, untuned);
	double least = log(1 + SEARCH_TOLERANCE);

	search->pairs = tuned->count;
	search->speedup = exp(gain);
	search->speedup_low = exp(gain - margin);
	search->speedup_high = exp(gain + margin);
	search->verdict = VERDICT_NO_DIFFERENCE;
	if (gain >= MAX(least, margin))
		search->verdict = VERDICT_FASTER;
	else if (-gain >= MAX(least, margin))
		search->verdict = VERDICT_PLAIN_WINS;
	gain = fabs(gain);
	return gain - margin > least || gain + margin < least;
}

/* The runs that chose the winner are biased for it, so its speed-up comes from fresh ones. */
static void confirm(TuneSearch *search, Candidate *winner)
{
	Candidate *baseline = search->candidates;
	Statistics tuned = {}, untuned = {};

	search->verdict = VERDICT_UNCONFIRMED;
	while (tuned.count < PAIRS_MAX && trials_left(search) >= (tuned.count ? 2 : 4) &&
	       candidate_works(baseline)) {
		bool winner_first = tuned.count % 2 == 0;

		search->planned =
			search->trials + 2 * (PAIRS_MIN - MIN(tuned.count, PAIRS_MIN - 1));
		measure(search, winner_first ? winner : baseline, winner_first ? &tuned : &untuned);
		measure(search, winner_first ? baseline : winner, winner_first ? &untuned : &tuned);
		if (!candidate_works(winner) || tuned.count != untuned.count) {
			search->verdict = VERDICT_UNCONFIRMED;
			return;
		}
		if (tuned.count >= 2 && judge(search, &tuned, &untuned) && tuned.count >= PAIRS_MIN)
			return;
	}
}

static void explore(TuneSearch *search)
{
	if (!try_whole_grid(search)) {
		try_seeds(search);
		climb(search, 0.12, SIZE_TRIALS - 4);
		try_axes(search, 1);
		climb(search, 0.03, SIZE_TRIALS + 1);
		/* Another choice may move the best size, and that may favour another choice. */
		for (int round = 0; round < 2 && try_axes(search, AXES_MAX); round++)
			climb(search, 0.03, search->trials + 3);
	}
	repeat_contenders(search);
}

int search_run(TuneSearch *search)
{
	SearchSpace *space = &search->space;
	const Candidate *baseline;
	Candidate *winner;

	search->planned = 1 + SIZE_TRIALS + REPEAT_TRIALS + 2 * PAIRS_MIN;
	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		space->values[axis] = MAX(space->values[axis], 1);
		if (axis > 0)
			search->planned += TRIALS_A_VALUE * (space->values[axis] - 1);
	}
	ARRAY_FOREACH(seed, space->seeds, ELEMENTSOF(space->seeds))
		*seed = MAX(MIN(*seed ?: space->size_max, space->size_max), space->size_min);
	search->candidates = calloc(search->planned, sizeof(*search->candidates));
	if (!search->candidates)
		return -ENOMEM;

	/* The plain command goes first: that run fills the caches, and decides nothing. */
	baseline = visit(search, (TuneSetting){});
	explore(search);
	do {
		winner = leader(search);
		if (winner)
			confirm(search, winner);
	} while (winner && !candidate_works(winner));

	/* Without fresh runs, those of the search have to say whether anything beats it. */
	if (search->verdict == VERDICT_UNCONFIRMED && candidate_works(baseline) &&
	    (!winner || baseline->speed.mean - winner->speed.mean >
				MAX(SEARCH_TOLERANCE, uncertainty(search, baseline, winner))))
		search->verdict = VERDICT_PLAIN_WINS;
	search->winner = search->verdict == VERDICT_PLAIN_WINS ? baseline : winner;
	if (search->verdict == VERDICT_PLAIN_WINS)
		search->speedup = search->speedup_low = search->speedup_high = 1;
	return search->stopped ?: search->winner ? 0 : -ENODATA;
}

bool search_precisions_tie(const TuneSearch *search)
{
	const Candidate *lead = leader(search);
	TuneSetting other;

	if (!lead)
		return false;
	other = lead->setting;
	for (other.choice[0] = 0; other.choice[0] < search->space.values[0]; other.choice[0]++) {
		const Candidate *twin = search_find(search, &other);

		if (twin != lead &&
		    !(candidate_works(twin) &&
		      lead->speed.mean - twin->speed.mean <
			      MAX(SEARCH_TOLERANCE, uncertainty(search, lead, twin))))
			return false;
	}
	return search->space.values[0] > 1;
}

void search_clear(TuneSearch *search)
{
	free(search->candidates);
}
