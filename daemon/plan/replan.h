/* Places a lease anew that has lost CPUs, or whose parent has moved. */
#pragma once

#include "daemon/plan/plan.h"

/* The job's cpuset, inside the mask that it was launched from if any of that is left. */
Budget lease_budget_in(const Lease *lease, const Leases *leases, const Budget *cpuset);

/*
 * As much like before as can be: its size on its own nodes, else its size elsewhere, else what
 * there is. Of the input's caller only the budget and the limit count.
 */
int plan_again(const PlanInput *given, const Lease *lease, Plan *plan, Error *error);
