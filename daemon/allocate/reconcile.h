/* Makes the leases what the allocator says. These need a transaction. */
#pragma once

#include "daemon/allocate/change.h"

/* Applies the difference, and writes the roster. Call it after any change. */
void allocator_reconcile(Allocator *allocator);

/* Where no monitor runs: reconciles, and pins workers. */
void allocator_reconcile_once(Allocator *allocator);
