/* Lets a job of many processes grow onto further nodes, and keeps each process on one. */
#pragma once

#include "daemon/allocate/change.h"

/* The state between looks. It starts zeroed. */
typedef struct Spreading {
	uint64_t looked_at;
	unsigned crowded, uneven; /* looks in a row */
} Spreading;

/* Once a second. It needs a transaction, and members that were found just now. */
void spreading_look(Allocator *allocator, const Lease *lease, Spreading *spreading);
