/* One thing to measure, and the matmul and the CPUs that it comes to. Pure. */
#pragma once

#include "daemon/store/record.h"

typedef struct Cell {
	Workload workload;
	Shape shape; /* only of WORKLOAD_CUSTOM */
	Dtype dtype;
	unsigned cores; /* of each instance */
	unsigned instances;
	bool smt;
	unsigned core_kind; /* the fastest that it uses: slower ones follow when that runs out */
	int checked_node;   /* the kernel's number of the node that it must lie on, or -1 */
} Cell;

/* What numapin-probe is told. */
typedef struct Setup {
	Record record; /* with its subject filled in */
	IdSet *cpus;   /* of each instance */
	uint64_t rotate_bytes;
	bool changing;
	unsigned slowest_kind;
} Setup;

Cell cell_of_record(const Record *record);
bool cell_equal(const Cell *a, const Cell *b);

/* The least memory that all of its instances need. */
uint64_t cell_bytes(const Cell *cell);

/* Places it on cores of the `usable` CPUs. Returns -EBUSY when they are too few. */
int cell_set_up(const Cell *cell, const Topology *topology, const IdSet *usable, Setup *ret_setup);
void setup_clear(Setup *setup);
