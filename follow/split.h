/*
 * How the busy processes of one job split its cores. Each works out its own part. Pure.
 *
 * A team is a process that follows, works in parallel, and would use more than an even share. Teams
 * claim the board while they work, so the cores are split among those that work at this moment.
 * Any other process is judged by the CPU time that it has lately used.
 */
#pragma once

#include "lib/board.h"
#include "lib/report.h"

/* What the processes take that are judged by their CPU time. */
typedef struct Taken {
	unsigned cores;  /* of those that use far less than this process */
	unsigned equals; /* the rest, which get the same share as this process */
} Taken;

/* A job with more workers has no teams. Their claims would fill the board, which all jobs read. */
#define TEAMS_MAX 32

typedef struct Teams {
	pid_t pids[TEAMS_MAX];
	unsigned count;
	unsigned busy;     /* how many of them have used CPU time since the last look */
	bool needs_claims; /* another process has worked lately, and may be looking for claims */
} Teams;

/* Zeroed, no other worker takes anything. */
typedef struct Split {
	Teams teams;
	Taken taken;
	uint64_t taken_until, busy_until;
	bool others_are_busy; /* teams aside */
} Split;

/* Since the last look, in CPUs. */
typedef struct Uses {
	double own;
	const double *others;
	const Report *reports; /* of the others */
	size_t count;
	bool crowded; /* this process has had to wait for a CPU */
} Uses;

/* `now` is on the clock of the reports' seconds. */
void split_update(Split *split, const Uses *uses, unsigned total, uint64_t now);

/* The part of `total` threads that this process has while no other team works. */
unsigned split_share(const Split *split, unsigned total);

unsigned teams_at_work(const Teams *teams, const Claims *claims);
