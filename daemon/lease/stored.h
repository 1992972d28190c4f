/* A lease as its file has it. A later version reads an earlier one's: fields are only added. */
#pragma once

#include "daemon/model/lease.h"

json_t *lease_to_stored(const Lease *lease);
/* Returns -EINVAL for what is no lease. Clear `lease` even after a failure. */
int lease_from_stored(const json_t *object, const Topology *topology, Lease *lease);
