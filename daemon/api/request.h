/* From a call's parameters to what the caller asks for. */
#pragma once

#include "daemon/api/call.h"

/* Reads whichever of its fields the call has. Clear `wanted` even after a failure. */
int call_read_request(const Call *call, PlacementRequest *wanted, Error *error);

/* The rest need a transaction of the table. */

/* Makes the request draw on the lease that the caller runs in, if there is one. */
void call_find_parent(const Call *call, PlacementRequest *wanted);

/* The lease that the parameter "lease" names, if it is the caller's to act on. */
int call_find_lease(const Call *call, const Lease **ret_lease, Error *error);
bool call_may_change(const Call *call, const Lease *lease);
/* Returns -EINVAL, and says that the lease is taken up already. */
int refuse_taken_up(const Lease *lease, Error *error);

/* Grants the plan and ends the call, or returns a negative errno. */
typedef int (*Grant)(Call *call, const PlacementRequest *wanted, const Plan *plan, Error *error);

/* Plans and grants the request now, or if it asks for that, when there is room. */
int call_submit(Call *call, PlacementRequest *wanted, Grant grant, Error *error);
