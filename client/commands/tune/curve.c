/* Speeds and sizes are taken in logarithms. */
#include "client/commands/tune/curve.h"

/* The assumed slope of a curve where nothing is measured: 1 is perfect scaling. */
#define DEFAULT_SLOPE 0.6
/* A failed size counts as this much slower than its neighbour. */
#define FAILURE_DROP 0.5

typedef struct Estimate {
	unsigned size;
	double expected;
} Estimate;

/* The nearest tried size above `size`. */
static const Candidate *next_point(const TuneSearch *search, const TuneSetting *line, unsigned size)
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

/* The largest node or socket size strictly between `low` and `high`, else `fallback`. */
static unsigned boundary_between(const SearchSpace *space, unsigned low, unsigned high,
				 unsigned fallback)
{
	unsigned found = 0;

	ARRAY_FOREACH(boundary, space->boundaries, BOUNDARIES_MAX)
		if (*boundary > low && *boundary < high)
			found = MAX(found, *boundary);
	return found ?: fallback;
}

static double slope(const Candidate *low, const Candidate *high)
{
	if (!candidate_works(low) || !candidate_works(high))
		return 0;
	return (high->speed.mean - low->speed.mean) / span(low->setting.size, high->setting.size);
}

static void consider(const TuneSearch *search, const TuneSetting *line, Estimate estimate,
		     Estimate *best)
{
	TuneSetting setting = *line;

	setting.size = estimate.size;
	if ((!best->size || estimate.expected > best->expected) && !search_find(search, &setting) &&
	    search->driver.cost(&setting, search->driver.userdata) > 0)
		*best = estimate;
}

/* A size that breaks a limit keeps its speed here: the best often lies just inside the limit. */
static Estimate estimate_between(const SearchSpace *space, const Candidate *before,
				 const Candidate *low, const Candidate *high)
{
	unsigned from = low->setting.size, to = high->setting.size;
	double left =
		candidate_is_measured(low) ? low->speed.mean : high->speed.mean - FAILURE_DROP;
	double right = candidate_is_measured(high) ? high->speed.mean : left - FAILURE_DROP;
	unsigned middle = (unsigned)lround(sqrt((double)from * to));
	double width = span(from, to), expected;

	/* A falling curve may peak just before a sudden drop, and a rising one in between. */
	if (left > right)
		expected = left - MIN(left - right, 0.3) / 4 +
			   (slope(before, low) < -0.1 ? DEFAULT_SLOPE / 4 : DEFAULT_SLOPE) *
				   MIN(width, 0.8) / 2;
	else
		expected = right + (width - (right - left)) * DEFAULT_SLOPE / 2;
	return (Estimate){ boundary_between(space, from, to, middle), expected };
}

static Estimate estimate_below(const SearchSpace *space, const Candidate *first,
			       const Candidate *second)
{
	unsigned from = first->setting.size, size = MAX(from / 2, space->size_min);

	return (Estimate){ size, first->speed.mean + MIN(DEFAULT_SLOPE - slope(first, second), 1) *
							     span(size, from) };
}

static Estimate estimate_above(const SearchSpace *space, const Candidate *before,
			       const Candidate *last)
{
	unsigned from = last->setting.size, size = MIN(3 * from, space->size_max);

	return (Estimate){ boundary_between(space, from, size, size),
			   last->speed.mean +
				   MIN(DEFAULT_SLOPE + slope(before, last), 1) * span(from, size) };
}

unsigned curve_next_size(const TuneSearch *search, const TuneSetting *line, double *ret_expected)
{
	const Candidate *before = NULL, *point = next_point(search, line, 0);
	const SearchSpace *space = &search->space;
	Estimate best = {};

	while (point) {
		const Candidate *next = next_point(search, line, point->setting.size);

		if (!before && candidate_works(point))
			consider(search, line, estimate_below(space, point, next), &best);
		if (!next && candidate_works(point))
			consider(search, line, estimate_above(space, before, point), &best);
		if (next && (candidate_works(point) || candidate_works(next)))
			consider(search, line, estimate_between(space, before, point, next), &best);
		before = point;
		point = next;
	}
	*ret_expected = best.expected;
	return best.size;
}
