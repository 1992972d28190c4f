#include "daemon/model/priority.h"

#include <math.h>

#include "lib/fill.h"

/* The kernel's own figures: see sched(7). */
#define NICE_STEP 1.25
#define IDLE_FACTOR (3.0 / 1024)

double priority_own_factor(const Priority *priority)
{
	return priority->idle ? IDLE_FACTOR : pow(NICE_STEP, -priority->nice);
}

static unsigned common_groups(const Priority *a, const Priority *b)
{
	unsigned depth = 0;

	while (depth < MIN(a->group_count, b->group_count) &&
	       a->groups[depth].id == b->groups[depth].id)
		depth++;
	return depth;
}

bool priority_share_group(const Priority *a, const Priority *b)
{
	return common_groups(a, b) == MAX(a->group_count, b->group_count);
}

bool priority_equal(const Priority *a, const Priority *b)
{
	for (unsigned i = 0; i < a->group_count; i++)
		if (a->groups[i].factor != b->groups[i].factor)
			return false;
	return a->nice == b->nice && a->idle == b->idle && priority_share_group(a, b);
}

static double factor_at(const Priority *priority, unsigned depth)
{
	return depth < priority->group_count ? priority->groups[depth].factor
					     : priority_own_factor(priority);
}

/* The kernel compares two threads' weights at the first level where their groups differ. */
bool priority_gives_way(const Priority *light, unsigned threads, const Priority *heavy)
{
	unsigned depth = common_groups(light, heavy);

	return OUTWEIGHING_RATIO * factor_at(light, depth) *
		       (depth < light->group_count ? 1 : threads) <=
	       factor_at(heavy, depth);
}
