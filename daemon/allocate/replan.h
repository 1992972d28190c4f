/* Finds other cores for leases that cannot stay. These need a transaction of the table. */
#pragma once

#include "daemon/allocate/change.h"

/* Places a lease anew, and then those that are nested in it. */
int allocator_replan(Allocator *allocator, const Lease *lease, bool is_repair, const char *why,
		     Error *error);

/* Places anew the leases nested in `parent` that are no longer inside it. */
void allocator_replan_nested(Allocator *allocator, const Lease *parent);
