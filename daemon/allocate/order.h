/* What a caller asks for, from a call's parameters to a plan and its leases. */
#pragma once

#include "daemon/api/call.h"
#include "daemon/plan/plan.h"

typedef enum IfFull {
	IF_FULL_FAIL,
	IF_FULL_WAIT,
	IF_FULL_SHARE,
	IF_FULL_COUNT,
} IfFull;

/* It holds no pointer into the ledger, so it can wait from one turn to the next. */
typedef struct Order {
	Request request; /* with the defaults filled in */
	Budget budget;
	Records records;      /* the caller's own, which stand in for the stored ones */
	ProfileMatch profile; /* its shape has no cores where none applies */
	uid_t uid;
	bool admin;
	char name[LEASE_NAME_MAX];
	char key[LEASE_KEY_MAX];
	char parent[LEASE_ID_MAX];   /* of the lease that it draws on */
	char replaced[LEASE_ID_MAX]; /* of a lease that it moves */
	IdSet preferred_nodes;
	IdSet own_load; /* CPUs that the job itself keeps busy */
	const char *size_reason;
	int current_cpu;
	unsigned ranks, inherited_threads;
	IfFull if_full;
	uint64_t wait_timeout;
	bool always_firm, count_jobs;
} Order;

void order_init(const Manager *manager, const Request *request, Order *ret_order);
void order_clear(Order *order);

/* Reads whichever of its fields the call has. Clear the order even after a failure. */
int order_from_call(const Call *call, Order *order, Error *error);

/* `given` is the request before the defaults were filled in. */
int order_find_profile(const Call *call, const Request *given, Order *order, Error *error);

/* What plan_to_json() makes, with the profile, its variables and any near miss added. */
json_t *order_reply(const Manager *manager, const Order *order, const Plan *plan,
		    const Leases *leases);

/* These need a turn of the ledger. */

/* Makes the order draw on the lease that `pid` runs in, if there is one. */
void order_find_parent(Manager *manager, Order *order, pid_t pid);

/* Whether the lease was reserved with the key of this order. */
bool order_has_key_of(const Order *order, const Lease *lease);

int order_plan(Manager *manager, const Order *order, Plan *ret_plan, Error *error);

/*
 * Shrinks what the plan shrinks and adds its leases, all or none. Each takes its state, process and
 * expiry from `draft`. Free `ret_leases->items`.
 */
int order_commit(Manager *manager, const Order *order, const Plan *plan, const Lease *draft,
		 Leases *ret_leases, Error *error);

/* The reply to Plan; with `leases`, which may be NULL, that to Launch and Reserve. */
json_t *plan_to_json(const Manager *manager, const Plan *plan, const Leases *leases);

/* The same for leases that exist already. */
json_t *leases_to_reply(const Manager *manager, const Leases *leases, const char *reason);

/* The lease that the parameter "lease" names, if it is the caller's to act on. */
int lease_of_call(const Call *call, Lease **ret_lease, Error *error);

/* Returns -ERANGE unless a job with this budget could run on the lease. */
int lease_check_budget(const Lease *lease, const Budget *budget, Error *error);
