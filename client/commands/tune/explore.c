/* Speeds are logarithms here, so a difference of 0.05 is about 5%. */
#include "client/commands/tune/explore.h"

#include "client/commands/tune/curve.h"
#include "client/commands/tune/runs.h"

#define SIZE_TRIALS 15     /* trials for finding the best size */
#define REPEAT_TRIALS 3    /* trials for repeats, on top of any that the sizes leave unused */
#define TRIALS_PER_VALUE 3 /* for each further value of an axis */
#define GRID_MAX 12        /* a space this small is tried whole */
#define CONTENDERS_MAX 4
#define REPEATS_MAX 8
#define FAILING_TRIALS_MAX 6
#define TIE 0.048 /* just inside SEARCH_TOLERANCE */

/* The trials that count against the search's own budget. */
static unsigned spent(const TuneSearch *search)
{
	unsigned count = 0;

	ARRAY_FOREACH(run, search->runs, search->trials)
		count += !run->fresh && !run->disturbed;
	return count;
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

/* Keeps some trials in reserve for the fresh runs, unless fewer than 8 are allowed in all. */
static bool may_explore(const TuneSearch *search)
{
	unsigned left = runs_left(search), total = left + search->trials;

	if (MAX(spent(search), search->count) >= search->budget)
		return false;
	if (!fastest(search))
		return left > 0 && (spent(search) < FAILING_TRIALS_MAX || search_closest(search));
	return left > (total >= 16 ? 2 * PAIRS_MIN : total >= 8 ? 4 : 0);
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
	runs_measure(search, candidate, false);
	return candidate;
}

/* One trial's standard deviation, pooled over all repeats, with a prior of 4%. */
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
 * The log speed, adjusted so that ties go to fewer cores and to simpler settings. Halving the cores
 * earns a bonus of TIE. Saving a few cores earns far less, or the winner would always be too small.
 * Each choice other than the default costs TIE.
 */
static double score(const Candidate *candidate, const Candidate *best)
{
	double saving = log2((double)best->cost / candidate->cost);
	double part = MAX(MIN(saving, 1), -1);

	return candidate->speed.mean + TIE * (part * fabs(part) - complexity(candidate)) +
	       1e-6 * saving;
}

Candidate *explore_leader(const TuneSearch *search)
{
	Candidate *best = fastest(search), *chosen = best;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (best && candidate_may_lead(candidate) &&
		    score(candidate, best) > score(chosen, best))
			chosen = candidate;
	return chosen;
}

/* The setting at `index` of the grid. Sizes start at the first seed, and wrap around. */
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
 * Tries other sizes with the leader's choices, in every precision, the highest estimate first.
 * Stops when no estimate beats the fastest setting by `least`, or once `until` trials are spent.
 */
static void climb(TuneSearch *search, double least, unsigned until)
{
	while (spent(search) < until && fastest(search)) {
		double most = fastest(search)->speed.mean + least;
		TuneSetting line = explore_leader(search)->setting, next = {};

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
	/* The smallest and the largest size may both break a --limit that others meet. */
	for (unsigned size = space->size_max / 2;
	     size > space->size_min && !fastest(search) && search_closest(search); size /= 2)
		visit(search, (TuneSetting){ size });
}

/* What try_axes() changes: the leader, else what comes closest to the limits, else the seed. */
static TuneSetting base_setting(const TuneSearch *search)
{
	const Candidate *base = explore_leader(search) ?: search_closest(search);

	return base && base->setting.size ? base->setting : (TuneSetting){ search->space.seeds[0] };
}

/* Changes one choice of the leader at a time. Returns whether the lead changed hands. */
static bool try_axes(TuneSearch *search, size_t axis_count)
{
	const Candidate *first = explore_leader(search);

	for (size_t axis = 0; axis < axis_count; axis++)
		for (unsigned value = 0; value < search->space.values[axis]; value++) {
			Candidate *current = explore_leader(search), *changed;
			TuneSetting setting = base_setting(search);

			setting.choice[axis] = value;
			if (search_find(search, &setting))
				continue;
			changed = visit(search, setting);
			/* Later trials build on the leader, so repeat a narrow win. */
			if (current && changed && changed == explore_leader(search) &&
			    may_explore(search) &&
			    changed->speed.mean - current->speed.mean <
				    uncertainty(search, changed, current))
				runs_measure(search, changed, false);
		}
	return explore_leader(search) != first;
}

/* The leader, then those that may yet overtake it, the likeliest first. */
static size_t find_contenders(const TuneSearch *search,
			      Candidate *contenders[static CONTENDERS_MAX])
{
	Candidate *best = fastest(search), *lead = explore_leader(search);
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

/* The contender with the fewest runs goes next, so that host load affects all alike. */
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
		runs_measure(search, next, false);
	}
}

void explore(TuneSearch *search)
{
	if (!try_whole_grid(search)) {
		try_seeds(search);
		climb(search, 0.12, SIZE_TRIALS - 4);
		try_axes(search, 1);
		climb(search, 0.03, SIZE_TRIALS + 1);
		/* Another choice may move the best size, and that may favour another choice. */
		for (int round = 0; round < 2 && try_axes(search, AXES_MAX); round++)
			climb(search, 0.03, spent(search) + 3);
	}
	repeat_contenders(search);
}

int explore_begin(TuneSearch *search)
{
	SearchSpace *space = &search->space;

	search->budget = 1 + SIZE_TRIALS + REPEAT_TRIALS;
	for (size_t axis = 0; axis < AXES_MAX; axis++) {
		space->values[axis] = MAX(space->values[axis], 1);
		if (axis > 0)
			search->budget += TRIALS_PER_VALUE * (space->values[axis] - 1);
	}
	ARRAY_FOREACH(seed, space->seeds, ELEMENTSOF(space->seeds))
		*seed = MAX(MIN(*seed ?: space->size_max, space->size_max), space->size_min);
	search->planned = search->budget + 2 * PAIRS_MIN;
	search->candidates = calloc(search->budget, sizeof(*search->candidates));
	if (!search->candidates)
		return -ENOMEM;

	/* The plain command goes first, and warms the caches for the other settings. */
	visit(search, (TuneSetting){});
	return 0;
}

bool explore_is_ahead(const TuneSearch *search, const Candidate *a, const Candidate *b)
{
	return a->speed.mean - b->speed.mean > MAX(SEARCH_TOLERANCE, uncertainty(search, a, b));
}

bool search_precisions_tie(const TuneSearch *search)
{
	const Candidate *lead = explore_leader(search);
	TuneSetting other;

	if (!lead)
		return false;
	other = lead->setting;
	for (other.choice[0] = 0; other.choice[0] < search->space.values[0]; other.choice[0]++) {
		const Candidate *twin = search_find(search, &other);

		if (twin != lead &&
		    (!candidate_works(twin) || explore_is_ahead(search, lead, twin)))
			return false;
	}
	return search->space.values[0] > 1;
}
