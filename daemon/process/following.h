/* Whether a job follows its lease: what its processes report, against what their threads do. */
#pragma once

#include "daemon/process/demand.h"
#include "lib/report.h"

/* Without a `demand`, the last count of fixed threads stands. */
void following_update(Following *following, const Reports *reports, const Demand *demand);
