#include "follow/split.h"

#include "lib/clock.h"
#include "lib/demand.h"

/* A part grows again only after this long, so that a pause between requests changes nothing. */
#define CLAIM_TIME (400 * USEC_PER_MSEC)
/* The share of their parts that workers use if they really run at the same time. */
#define CONCURRENT_USE 0.75

static unsigned share_beside(Claim claim, unsigned total)
{
	return MAX((total - MIN(claim.cores, total)) / (claim.equals + 1), 1U);
}

unsigned split_share(const Split *split, unsigned total)
{
	return share_beside(split->claim, total);
}

/* Workers that take turns are each best served by all the cores, though all look busy. */
static bool fill_their_parts(double use, Claim claim, unsigned total)
{
	unsigned parts = share_beside(claim, total) * (claim.equals + 1) + claim.cores;

	return use >= CONCURRENT_USE * MIN(parts, total);
}

void split_update(Split *split, const Uses *uses, unsigned total, uint64_t now)
{
	unsigned share = split_share(split, total);
	double light = 0, all = 0;
	Claim claim = {};

	ARRAY_FOREACH(use, uses->others, uses->count) {
		all += *use;
		/* A data loader's one thread must not cost its trainer half the cores. */
		if (*use < MAX(uses->own / 2, CORE_DEMAND))
			light += *use;
		else
			claim.equals++;
	}
	claim.cores = (unsigned)(light + 0.5);
	if (all >= CORE_DEMAND)
		split->busy_until = now + CLAIM_TIME;
	split->others_are_busy = now < split->busy_until;

	if (!uses->crowded && !(share < total && fill_their_parts(uses->own + all, claim, total)))
		claim = (Claim){};
	if (share_beside(claim, total) <= share || now > split->claim_ends) {
		split->claim = claim;
		split->claim_ends = now + CLAIM_TIME;
	}
}
