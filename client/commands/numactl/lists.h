/* numactl's lists of nodes and CPUs, which libnuma parses, as IdSets. */
#pragma once

#include <numa.h>

#include "lib/error.h"
#include "lib/id-set.h"

typedef struct ListParser {
	bool whole_host; /* --all: numbers may lie outside the caller's mask and cpuset */
	const char *previous_nodes; /* what "same" stands for */
} ListParser;

/* For a bad list, these print the line that numactl has for it on standard output. */
int list_parse_nodes(ListParser *parser, const char *text, IdSet *ret_nodes, Error *error);
int list_parse_cpus(ListParser *parser, const char *text, IdSet *ret_cpus, Error *error);

/* Reads a list of nodes, and gives their CPUs. */
int list_parse_cpus_of_nodes(ListParser *parser, const char *text, IdSet *ret_cpus, Error *error);

/* Prints "LABEL: 0 1 2 ": the last space is part of numactl's format. */
void list_print(const char *label, const IdSet *set);

IdSet list_from_bitmask(const struct bitmask *mask);

/* Empty for a node that has none, or that does not exist. */
IdSet list_cpus_of_node(int node);

/* The nodes of the caller's cpuset, and the nodes that no cpuset holds since they lack memory. */
IdSet list_nodes_to_run_on(void);
