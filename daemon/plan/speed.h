/* How fast a plan is expected to be, and so in which precision. */
#pragma once

#include "daemon/plan/size.h"

/* For placements that `host` has taken. `layout` has a speed where they were measured together. */
void speed_expect(const HostState *host, const Choice *layout, Plan *plan);
