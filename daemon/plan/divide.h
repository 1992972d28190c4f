/* What the allocator makes of a plan's placements, and of their neighbours. */
#pragma once

#include "daemon/plan/plan.h"

AllocationInput plan_allocation_input(const PlanInput *input);

/* A lease without an id for one placement. It points into itself, and needs no clearing. */
void lease_draft(const PlanInput *input, const Placement *placement, Lease *draft);

/* Gives each placement its share and its mask, and lists the leases that lose cores to them. */
int plan_divide(const PlanInput *input, Plan *plan);
