/* A process's mappings, and the nodes that their pages are on. */
#pragma once

#include "client/observe/memory.h"

/* A mapping with pages that are away from the nodes asked for. */
typedef struct Region {
	uintptr_t start, end;
	size_t page_size;
	uint64_t away; /* bytes */
} Region;

/* Zeroed, it is empty. */
typedef struct Regions {
	Region *items;
	size_t count;
	uint64_t away;
	uint64_t private_bytes[NODE_LIMIT]; /* by node: at least these are this process's alone */

	/* The first policy that names other nodes, or NULL, and those that it names. */
	const char *policy;
	IdSet policy_nodes;
} Regions;

void regions_clear(Regions *regions);

/* From texts in the form of /proc/PID/numa_maps and /proc/PID/maps. */
int regions_parse(FILE *numa_maps, FILE *maps, const IdSet *nodes, Regions *regions);
int regions_read(pid_t pid, const IdSet *nodes, Regions *regions);

/* Whether more than one node has memory. If not, no page can be in the wrong place. */
bool host_has_several_nodes(void);
