/* One thing to measure, and the matmul and the CPUs that it comes to. Pure. */
#pragma once

#include "daemon/model/record.h"

/* Raise it when a change makes records differ from those before, so that they are measured again.
 */
#define PROBE_METHOD 2

typedef struct ProbeCase {
	Workload workload;
	Shape shape; /* only of WORKLOAD_CUSTOM */
	Dtype dtype;
	unsigned cores; /* of each instance */
	unsigned instances;
	bool smt;
	unsigned core_kind; /* the fastest kind to use; slower cores fill up the rest */
	int checked_node;   /* the kernel's number of the node that it must lie on, or -1 */
} ProbeCase;

/* What numapin-probe is told. */
typedef struct Setup {
	Record record; /* with its subject filled in */
	IdSet *cpus;   /* of each instance */
	uint64_t rotate_bytes;
	bool changing, rewrites;
	unsigned slowest_kind;
} Setup;

ProbeCase probe_case_of_record(const Record *record);
bool probe_case_equal(const ProbeCase *a, const ProbeCase *b);

/* Places it on cores of the `usable` CPUs. Returns -EBUSY when they are too few. */
int probe_case_set_up(const ProbeCase *probe_case, const Topology *topology, const IdSet *usable,
		      Setup *ret_setup);
void setup_clear(Setup *setup);

/* The most memory that all of its instances take. */
uint64_t setup_bytes(const Setup *setup);
