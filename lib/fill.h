/*
 * How many cores each job gets: a water-fill. The allocator runs it over all jobs, for their
 * shares. A job's hook runs it over those that work at that moment. Pure.
 *
 * Floors that are held come first. Then each next core goes to the user who has fewest, and there
 * to the job that has fewest for its weight. Jobs that are past their knee come last, and ties go
 * to the earlier bid.
 */
#pragma once

#include "lib/base.h"

typedef struct Bid {
	uint32_t user;
	unsigned weight;
	unsigned floor; /* it gets so many at once, or none */
	bool holds_floor;
	unsigned knee; /* more gain it little */
	unsigned most;
	unsigned step;  /* its workers, which each get as many */
	unsigned spare; /* beside theirs */

	unsigned cores; /* the result */

	/* The fill's own. */
	struct Bid *users_first;
	unsigned users_cores;
	bool closed;
} Bid;

/* Sets aside `count` more cores for a bid, or returns false and none. */
typedef bool (*TakeCores)(const Bid *bid, unsigned count, void *userdata);

void fill(Bid *bids, size_t count, TakeCores take, void *userdata);

/*
 * How many of `cores` a job should use. Kernels split their work in halves, so a team of over three
 * is even. Above 16 it is a multiple of 8, or else of 4, where that leaves under a tenth unused.
 */
unsigned bid_round(const Bid *bid, unsigned cores);
