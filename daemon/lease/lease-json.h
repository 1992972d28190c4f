/* Leases and placements as JSON: for callers, and for the lease folder. */
#pragma once

#include "daemon/plan/plan.h"

extern const char *const lease_kind_names[LEASE_KIND_COUNT];
extern const char *const lease_state_names[LEASE_STATE_COUNT];
extern const char *const basis_names[BASIS_COUNT];

void lease_free(Lease *lease);
DEFINE_CLEANUP(Lease *, lease_free)

/* Type Lease of the interface, which any user may see. */
json_t *lease_to_json(const Lease *lease);

/* Type Placement of the interface, with the job's variables. `lease` is NULL for advice. */
json_t *placement_to_json(const Topology *topology, const Placement *placement, const char *lease,
			  unsigned instance, unsigned instances);

/* A later version reads what an earlier one stored: fields are only ever added. */
json_t *lease_to_stored(const Lease *lease);
int lease_from_stored(const json_t *object, const Topology *topology, Lease **ret_lease);
