/* Hands free cores back to the leases that have fewer than they can use. Pure. */
#pragma once

#include "daemon/plan/plan.h"

typedef struct Grower {
	const Lease *lease;
	Budget budget; /* as it is now */

	IdSet cores; /* the result; empty for a shared lease that stays as it is */
	bool grows;
	Placement placement; /* the new one, if it grows */
} Grower;

typedef struct RegrowInput {
	const Topology *topology;
	const Leases *leases;
	IdSet withheld_cpus;                   /* their cores go to nobody */
	IdSet busy_cpus;                       /* their cores go last */
	unsigned user_limit, containers_limit; /* see lease_core_limit() */
} RegrowInput;

/* The most that it has had, or unless it is firm, its best size. */
unsigned lease_cores_to_grow_to(const Lease *lease);
/* The same, as far as the budget's quota allows. */
unsigned lease_most_cores(const Topology *topology, const Lease *lease, const Budget *budget);

/* The cores that the budget and its request allow, and those of them that are on its nodes. */
IdSet lease_cores_allowed(const Topology *topology, const Lease *lease, const Budget *budget);
IdSet lease_cores_in_reach(const Topology *topology, const Lease *lease, const Budget *budget);

/* Whether it is short of cores, or shares them. */
bool lease_wants_cores(const Lease *lease);

/* Whether the parent, or for NULL the host, has any core to hand out. */
bool regrow_has_cores(const RegrowInput *input, const Lease *parent);

/* The kind that a lease has once its cores are its own. */
LeaseKind lease_own_kind(const Lease *lease);

/*
 * The smallest lease gets the next core, on its own nodes. A shared lease counts as having none,
 * and changes only if it can have cores of its own: all of an exact size, or half of any other and
 * no less than its floor.
 */
void plan_regrow(const RegrowInput *input, Grower *growers, size_t count);
