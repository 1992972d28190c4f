/* How the busy processes of one job split its cores. Each works out its own part. Pure. */
#pragma once

#include "lib/base.h"

/* What the others take. */
typedef struct Claim {
	unsigned cores;  /* of those that use far less than this process */
	unsigned equals; /* the rest, with which it goes even shares */
} Claim;

/* Zeroed, no other worker takes anything. */
typedef struct Split {
	Claim claim;
	uint64_t claim_ends, busy_until;
	bool others_are_busy;
} Split;

/* Since the last look, in CPUs. */
typedef struct Uses {
	double own;
	const double *others;
	size_t count;
	bool crowded; /* this process has had to wait for a CPU */
} Uses;

void split_update(Split *split, const Uses *uses, unsigned total, uint64_t now);

/* This process's part of `total` threads. */
unsigned split_share(const Split *split, unsigned total);
