/*
 * Once a second, the service looks at what it has leased: it follows each job's descendants, puts
 * back threads that have left their lease, reacts to cpusets and hotplug, and lets leases grow.
 * An embedded daemon has only the census.
 */
#pragma once

#include "daemon/manager.h"

typedef struct KeeperTotals {
	uint64_t repairs, migrated_bytes;
} KeeperTotals;

int keeper_new(Manager *manager, Keeper **ret_keeper);
void keeper_free(Keeper *keeper);

/* The cores of these CPUs have changed hands: no lease grows onto them for a while. */
void keeper_stir(Keeper *keeper, const IdSet *cpus);

/* The rest need a turn of the ledger. */

/* Updates the descendants of every lease, and of `draft`, which may be NULL. */
int keeper_take_census(Keeper *keeper, Lease *draft);

void keeper_note_resize(Keeper *keeper, Lease *lease, const Placement *before);
void keeper_count_migration(Keeper *keeper, Lease *lease, uint64_t bytes);

/* Since the service started. Embedded, those of the present leases. */
KeeperTotals keeper_totals(const Keeper *keeper);
