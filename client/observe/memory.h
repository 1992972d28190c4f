/* Where a job's pages are. */
#pragma once

#include "lib/id-set.h"

/* The kernel's own ceiling. */
#define NODE_LIMIT 1024

/* From this size a mapped file may be a model. */
#define LARGE_FILE (4 << 20)

typedef struct Spread {
	uint64_t bytes, remote_bytes;
	IdSet remote_nodes;
} Spread;

/* A large mapped file that is not code. */
typedef struct MappedFile {
	char *path;
	pid_t pid; /* whose mappings of it are counted */
	Spread spread;
} MappedFile;

/* Zeroed, it is empty. Code and small files are left out: they lie where they were first read. */
typedef struct Pages {
	Spread own; /* with no file behind them */
	MappedFile *files;
	size_t file_count;
	IdSet bound_nodes;         /* of strict policies */
	uint64_t bound_bytes;      /* under those */
	uint64_t remote_by_policy; /* remote bytes under a policy that names nodes */
} Pages;

/* Adds a process's pages, of which those outside `local_nodes` are remote. */
int pages_add(Pages *pages, pid_t pid, const IdSet *local_nodes);

/* The same from a text in the form of numa_maps, in which `program` is code. */
int pages_add_stream(Pages *pages, FILE *stream, pid_t pid, const char *program,
		     const IdSet *local_nodes);
void pages_clear(Pages *pages);

bool path_is_library(const char *path);
/* Whether a mapping's path is only the kernel's name for shared memory. */
bool path_is_shared_memory(const char *path);

/* Own pages and files together. */
Spread pages_total(const Pages *pages);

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
