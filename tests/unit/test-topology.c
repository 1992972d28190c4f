#include <limits.h>

#include "daemon/topology/topology.h"
#include "tests/unit/unit.h"

#define XEON_MAX "pack:2 l3:1 group:4 [numa(memory=126GB)] [numa(memory=16GB)] l2:8 core:1 pu:2"

/* What the planner relies on. */
static void assert_consistent(const Topology *topology)
{
	unsigned cpus = 0, in_nodes = 0, in_l3s = 0;

	for (unsigned i = 0; i < topology->core_count; i++) {
		const Core *core = &topology->cores[i];

		assert_in_range(core->node, 0, topology->node_count - 1);
		assert_in_range(core->l3, 0, topology->l3_count - 1);
		assert_in_range(core->kind, 0, topology->kind_count - 1);
		assert_in_range(core->package, i ? core[-1].package : 0,
				topology->package_count - 1);
		for (unsigned j = 0; j < core->cpu_count; j++, cpus++)
			assert_int_equal(topology->core_of_cpu[core->cpus[j]], i);
	}
	for (unsigned i = 0; i < topology->node_count; i++) {
		in_nodes += topology->nodes[i].core_count;
		assert_int_equal(topology_distance(topology, i, i), 10);
	}
	ARRAY_FOREACH(l3, topology->l3s, topology->l3_count)
		in_l3s += l3->core_count;
	assert_int_equal(cpus, id_set_count(&topology->cpus));
	assert_int_equal(in_nodes, topology->core_count);
	assert_int_equal(in_l3s, topology->core_count);
}

static Topology *load(const char *source)
{
	Topology *topology = NULL;
	Error error = {};

	if (topology_load(source, &topology, &error) < 0)
		fail_msg("%s", error.message);
	assert_consistent(topology);
	return topology;
}

typedef struct Machine {
	const char *source;
	const char *shape; /* packages, L3 groups, cores, CPUs, kinds, and the nodes with cores */
} Machine;

static void assert_shape(const char *source, const char *shape)
{
	_cleanup_(topology_freep) Topology *topology = load(source);
	IdSet cores = topology_cores_of(topology, &topology->cpus);
	IdSet homes = topology_nodes_of(topology, &cores);
	char text[256];

	snprintf(text, sizeof(text), "%u %u %u %u %u %s", topology->package_count,
		 topology->l3_count, topology->core_count, id_set_count(&topology->cpus),
		 topology->kind_count, ID_SET_TEXT(&homes));
	assert_string_equal(text, shape);
}

static void test_synthetic_machines(void **state)
{
	static const Machine machines[] = {
		{ "pack:2 numa:1 l3:1 core:56 pu:2", "2 2 112 224 1 0-1" },
		{ XEON_MAX, "2 2 64 128 1 0,2,4,6,8,10,12,14" },
		{ "pack:8 l3:1 group:3 [numa] core:32 pu:2", "8 8 768 1536 1 0-23" },
		{ "pack:2 numa:1(indexes=3,9) core:2 pu:1", "2 2 4 4 1 3,9" },
		{ "pu:3", "1 1 3 3 1 0" },
	};

	ARRAY_FOREACH(machine, machines, ELEMENTSOF(machines))
		assert_shape(machine->source, machine->shape);
}

static void test_recorded_machines(void **state)
{
	static const Machine machines[] = {
		{ "xeon-8259cl-2s-smt", "2 2 48 96 1 0-1" },
		{ "xeon-2s-snc2-pmem", "2 2 56 112 1 0-3" },
		{ "xeon-max-9460-cpuid-nonuma", "2 2 80 160 1 0" },
		{ "xeon-e5-2683v3-2s-cod", "2 4 28 28 1 0-3" },
		{ "epyc-7402-2s-16l3", "2 16 48 96 1 0-1" },
		{ "core-i7-1370p-hybrid", "1 1 14 20 2 0" },
		{ "xeon-e5-2680v3-offline-memoryless", "2 2 17 17 1 1" },
		{ "opteron-865-8s-cpuset", "8 8 15 15 1 0-7" },
		{ "kunpeng-920-2s-arm", "2 4 128 128 1 0-3" },
	};
	char folder[PATH_MAX], path[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s/../shared/topologies",
		 getenv("NUMAPIN_SOURCE_DIR") ?: ".");
	ARRAY_FOREACH(machine, machines, ELEMENTSOF(machines)) {
		snprintf(path, sizeof(path), "%s/%s.xml", getenv("NUMAPIN_TOPOLOGIES") ?: folder,
			 machine->source);
		if (access(path, R_OK) < 0)
			skip();
		assert_shape(path, machine->shape);
	}
}

static void test_siblings_under_each_numbering(void **state)
{
	static const char *const cases[][3] = {
		{ "core:4 pu:2", "0,2,4,6", "0-1" },
		{ "core:4 pu:2(indexes=0,4,1,5,2,6,3,7)", "0-3", "0,4" },
		{ "core:4 pu:2(indexes=7,0,6,1,5,2,4,3)", "0-3", "0,7" },
	};

	ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
		_cleanup_(topology_freep) Topology *topology = load((*row)[0]);
		IdSet all = set_of("0-3"), first = set_of("0");
		IdSet cpus = topology_cpus_of(topology, &all, NULL, false);

		assert_set(&cpus, (*row)[1]);
		cpus = topology_cpus_of(topology, &first, NULL, true);
		assert_set(&cpus, (*row)[2]);
	}
}

static void test_a_mask_chooses_the_sibling(void **state)
{
	_cleanup_(topology_freep) Topology *topology = load("core:4 pu:2");
	IdSet allowed = set_of("1,4-5,99"), cores = topology_cores_of(topology, &allowed);
	IdSet cpus = topology_cpus_of(topology, &cores, &allowed, false);

	assert_set(&cores, "0,2");
	assert_set(&cpus, "1,4");
}

static void test_a_node_of_the_same_socket_is_nearer(void **state)
{
	_cleanup_(topology_freep) Topology *topology = load(XEON_MAX);

	assert_int_equal(topology->node_count, 16);
	assert_int_equal(topology->nodes[15].package, 1);
	assert_true(topology_distance(topology, 0, 2) < topology_distance(topology, 0, 8));
}

static void test_the_fingerprint_tells_machines_apart(void **state)
{
	_cleanup_(topology_freep) Topology *first = load("pack:2 numa:1 core:4 pu:2");
	_cleanup_(topology_freep) Topology *same = load("Package:2 [NUMANode] Core:4 PU:2");
	_cleanup_(topology_freep) Topology *other = load("pack:1 numa:2 core:4 pu:2");

	assert_string_equal(first->fingerprint, same->fingerprint);
	assert_string_not_equal(first->fingerprint, other->fingerprint);
}

static void test_the_host_is_not_replaced_by_the_environment(void **state)
{
	_cleanup_(topology_freep) Topology *topology = NULL;

	setenv("HWLOC_SYNTHETIC", "pack:7 core:9 pu:3", 1);
	topology = load(NULL);
	assert_false(topology->simulated);
	assert_int_equal(id_set_count(&topology->cpus), sysconf(_SC_NPROCESSORS_ONLN));
}

static void test_bad_descriptions(void **state)
{
	static const char *const cases[][2] = {
		{ "", "neither a file nor" },
		{ "two sockets", "neither a file nor" },
		{ "pack:0 pu:1", "neither a file nor" },
		{ "pack:-1 pu:1", "too large" },
		{ "pack:100 core:100 pu:2", "too large" },
		{ "pu:2(indexes=0,4000000000)", "too large" },
		{ "core:1 pu:9", "more than 8 CPUs" },
		{ "missing.xml", "cannot read the topology missing.xml: No such file" },
		{ "/", "Is a directory" },
		{ "/dev/null", "is empty" },
	};

	ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
		Topology *topology = NULL;
		Error error = {};

		assert_int_equal(topology_load((*row)[0], &topology, &error), -EINVAL);
		assert_contains(error.message, (*row)[1]);
		assert_null(topology);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_synthetic_machines),
		cmocka_unit_test(test_recorded_machines),
		cmocka_unit_test(test_siblings_under_each_numbering),
		cmocka_unit_test(test_a_mask_chooses_the_sibling),
		cmocka_unit_test(test_a_node_of_the_same_socket_is_nearer),
		cmocka_unit_test(test_the_fingerprint_tells_machines_apart),
		cmocka_unit_test(test_the_host_is_not_replaced_by_the_environment),
		cmocka_unit_test(test_bad_descriptions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
