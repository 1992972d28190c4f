/* Which lease each process belongs to. */
#pragma once

#include "daemon/process/table.h"

/*
 * A process belongs to one lease: the youngest that was taken for it, else the one that it was seen
 * in before, else its parent's, else the one that its clues lead to. `draft` may be NULL.
 */
void members_assign(ProcessTable *table, const Leases *leases, const Lease *draft);

/* Appends what the last assignment gave the lease, its own process first. */
int members_list(const ProcessTable *table, const Lease *lease, ProcessIds *members);
