/* During a pause, leases are still booked, but jobs run as they would without numapin. */
#pragma once

#include "daemon/allocate/change.h"

/* Unpins all jobs, or pins them again. Needs a transaction. */
int allocator_set_paused(Allocator *allocator, bool paused, Error *error);
