/* The host's processes, and which lease each belongs to. */
#pragma once

#include "daemon/model/lease.h"

typedef struct CensusEntry {
	ProcessId id;
	pid_t parent, group, session; /* as first seen */
	ino_t inode;                  /* of its folder in /proc: another one means a reused pid */
	bool fresh;                   /* no assignment has seen it yet */
	Lease *owner;                 /* valid only inside census_assign() */
} CensusEntry;

/* Zeroed, it is empty. */
typedef struct Census {
	CensusEntry *entries; /* by pid */
	size_t count;
} Census;

void census_clear(Census *census);

/* Lists /proc, and reads only the processes that are new. */
int census_refresh(Census *census);

CensusEntry *census_find(const Census *census, pid_t pid);

/*
 * Brings the descendants of every running lease up to date, and sets `unsaved` where they changed.
 * A process belongs to one lease: the youngest that was taken for it, else the one that it was seen
 * in before, else its parent's. `draft`, which may be NULL, is a lease that is not in the ledger.
 */
int census_assign(Census *census, const Leases *leases, Lease *draft);

/* The lease of a process whose parent exited before it was seen, or NULL. */
Lease *census_trace_orphan(const Census *census, const CensusEntry *entry, const Leases *leases);
