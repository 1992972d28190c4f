/* Where instances for throughput go, and how wide each of them is. */
#pragma once

#include "daemon/plan/size.h"

typedef struct Slot {
	IdSet within;   /* a core set: the nodes of one instance */
	unsigned cores; /* without spare ones */
} Slot;

/* Zeroed, it is empty. */
typedef struct Slots {
	Slot *items;
	size_t count;
	bool widened;
} Slots;

/* On free cores. `ret_choice` is what the records say of them, with no speed for widened ones. */
int layout_find(const HostState *host, Slots *slots, Choice *ret_choice);
void slots_clear(Slots *slots);

/* Each decoding instance holds its own weights, so where their size is unknown a node gets one. */
bool layout_is_one_a_node(const HostState *host);
