/*
 * Changes to the table, for allocate/change.c alone. They need a transaction, and notify no
 * subscriber.
 *
 * A folder that cannot be written fails no job: lease_table_problem() reports it, and the service
 * retries. A call fails only if the lease is useless unless stored, such as a reservation, and the
 * caller passes an `error`.
 */
#pragma once

#include "daemon/lease/table.h"

/* Stores a copy under a new id. */
int lease_table_add(LeaseTable *table, const Lease *draft, const Lease **ret_lease, Error *error);
/* A crash between these two leaves none of the leases that were added between them. */
void lease_table_begin_batch(LeaseTable *table);
void lease_table_end_batch(LeaseTable *table);

/* Makes `lease` a copy of `next`. `ret_before` gets the old value; the caller clears it. */
int lease_table_replace(LeaseTable *table, const Lease *lease, const Lease *next, Lease *ret_before,
			Error *error);
/* Takes over `members`, and stores them if they differ from the lease's. */
void lease_table_set_members(LeaseTable *table, const Lease *lease, ProcessIds *members);
void lease_table_set_following(LeaseTable *table, const Lease *lease, Following following);
void lease_table_set_use(LeaseTable *table, const Lease *lease, const Use *use);
void lease_table_set_budget(LeaseTable *table, const Lease *lease, const Budget *budget);
void lease_table_set_priority(LeaseTable *table, const Lease *lease, const Priority *priority);
void lease_table_set_bindings(LeaseTable *table, const Lease *lease, const OwnBindings *bound);
/* Sorts the seats. A job whose roster cannot be written runs as it would without one. */
void lease_table_write_roster(LeaseTable *table, Seat *seats, size_t count);
/* Stores the pause state, and rewrites every page. */
int lease_table_set_paused(LeaseTable *table, bool paused);
/* After the topology has changed, in which cores are numbered anew. */
void lease_table_renumber(LeaseTable *table);

/* If `why` is given, subscribers are notified before the lease is freed. */
void lease_table_remove(LeaseTable *table, const Lease *lease, const char *why);

void lease_table_announce(LeaseTable *table, const LeaseChange *change);
