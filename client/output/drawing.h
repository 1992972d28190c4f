/* A machine in a few lines: a row for each node, and a letter for each core. */
#pragma once

#include "lib/json.h"

#define SCREEN_WIDTH 80

typedef struct Mark {
	char letter;
	const char *style; /* for style(); may be NULL */
} Mark;

/* `core` is one of the topology's "cores". */
typedef Mark (*MarkCore)(const json_t *core, const void *userdata);

/* `topology` is the reply of GetTopology. Brackets hold the cores of one L3 cache. */
void draw_machine(const json_t *topology, MarkCore mark_core, const void *userdata);

/* How many of its cores have any of `cpus`. */
unsigned cores_with_cpus(const json_t *topology, const IdSet *cpus);

/* A short list after its noun: "CPU 3" or "CPUs 0-3". */
#define NAMED_LIST_MAX (SHORT_LIST_MAX + 8)
#define CPUS_TEXT(set) named_list_format("CPU", (set), (char[NAMED_LIST_MAX]){ 0 })
#define NODES_TEXT(set) named_list_format("node", (set), (char[NAMED_LIST_MAX]){ 0 })

char *named_list_format(const char *noun, const IdSet *set, char buffer[static NAMED_LIST_MAX]);
