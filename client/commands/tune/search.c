/* Speeds are logarithms here, so a difference of 0.05 is about 5%. */
#include "client/commands/tune/search.h"

#define SIZE_TRIALS 15   /* along the curves of speed against size */
#define RACE_TRIALS 3    /* repeats that a long search has left; a short one has more */
#define TRIALS_A_VALUE 3 /* for each further value of an axis */
#define GRID_MAX 12      /* a space this small is tried whole */
#define CONTENDERS_MAX 4
#define REPEATS_MAX 8
#define PAIRS_MIN 3
#define PAIRS_MAX 8
#define HOPELESS_TRIALS 6
#define TIE 0.048 /* just inside SEARCH_TOLERANCE */

static const Setting plain;

Candidate *search_find(const Search *search, const Setting *setting)
{
	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (memcmp(&candidate->setting, setting, sizeof(*setting)) == 0)
			return candidate;
	return NULL;
}

static unsigned room(const Search *search)
{
	return search->stopped ? 0 : search->driver.room(search->driver.userdata);
}

/* The fastest that works, the plain command aside. */
static Candidate *fastest(const Search *search)
{
	Candidate *best = NULL;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_may_lead(candidate) &&
		    (!best || candidate->speed.mean > best->speed.mean))
			best = candidate;
	return best;
}

/* Room is kept for the fresh runs, unless the limits are so tight that they would take most. */
static bool may_explore(const Search *search)
{
	unsigned left = room(search), total = left + search->trials;

	if (search->trials + 2 * PAIRS_MIN >= search->planned)
		return false;
	if (!fastest(search))
		return left > 0 &&
		       (search->trials < HOPELESS_TRIALS || candidate_works(search->candidates));
	return left > (total >= 16 ? 2 * PAIRS_MIN : total >= 8 ? 4 : 0);
}

/* `fresh` gets the speed too, when confirming. Nothing here moves the candidates. */
static void measure(Search *search, Candidate *candidate, Sample *fresh)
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
	sample_add(&candidate->speed, log(speed));
	if (fresh)
		sample_add(fresh, log(speed));
}

/* Measures it unless that has been done. NULL where it makes no sense, or there is no room. */
static Candidate *visit(Search *search, Setting setting)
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
static double noise(const Search *search)
{
	double squares = 2 * 0.04 * 0.04, freedom = 2;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_may_lead(candidate)) {
			squares += candidate->speed.squares;
			freedom += candidate->speed.count - 1;
		}
	return sqrt(squares / freedom);
}

/* Two standard errors of the difference between them. */
static double doubt(const Search *search, const Candidate *a, const Candidate *b)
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
 * Its speed, with ties decided: first for fewer cores, then for the simpler setting. Half the cores
 * are worth the whole margin and a few less only a part, or the winner would slide down every peak.
 */
static double merit(const Candidate *candidate, const Candidate *best)
{
	double saving = log2((double)best->cost / candidate->cost);
	double part = MAX(MIN(saving, 1), -1);

	return candidate->speed.mean + TIE * (part * fabs(part) - complexity(candidate)) +
	       1e-6 * saving;
}

static Candidate *leader(const Search *search)
{
	Candidate *best = fastest(search), *chosen = best;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (best && candidate_may_lead(candidate) &&
		    merit(candidate, best) > merit(chosen, best))
			chosen = candidate;
	return chosen;
}

/* From the first seed on. */
static Setting grid_point(const SearchSpace *space, unsigned index)
{
	unsigned sizes = space->size_max - space->size_min + 1, rest = index / sizes;
	Setting setting = { space->size_min + (space->seeds[0] - space->size_min + index) % sizes };

	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		setting.choice[axis] = rest % space->values[axis];
		rest /= space->values[axis];
	}
	return setting;
}

/* Only that finds two choices which help together and not alone. */
static bool try_whole_grid(Search *search)
{
	const SearchSpace *space = &search->space;
	unsigned total = space->size_max - space->size_min + 1, sensible = 0;

	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		total *= space->values[axis];
		if (total > 4 * GRID_MAX)
			return false;
	}
	for (unsigned i = 0; i < total; i++) {
		Setting setting = grid_point(space, i);

		sensible += search->driver.cost(&setting, search->driver.userdata) > 0;
	}
	for (unsigned i = 0; i < total && sensible <= GRID_MAX; i++)
		visit(search, grid_point(space, i));
	return sensible <= GRID_MAX;
}

/*
 * Follows the leader's curve in every precision, always where there is most to hope for, while that
 * is a gain of `least` and no more than `until` trials have been made.
 */
static void climb(Search *search, double least, unsigned until)
{
	while (search->trials < until && fastest(search)) {
		double most = fastest(search)->speed.mean + least;
		Setting line = leader(search)->setting, next = {};

		for (line.choice[0] = 0; line.choice[0] < search->space.values[0];
		     line.choice[0]++) {
			double hope;

			line.size = curve_next_size(search, &line, &hope);
			if (line.size && hope > most) {
				most = hope;
				next = line;
			}
		}
		if (!next.size || !visit(search, next))
			return;
	}
}

static void try_seeds(Search *search)
{
	const SearchSpace *space = &search->space;

	for (unsigned precision = 0; precision < space->values[0]; precision++)
		visit(search, (Setting){ space->seeds[precision], { precision } });
	/* The command may work at some sizes only. */
	if (!fastest(search))
		visit(search, (Setting){ space->size_max });
	if (!fastest(search))
		visit(search, (Setting){ space->size_min });
}

/* Changes one choice of the leader at a time. Returns whether the lead changed hands. */
static bool try_axes(Search *search, size_t axis_count)
{
	const Candidate *first = leader(search);

	for (size_t axis = 0; axis < axis_count; axis++)
		for (unsigned value = 0; value < search->space.values[axis]; value++) {
			Candidate *holder = leader(search), *rival;
			Setting setting =
				holder ? holder->setting : (Setting){ search->space.seeds[0] };

			setting.choice[axis] = value;
			if (search_find(search, &setting))
				continue;
			rival = visit(search, setting);
			/* What follows builds on the leader, so one lucky run must not make it. */
			if (holder && rival && rival == leader(search) && may_explore(search) &&
			    rival->speed.mean - holder->speed.mean < doubt(search, rival, holder))
				measure(search, rival, NULL);
		}
	return leader(search) != first;
}

/* The leader, then those that may yet overtake it, the likeliest first. */
static size_t find_contenders(const Search *search, Candidate *contenders[static CONTENDERS_MAX])
{
	Candidate *best = fastest(search), *lead = leader(search);
	size_t count = 0;

	for (Candidate *next = lead; next && count < CONTENDERS_MAX;) {
		double most = merit(lead, best);

		contenders[count++] = next;
		next = NULL;
		ARRAY_FOREACH(candidate, search->candidates, search->count) {
			bool skip = !candidate_may_lead(candidate);

			for (size_t i = 0; i < count; i++)
				skip |= contenders[i] == candidate;
			if (skip || merit(candidate, best) + doubt(search, candidate, lead) <= most)
				continue;
			most = merit(candidate, best) + doubt(search, candidate, lead);
			next = candidate;
		}
	}
	return count;
}

/* Whichever has had the fewest turns goes next, so that a slow spell falls on all alike. */
static void race(Search *search)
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
static bool judge(Search *search, const Sample *tuned, const Sample *untuned)
{
	double gain = tuned->mean - untuned->mean,
	       margin = sample_difference_margin(tuned, untuned);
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

/* The runs that chose the winner flatter it, so its speed-up comes from fresh ones. */
static void confirm(Search *search, Candidate *winner)
{
	Candidate *baseline = search->candidates;
	Sample tuned = {}, untuned = {};

	search->verdict = VERDICT_UNCONFIRMED;
	while (tuned.count < PAIRS_MAX && room(search) >= (tuned.count ? 2 : 4) &&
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

static void explore(Search *search)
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
	race(search);
}

int search_run(Search *search)
{
	SearchSpace *space = &search->space;
	const Candidate *baseline;
	Candidate *winner;

	search->planned = 1 + SIZE_TRIALS + RACE_TRIALS + 2 * PAIRS_MIN;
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

	/* It goes first because a first run fills caches, and its own first run decides nothing. */
	baseline = visit(search, plain);
	explore(search);
	do {
		winner = leader(search);
		if (winner)
			confirm(search, winner);
	} while (winner && !candidate_works(winner));

	/* Without fresh runs, those of the search have to say whether anything beats it. */
	if (search->verdict == VERDICT_UNCONFIRMED && candidate_works(baseline) &&
	    (!winner || baseline->speed.mean - winner->speed.mean >
				MAX(SEARCH_TOLERANCE, doubt(search, baseline, winner))))
		search->verdict = VERDICT_PLAIN_WINS;
	search->winner = search->verdict == VERDICT_PLAIN_WINS ? baseline : winner;
	if (search->verdict == VERDICT_PLAIN_WINS)
		search->speedup = search->speedup_low = search->speedup_high = 1;
	return search->stopped ?: search->winner ? 0 : -ENODATA;
}

bool search_precisions_tie(const Search *search)
{
	const Candidate *lead = leader(search), *twin;
	Setting other;

	if (!lead)
		return false;
	other = lead->setting;
	other.choice[0] ^= 1;
	twin = search_find(search, &other);
	return candidate_works(twin) && lead->speed.mean - twin->speed.mean <
						MAX(SEARCH_TOLERANCE, doubt(search, lead, twin));
}

void search_clear(Search *search)
{
	free(search->candidates);
}
