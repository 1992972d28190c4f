/* A pause: leases go on as accounts, and their jobs run as they would without numapin. */
#pragma once

#include "daemon/allocate/change.h"

/* Lets all jobs go, or takes them back. It needs a transaction. */
int allocator_set_paused(Allocator *allocator, bool paused, Error *error);
