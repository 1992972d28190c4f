/* Lifts the bound that numapin has put on an OpenMP runtime's spinning, or puts it back. */
#pragma once

#include "follow/moment.h"
#include "follow/object.h"

/* Zeroed, it does nothing. */
typedef struct Spin {
	int (*get_blocktime)(void);
	void (*set_blocktime)(int milliseconds);
	uint64_t *spin_count;
} Spin;

/* For the runtime that has this function, which may be NULL. A user's own bound stays. */
Spin spin_find(const void *function);

/* For the team of the calling thread. */
void spin_allow(const Spin *spin, Spinning spinning);
