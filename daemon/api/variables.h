/* The variables that a job is started with. */
#pragma once

#include "daemon/model/placement.h"

/* Type Placement of the interface, with the variables. `lease` is NULL for a mere plan. */
json_t *describe_placement(const Topology *topology, const Placement *leased,
			   const Request *request, const char *lease, unsigned instance,
			   unsigned instances);
