/*
 * Who holds which cores. The service keeps its lease folder to itself. Embedded daemons share one:
 * each transaction locks it and reads it anew, so no Lease pointer outlives a transaction.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/config/config.h"
#include "daemon/model/lease.h"
#include "lib/board.h"
#include "lib/report.h"

typedef struct LeaseTable LeaseTable;

/* The table lives in memory until one of the next two gives it a folder. */
int lease_table_new(sd_event *event, const Topology *topology, LeaseTable **ret_table);
int lease_table_own_folder(LeaseTable *table, const char *path, Error *error);
/* An unusable folder fails no job: lease_table_problem() reports it. */
void lease_table_share_folder(LeaseTable *table, const char *path);
void lease_table_free(LeaseTable *table);
DEFINE_CLEANUP(LeaseTable *, lease_table_free)

/* Whether other daemons change the leases too, of which no subscriber hears. */
bool lease_table_is_shared(const LeaseTable *table);

bool lease_table_is_paused(const LeaseTable *table);

/* Why leases are in this process's memory alone, and what may follow; NULL when all is well. */
const char *lease_table_problem(const LeaseTable *table);

/*
 * Transactions may nest. Use them as:
 *   _cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
 *   r = lease_table_begin(table, &transaction, error);
 */
int lease_table_begin(LeaseTable *table, LeaseTable **ret_transaction, Error *error);
void lease_table_end(LeaseTable *table);
DEFINE_CLEANUP(LeaseTable *, lease_table_end)

const Leases *lease_table_leases(const LeaseTable *table);
const Lease *lease_table_find(const LeaseTable *table, const char *id);
/* The host's cores that are neither leased nor reserved by the settings. */
IdSet lease_table_free_cores(const LeaseTable *table, const Config *config);

/* A descriptor that keeps the lease alive in whichever processes it ends up, or an errno. */
int lease_table_hold(const LeaseTable *table, const Lease *lease);
/* Whether any process has such a descriptor. It needs no transaction. */
bool lease_table_is_held(const LeaseTable *table, const char *id);

/* Returns -ENOENT where the lease has no page. */
int lease_table_page_path(const LeaseTable *table, const Lease *lease, char path[static PATH_MAX]);
void lease_table_read_reports(const LeaseTable *table, const Lease *lease, Reports *ret_reports);
void lease_table_read_claims(const LeaseTable *table, Claims *ret_claims);

typedef enum LeaseEvent {
	LEASE_ADDED,
	LEASE_CHANGED,
	LEASE_REMOVED,
} LeaseEvent;

typedef struct LeaseChange {
	LeaseEvent event;
	const Lease *lease;
	const Lease *before; /* only of LEASE_CHANGED */
	const char *why;     /* for the log and for Watch */
	bool requested;      /* a caller has placed the job anew */
} LeaseChange;

/* Any handler may be NULL. */
typedef struct Subscriber {
	/* A transaction has begun that is nested in none. */
	void (*begun)(void *userdata);
	/* Not called for waiting requests. It may read the table, and must not change it. */
	void (*changed)(const LeaseChange *change, void *userdata);
	/* From the event loop, once after any number of changes, before the next call is heard. */
	void (*settled)(void *userdata);
	void *userdata;
} Subscriber;

/* The newest subscriber is told first. It has to outlast the table's last change. */
int lease_table_subscribe(LeaseTable *table, Subscriber subscriber);

/* Schedules `settled` although no lease changed here, as cores may be free for other reasons. */
void lease_table_wake(LeaseTable *table);
