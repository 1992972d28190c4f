/* Plans and leases in the interface's types. */
#pragma once

#include "daemon/api/api.h"

/* Type Lease, which any user may see. */
json_t *describe_lease(const Topology *topology, const Lease *lease);
/* An array of them, without the tickets. */
json_t *describe_leases(const Topology *topology, const Leases *leases);

/* The reply to Plan; with `leases`, which may be NULL, that to Launch and Reserve. */
json_t *describe_plan(const Api *api, const Plan *plan, const Leases *leases);
/* The same with the profile, its variables and any near miss added. */
json_t *describe_plan_with_profile(const Api *api, const Plan *plan, const Leases *leases,
				   const ProfileMatch *match);

/* Adds the path of the lease's page, where it has one. */
void describe_page(const Api *api, const Lease *lease, json_t *reply);

/* For a job that is about to get its variables: a page, or during a pause none. */
void prepare_for_job(const Api *api, Lease *lease);
