/*
 * How the busy processes of one job split its cores. Each works out its own part. Pure.
 *
 * A team is a process that follows, and would use more than an even share. Teams claim the board
 * while they work, so the cores are split among those that work at this moment. Any other process
 * is judged by the CPU time that it has lately used.
 */
#pragma once

#include "lib/board.h"
#include "lib/report.h"

/* What the processes take that are judged by their CPU time. */
typedef struct Taken {
	unsigned cores;  /* of those that use far less than this process */
	unsigned equals; /* the rest, which get the same share as this process */
} Taken;

typedef struct Teams {
	pid_t pids[REPORTS_MAX];
	unsigned count;
	unsigned busy; /* of them, by their CPU time */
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
