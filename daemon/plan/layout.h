/* How many instances serve throughput or fill the host, where they go, and how wide they are. */
#pragma once

#include "daemon/plan/size.h"

/* Zeroed, it is empty. */
typedef struct Slots {
	Placement *items; /* with their cores and memory nodes */
	size_t count;
	bool widened;
	bool capped; /* memory, or the rule of one a node, left cores for more */
} Slots;

/* On free cores. `ret_choice` is what the records say, with a speed only if it is of just these. */
int layout_find(const HostState *host, Slots *slots, Choice *ret_choice);
void slots_clear(Slots *slots);

/* Each decoding instance holds its own weights, so where their size is unknown a node gets one. */
bool layout_is_one_a_node(const HostState *host);
