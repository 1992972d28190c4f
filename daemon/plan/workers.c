#include "daemon/plan/workers.h"

typedef enum PartClaim {
	CLAIM_FORMER, /* the part that it had, unless it has moved itself away */
	CLAIM_INSIDE, /* the part that it has pinned itself to */
	CLAIM_ANY,
	CLAIM_COUNT,
} PartClaim;

/* Hysteresis: current workers count double. */
static uint64_t weight(const Child *child)
{
	return child->used * (child->former_part == NO_PART ? 1 : 2);
}

/* 0 for children of one process that run the same program. */
static int by_family(const Child *first, const Child *second)
{
	return first->parent != second->parent ? first->parent - second->parent
					       : strcmp(first->name, second->name);
}

static int by_family_and_weight(const void *a, const void *b)
{
	const Child *first = a, *second = b;
	int order = by_family(first, second);

	return order ? order : (weight(first) < weight(second)) - (weight(first) > weight(second));
}

/*
 * Finds the `workers` siblings whose least busy member has the most CPU time. Returns the first of
 * them, or NULL if no family is large enough.
 */
static Child *find_workers(Child *children, size_t count, unsigned workers)
{
	Child *best = NULL;

	for (size_t i = 0; i + workers <= count; i++) {
		const Child *last = &children[i + workers - 1];

		if ((i == 0 || by_family(&children[i - 1], &children[i]) != 0) &&
		    by_family(last, &children[i]) == 0 &&
		    (!best || weight(last) > weight(&best[workers - 1])))
			best = &children[i];
	}
	return best;
}

static bool claims(const Child *child, PartClaim claim, int part, const IdSet *cpus)
{
	if (claim == CLAIM_FORMER)
		return child->former_part == part && id_set_overlaps(cpus, &child->mask);
	return claim == CLAIM_ANY || id_set_contains(cpus, &child->mask);
}

void plan_workers(const Topology *topology, const Placement *placement, Child *children,
		  size_t count)
{
	IdSet taken = {};
	Child *workers;

	if (count == 0)
		return;
	qsort(children, count, sizeof(*children), by_family_and_weight);
	workers = find_workers(children, count, placement->workers);
	/* While a worker is being restarted, the others keep their parts. */
	ARRAY_FOREACH(child, children, count)
		child->part = workers || child->former_part >= (int)placement->workers
				      ? NO_PART
				      : child->former_part;
	for (PartClaim claim = 0; workers && claim < CLAIM_COUNT; claim++)
		for (int part = 0; part < (int)placement->workers; part++) {
			IdSet cpus;

			if (id_set_has(&taken, part))
				continue;
			cpus = placement_worker_reach(topology, placement, part);
			ARRAY_FOREACH(worker, workers, placement->workers)
				if (worker->part == NO_PART && claims(worker, claim, part, &cpus)) {
					worker->part = part;
					id_set_add(&taken, part);
					break;
				}
		}
}
