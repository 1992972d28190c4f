/* The allocator's working state, and its one way to divide cores among jobs. All are core sets. */
#pragma once

#include "daemon/plan/allocation.h"
#include "daemon/plan/bounds.h"

/* The cores that a user with a limit runs on. */
typedef struct Account {
	uid_t uid;
	IdSet cores;
} Account;

typedef enum Role {
	ROLE_FIXED,
	ROLE_ELASTIC,
	ROLE_BACKGROUND,
} Role;

typedef struct Job {
	const Lease *lease;
	Role role;
	Account *account; /* NULL without a limit */
	unsigned limit;
	IdSet reach;
	IdSet had_mask;
	IdSet had, liked; /* the share that it would keep, and the cores that it would add */
	Bid bid;
	bool lends; /* lends its cores to background jobs whenever it holds no claim */

	/* The result. */
	LeaseKind kind;
	IdSet share, mask;
	bool starved;
	bool cornered; /* it cannot wait, so other jobs leave its one core to it */
} Job;

/* The leases that draw on one parent, or on the host. */
typedef struct Arena {
	const AllocationInput *input;
	const Topology *topology;
	const Lease *parent;
	Job *jobs;
	size_t job_count;
	Account *accounts;
	size_t account_count;
	IdSet cores;
	IdSet owned; /* by the leases as they are now */
} Arena;

#define JOBS_FOREACH(job, arena, of_role)                                                          \
	ARRAY_FOREACH(job, (arena)->jobs, (arena)->job_count)                                      \
		if (job->role == (of_role))

/*
 * Adds up to `count` of the `offered` cores to `cores`, within the user's limit, and returns how
 * many. This is the one ranking: the job's present cores, fast ones, those in its nodes and L3
 * groups, and those that nobody owns.
 */
unsigned job_take(const Arena *arena, Job *job, const IdSet *offered, unsigned count, IdSet *cores);

/* Gives the jobs of one role disjoint shares of their reaches, by their bids: see lib/fill.h. */
int arena_deal(Arena *arena, Role role);

/* How a core suits a job that has none of its own and cannot wait: see cornered.c. */
typedef enum Corner {
	CORNER_HARMLESS,     /* the kernel lets the jobs there come first */
	CORNER_OWNERS_YIELD, /* the jobs there can do without the core */
	CORNER_NONE,
} Corner;

typedef struct Corners {
	IdSet spared, unfit;
} Corners;

Corners arena_find_corners(const Arena *arena, const Job *job);

static inline Corner corner_at(const Corners *corners, int core)
{
	return id_set_has(&corners->unfit, core)    ? CORNER_NONE
	       : id_set_has(&corners->spared, core) ? CORNER_OWNERS_YIELD
						    : CORNER_HARMLESS;
}

/* How many of its cores the job leaves to cornered jobs. */
unsigned arena_cores_lost(const Arena *arena, const Job *job);

/* Step 4 of allocation.h, once the other jobs have their masks. */
int arena_place_background(Arena *arena);

/* Adds the seats of the jobs whose masks overlap. */
int arena_list_seats(const Arena *arena, Allocation *allocation);
