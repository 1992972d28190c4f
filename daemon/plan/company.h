/* Imagined jobs, for asking how several jobs would divide a host while all of them work. */
#pragma once

#include "daemon/plan/plan.h"

#define COMPANY_MAX 256

/* Copies of the host's leases, and then the imagined ones. */
typedef struct Company {
	Leases leases;
	size_t real_count;
} Company;

int company_start(const Leases *real, Company *company);
void company_clear(Company *company);

/* Plans beside the company, which the job then joins. Fails as plan_place() does. */
int company_add(Company *company, const PlanInput *given, Plan *ret_plan, Error *error);
