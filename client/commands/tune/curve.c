/* Where to look next on a curve of speed against size. Both are taken in logarithms. */
#include "client/commands/tune/search.h"

/* How steeply a curve is expected to climb where nothing is known: 1 is perfect scaling. */
#define CLIMB 0.6
/* A failed size counts as this much slower than its neighbour. */
#define FAILURE_DROP 0.5

typedef struct Guess {
	unsigned size;
	double hope;
} Guess;

/* The nearest tried size above `size`. */
static const Candidate *next_point(const Search *search, const Setting *line, unsigned size)
{
	const Candidate *next = NULL;

	ARRAY_FOREACH(point, search->candidates, search->count)
		if (point->setting.size > size &&
		    memcmp(point->setting.choice, line->choice, sizeof(line->choice)) == 0 &&
		    (!next || point->setting.size < next->setting.size))
			next = point;
	return next;
}

static double span(unsigned from, unsigned to)
{
	return log((double)to / from);
}

/* The largest landmark strictly between the two, else `fallback`. */
static unsigned landmark_between(const SearchSpace *space, unsigned low, unsigned high,
				 unsigned fallback)
{
	unsigned found = 0;

	ARRAY_FOREACH(landmark, space->landmarks, LANDMARKS_MAX)
		if (*landmark > low && *landmark < high)
			found = MAX(found, *landmark);
	return found ?: fallback;
}

static double slope(const Candidate *low, const Candidate *high)
{
	if (!candidate_works(low) || !candidate_works(high))
		return 0;
	return (high->speed.mean - low->speed.mean) / span(low->setting.size, high->setting.size);
}

static void consider(const Search *search, const Setting *line, Guess guess, Guess *best)
{
	Setting setting = *line;

	setting.size = guess.size;
	if ((!best->size || guess.hope > best->hope) && !search_find(search, &setting) &&
	    search->driver.cost(&setting, search->driver.userdata) > 0)
		*best = guess;
}

static Guess guess_between(const SearchSpace *space, const Candidate *before, const Candidate *low,
			   const Candidate *high)
{
	unsigned from = low->setting.size, to = high->setting.size;
	double left = candidate_works(low) ? low->speed.mean : high->speed.mean - FAILURE_DROP;
	double right = candidate_works(high) ? high->speed.mean : left - FAILURE_DROP;
	unsigned middle = (unsigned)lround(sqrt((double)from * to));
	double width = span(from, to), hope;

	/* A fall may be a cliff with the peak at its edge, and a rise may have passed the peak. */
	if (left > right)
		hope = left - MIN(left - right, 0.3) / 4 +
		       (slope(before, low) < -0.1 ? CLIMB / 4 : CLIMB) * MIN(width, 0.8) / 2;
	else
		hope = right + (width - (right - left)) * CLIMB / 2;
	return (Guess){ landmark_between(space, from, to, middle), hope };
}

static Guess guess_below(const SearchSpace *space, const Candidate *first, const Candidate *second)
{
	unsigned from = first->setting.size, size = MAX(from / 2, space->size_min);

	return (Guess){ size, first->speed.mean +
				      MIN(CLIMB - slope(first, second), 1) * span(size, from) };
}

static Guess guess_above(const SearchSpace *space, const Candidate *before, const Candidate *last)
{
	unsigned from = last->setting.size, size = MIN(3 * from, space->size_max);

	return (Guess){ landmark_between(space, from, size, size),
			last->speed.mean + MIN(CLIMB + slope(before, last), 1) * span(from, size) };
}

unsigned curve_next_size(const Search *search, const Setting *line, double *ret_hope)
{
	const Candidate *before = NULL, *point = next_point(search, line, 0);
	const SearchSpace *space = &search->space;
	Guess best = {};

	while (point) {
		const Candidate *next = next_point(search, line, point->setting.size);

		if (!before && candidate_works(point))
			consider(search, line, guess_below(space, point, next), &best);
		if (!next && candidate_works(point))
			consider(search, line, guess_above(space, before, point), &best);
		if (next && (candidate_works(point) || candidate_works(next)))
			consider(search, line, guess_between(space, before, point, next), &best);
		before = point;
		point = next;
	}
	*ret_hope = best.hope;
	return best.size;
}
