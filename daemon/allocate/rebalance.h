/* Hands out the cores that nobody uses, by growth and by loans. These need a transaction. */
#pragma once

#include "daemon/allocate/change.h"

/* Lets the `candidates` grow onto free cores, but for those of the `withheld` CPUs. */
void allocator_grow(Allocator *allocator, const Leases *candidates, const IdSet *withheld);

/* Ends and begins loans, by each lease's `use`. Returns what plan_loans() does. */
IdSet allocator_lend(Allocator *allocator);

/* Grows, lends and pins workers, once, where no monitor does that. */
void allocator_rebalance(Allocator *allocator);
