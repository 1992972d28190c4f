/* Runs the planner and the allocator on the leases as they are. These need a transaction. */
#pragma once

#include "daemon/allocate/change.h"
#include "daemon/plan/company.h"

int allocator_plan(Allocator *allocator, const PlacementRequest *wanted, Plan *ret_plan,
		   Error *error);

/* Plans beside the imagined jobs of `company`, and adds this job to it. `company` may be NULL. */
int allocator_plan_in(Allocator *allocator, const PlacementRequest *wanted, Company *company,
		      Plan *ret_plan, Error *error);

/* Runs the allocator, applies its changes, and writes the roster. Call it after any change. */
void allocator_reconcile(Allocator *allocator);

/* Where no monitor runs: reconciles, and pins workers. */
void allocator_reconcile_once(Allocator *allocator);
