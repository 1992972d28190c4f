/* Where a job's pages are. */
#pragma once

#include <sys/types.h>

#include "lib/id-set.h"

/* The kernel's own ceiling. */
#define NODE_LIMIT 1024

typedef struct Spread {
	uint64_t bytes, remote_bytes;
	IdSet remote_nodes;
} Spread;

/* One line of numa_maps. */
typedef struct Mapping {
	uintptr_t start;
	size_t page_size;
	const char *file;      /* points into the line; may be NULL */
	uint64_t copied_bytes; /* private copies of a file's pages */
	Spread spread;
	const char *policy; /* such as "bind"; empty for one that names no nodes */
	IdSet policy_nodes;
} Mapping;

/* Unless it is NULL, `private_bytes` gains by node what no other process maps. */
Mapping mapping_parse(char *line, const IdSet *local_nodes, uint64_t *private_bytes);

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

/* Own pages and files together. */
Spread pages_total(const Pages *pages);
