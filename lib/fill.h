/*
 * How many cores each job gets: a water-fill. The allocator runs it over all jobs, for their
 * shares. A job's hook runs it over those that work at that moment. Pure.
 *
 * Floors that are held come first. Then each next core goes to the user who has fewest for their
 * weight, and there to the job that has fewest for its own. A user weighs what the weightiest of
 * their jobs that want more does, so more jobs gain nothing. Jobs that are past their knee come
 * last, and ties go to the earlier bid.
 *
 * Every user and job gets a first core before any gets a second, unless it is outweighed.
 */
#pragma once

#include "lib/base.h"

/* A job is outweighed by one that has so many times its weight. */
#define OUTWEIGHING_RATIO 8

typedef struct Bid Bid;

/* Of a user or a job. */
typedef struct Portion {
	unsigned weight, cores;
	unsigned heaviest; /* of those with which it is compared */
} Portion;

struct Bid {
	uint32_t user;
	unsigned weight, weight_among_users; /* with 0, it gets only what all others leave */
	unsigned floor;                      /* its least size, granted whole or not at all */
	bool holds_floor;
	unsigned knee; /* the size above which more cores gain little */
	unsigned most;
	unsigned step;  /* the number of workers, which all get equally many cores */
	unsigned spare; /* cores in addition to the workers' */

	/* The result. */
	unsigned cores;
	unsigned outweighed; /* by this ratio; 0 where it is not */

	/* The fill's own. */
	unsigned next; /* its next size; 0 once it is closed */
	Bid *users_first;
	/* Only in a user's first bid. */
	Portion users;
	unsigned users_heaviest; /* of their jobs */
	const Bid *users_leader; /* the weightiest that wants more */
	Bid *users_best;
};

/* Sets aside `count` more cores for a bid. If it cannot, it takes none and returns false. */
typedef bool (*TakeCores)(const Bid *bid, unsigned count, void *userdata);

void fill(Bid *bids, size_t count, TakeCores take, void *userdata);

/*
 * How many of `cores` a job should use. Kernels split their work in halves, so a team of over three
 * is even. Above 16 it is a multiple of 8, or else of 4, where that leaves under a tenth unused.
 */
unsigned bid_round(const Bid *bid, unsigned cores);
