/* A process's scheduling settings, and the weight that the kernel derives from them. Pure. */
#pragma once

#include "lib/base.h"

#define PRIORITY_GROUPS_MAX 8

/* A cgroup with the CPU controller, or the group that the kernel makes for a session. */
typedef struct SchedulerGroup {
	uint64_t id;
	float factor; /* its weight over the default */
	bool by_root; /* only root can change the weight */
} SchedulerGroup;

/* Zeroed, it is the default. */
typedef struct Priority {
	int nice;
	bool idle;                                  /* SCHED_IDLE */
	SchedulerGroup groups[PRIORITY_GROUPS_MAX]; /* from the top */
	unsigned group_count;
} Priority;

/* The weight that its nice value or its policy gives it, over the default. */
double priority_own_factor(const Priority *priority);

bool priority_equal(const Priority *a, const Priority *b);
bool priority_share_group(const Priority *a, const Priority *b);

/* Whether `threads` threads of `light` get almost no time on a CPU that `heavy` wants. */
bool priority_gives_way(const Priority *light, unsigned threads, const Priority *heavy);
