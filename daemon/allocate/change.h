/*
 * The only writer of leases. Every function here needs a transaction of the table.
 *
 * Grant, activate and move each store leases, move threads and tell the subscribers. On failure
 * they undo all of that.
 *
 * A `move` argument comes from a re-pin and has been surveyed; every thread must follow it. Without
 * a `move`, a starting job is pinned if that is allowed, and the result is then 1.
 */
#pragma once

#include "daemon/allocate/allocator.h"
#include "daemon/process/following.h"
#include "daemon/process/move.h"

/* Shrinks what the plan shrinks, and adds a copy of `draft` for each of its placements. */
int allocator_grant(Allocator *allocator, const Plan *plan, const Lease *draft, Move *move,
		    Leases *granted, Error *error);

/* Puts a job on a reservation, which becomes `next`. A lease that a moved job had is released. */
int allocator_activate(Allocator *allocator, const Lease *reservation, const Lease *next,
		       Move *move, Error *error);

/* Shrinks what the plan shrinks, and makes the lease `next`. `plan` may be NULL. */
int allocator_move(Allocator *allocator, const Lease *lease, const Lease *next, const Plan *plan,
		   Move *move, const char *why, Error *error);

/* Removes the lease. Its job keeps running, and nested leases keep their cores. */
void allocator_release(Allocator *allocator, const Lease *lease, const char *why);

/* For what moves no core: counters and flags. Subscribers hear of it only with a `why`. */
void allocator_amend(Allocator *allocator, const Lease *lease, const Lease *next, const char *why);

/* Scans /proc, and brings the members of every lease up to date. `draft` may be NULL. */
int allocator_find_members(Allocator *allocator, Lease *draft);
/* Like allocator_find_members(), but uses the last scan. */
int allocator_assign_members(Allocator *allocator, Lease *draft);

/* Sets the masks of the threads, and changes no lease: for repairs and for stragglers. */
int allocator_move_threads(Allocator *allocator, Move *move, Error *error);
/* Starts a move of all the job's threads from the `cpus` that it has. */
int allocator_survey(const Allocator *allocator, Move *move, const IdSet *cpus);

/*
 * The rules for a job's own bindings during an automatic move. `given` is the mask that the threads
 * were last given.
 */
Bindings allocator_bindings(const Allocator *allocator, const Lease *lease, const IdSet *given);
/* Records the job's own bindings that an automatic move has found. */
void allocator_note_bindings(Allocator *allocator, const Lease *lease, const Move *move);

/* Brings `following` up to date. `demand` is the job's and has just finished, or is NULL. */
void allocator_read_reports(Allocator *allocator, const Lease *lease, const Demand *demand);
void allocator_set_use(Allocator *allocator, const Lease *lease, const Use *use);

/* Reads the job's cpuset and quota, for the allocator. */
void allocator_read_budget(Allocator *allocator, const Lease *lease);
void allocator_read_priority(Allocator *allocator, const Lease *lease);
/* Reads the budgets and priorities that the allocator needs and has not read yet. */
void allocator_read_new_jobs(Allocator *allocator);

void allocator_write_roster(Allocator *allocator, Seat *seats, size_t count);

/* After the topology has changed. */
void allocator_renumber_cores(Allocator *allocator);

/* Only stores the flag. allocator_set_paused() also moves the threads. */
int allocator_store_pause(Allocator *allocator, bool paused);
/* Tells the subscribers that the job's threads have new masks, though its lease is the same. */
void allocator_announce_move(Allocator *allocator, const Lease *lease, const char *why);
