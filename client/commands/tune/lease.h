/*
 * The cores that a tune runs on. It leases all the free ones for as long as it lasts, so that every
 * trial meets the same machine, and the planner places each trial inside that lease.
 */
#pragma once

#include "client/calls/client.h"
#include "lib/budget.h"
#include "lib/request.h"

/* The nodes or the sockets that the lease has cores in. */
typedef struct Domains {
	unsigned count;
	unsigned fewest, most; /* the lease's cores in one domain */
} Domains;

typedef struct TuneLease {
	unsigned cores;
	unsigned siblings; /* CPUs of a core that may be used */
	Domains nodes, sockets;

	char fingerprint[64];
	Budget budget;
	json_t *placement; /* of the lease */
	json_t *records;   /* probe results that the service does not store; may be NULL */
} TuneLease;

/* Probes first, where that is allowed and needed. The lease lasts as long as this process. */
int tune_lease_take(const Request *request, bool may_probe, TuneLease *lease, Error *error);
void tune_lease_clear(TuneLease *lease);

/* The reply to Plan inside the lease. `nodes` above 1 spreads each instance over that many. */
int tune_lease_plan(const TuneLease *lease, const Request *request, unsigned nodes,
		    json_t **ret_reply, Error *error);
