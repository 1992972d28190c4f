/* Plans on cores that were chosen before the job came: a reservation's, or a pool's. */
#pragma once

#include "daemon/plan/plan.h"

/* The lease as it is. Returns -ERANGE unless a job with the input's budget could run on it. */
int plan_as_reserved(const PlanInput *input, const Lease *lease, Plan *plan, Error *error);

/* The same for a launch, whose request still counts. `given` is that without the defaults. */
int plan_take_up(const PlanInput *input, const Request *given, const Lease *lease, Plan *plan,
		 Error *error);

/* A job without a size has the whole pool, beside the instance that it replaces. */
bool plan_wants_whole_pool(const Request *request);
/* The pool is the input's parent. */
int plan_whole_pool(const PlanInput *input, const Request *given, Plan *plan, Error *error);
