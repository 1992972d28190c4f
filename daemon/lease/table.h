/*
 * Who holds which cores. The service keeps the lease folder to itself. Embedded daemons share one,
 * and take turns: each reads it anew in ledger_begin(), so no Lease pointer outlives a turn.
 */
#pragma once

#include "daemon/manager.h"
#include "daemon/model/lease.h"

int ledger_new(Manager *manager, Ledger **ret_ledger, Error *error);
void ledger_free(Ledger *ledger);

/* Why leases are in this process's memory alone, and what may follow; NULL when all is well. */
const char *ledger_problem(const Ledger *ledger);

/*
 * Starts a turn, in which no lease that has ended is left. Turns may nest. Use it as:
 *   _cleanup_(ledger_endp) Ledger *ledger = NULL;
 *   r = ledger_begin(manager->ledger, &ledger, error);
 */
int ledger_begin(Ledger *ledger, Ledger **ret_turn, Error *error);
void ledger_end(Ledger *ledger);
DEFINE_CLEANUP(Ledger *, ledger_end)

const Leases *ledger_leases(const Ledger *ledger);
Lease *ledger_find(const Ledger *ledger, const char *id);

/* Stores a copy under a new id, and watches its process. */
int ledger_add(Ledger *ledger, const Lease *draft, Lease **ret_lease, Error *error);

/* A crash between these two leaves none of the leases that were added between them. */
void ledger_begin_batch(Ledger *ledger);
void ledger_end_batch(Ledger *ledger);

/* Stores a changed lease, and tells those who care, with `why` for the log. */
int ledger_update(Ledger *ledger, Lease *lease, const char *why, Error *error);

/*
 * Stores a change that concerns nobody else, such as the descendants. A folder that cannot be
 * written fails no job: it becomes the ledger's problem, and the service keeps trying.
 */
int ledger_save(Ledger *ledger, const Lease *lease, Error *error);

/* Makes `process` the one that the lease lasts for. It stores nothing. */
void ledger_set_process(Ledger *ledger, Lease *lease, ProcessId process);

/* Leases that are nested in it keep their cores, and go on sharing them if it did. */
void ledger_remove(Ledger *ledger, Lease *lease, const char *why);

/* A descriptor for the job to inherit, or a negative errno. */
int ledger_hold(Ledger *ledger, const Lease *lease);

bool process_is_alive(ProcessId process);
