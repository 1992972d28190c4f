/* Plans and leases in the interface's types. */
#pragma once

#include "daemon/api/api.h"

/* Type Lease, which any user may see. */
json_t *describe_lease(const Topology *topology, const Lease *lease);
/* An array of type Lease, without the requests that wait in the queue. */
json_t *describe_leases(const Topology *topology, const Leases *leases);

/* The reply to Plan if `leases` is NULL, and otherwise to Launch or Reserve. */
json_t *describe_plan(const Api *api, const Plan *plan, const Leases *leases);
/* The same with the profile, its variables and any near miss added. */
json_t *describe_plan_with_profile(const Api *api, const Plan *plan, const Leases *leases,
				   const ProfileMatch *match);

/* Adds the path of the lease's page, where it has one. */
void describe_page(const Api *api, const Lease *lease, json_t *reply);

/* Names the page of a job that is about to start. During a pause, marks the lease bare instead. */
void prepare_for_job(const Api *api, Lease *lease);
