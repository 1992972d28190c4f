/* What the allocator makes of a plan's placements, and of their neighbours. */
#pragma once

#include "daemon/plan/plan.h"

/* Gives each placement its share and its mask, and lists the leases that lose cores to them. */
int plan_divide(const PlanInput *input, Plan *plan);
