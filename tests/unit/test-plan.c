#include "tests/unit/scene.h"

#define TWO_NODES "pack:2 numa:1(memory=64GiB) l3:1 core:32 pu:1"
#define FOUR_NODES "pack:2 numa:2(memory=16GiB) core:4 pu:1"

static void measured(Scene *scene, Workload workload, Dtype dtype, unsigned cores, double gflops)
{
	const Record record = { .workload = workload,
				.dtype = dtype,
				.cores = cores,
				.threads = cores,
				.instances = 1,
				.nodes = howmany(cores, 32),
				.checked_node = -1,
				.budget_cores = 64,
				.gflops = gflops };

	assert_true(records_append(&scene->records, &record) >= 0);
}

static void test_node_sized_requests_get_a_node_each(void **state)
{
	SCENE(TWO_NODES);

	assert_int_equal(scene_plan(scene, "cores=32 instances=2"), 0);
	assert_set(&scene->plan.placements[0].mems, "0");
	assert_set(&scene->plan.placements[1].mems, "1");
	assert_set(&scene_take(scene, "cores=32")->cpus, "0-31");
	assert_set(&scene_take(scene, "cores=32")->cpus, "32-63");
	assert_int_equal(scene_plan(scene, "cores=1"), -EBUSY);
	assert_contains(scene->error.message, "0 of 64 are free");
	assert_int_equal(scene_plan(scene, "cores=65"), -ERANGE);
}

static void test_spare_cores_are_in_the_mask_alone(void **state)
{
	SCENE(TWO_NODES);
	const Placement *placement = scene_take(scene, "cores=31 spare=1");

	assert_set(&placement->cpus, "0-31");
	assert_int_equal(placement->threads, 31);
}

static void test_siblings_are_not_taken_for_cores(void **state)
{
	static const char *const cases[][3] = {
		{ "core:8 pu:2", "0,2,4,6", "8-11" },
		{ "core:8 pu:2(indexes=2*8:1*2)", "0-3", "4-5,12-13" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		SCENE(cases[i][0]);

		assert_set(&scene_take(scene, "cores=4")->cpus, cases[i][1]);
		assert_set(&scene_take(scene, "threads=4 smt")->cpus, cases[i][2]);
	}
}

static void test_packing_keeps_whole_groups_free(void **state)
{
	SCENE("pack:2 numa:1 l3:2 core:4 pu:1");

	assert_set(&scene_take(scene, "cores=3")->cpus, "0-2");
	assert_set(&scene_take(scene, "cores=2")->cpus, "4-5");
	assert_set(&scene_take(scene, "cores=1")->cpus, "3");
	assert_set(&scene_take(scene, "cores=2")->cpus, "6-7");
	assert_set(&scene_take(scene, "cores=8")->mems, "1");
}

static void test_crossing_stays_in_the_socket(void **state)
{
	SCENE(FOUR_NODES);
	const Placement *placement;

	scene_take(scene, "cores=3");
	placement = scene_take(scene, "cores=6");
	assert_set(&placement->mems, "2-3");
	assert_int_equal(placement->mem_policy, MEM_POLICY_INTERLEAVE);
	assert_contains(scene->plan.reason, "one node is not enough");
}

static void test_memory_is_booked_and_adds_nodes(void **state)
{
	SCENE(FOUR_NODES);

	assert_set(&scene_take(scene, "cores=1 memory=10G")->mems, "0");
	assert_set(&scene_take(scene, "cores=1 memory=10G")->mems, "1");
	assert_set(&scene_take(scene, "cores=2 memory=30G")->mems, "2-3");
	assert_int_equal(scene_plan(scene, "cores=1 memory=20G"), -EBUSY);
	assert_contains(scene->error.message, "20 GiB of memory");
	assert_int_equal(scene_plan(scene, "cores=1 memory=65G"), -ERANGE);
	assert_int_equal(scene_plan(scene, "memory=20G mem-policy=bind"), -EBUSY);
	assert_int_equal(scene_plan(scene, "memory=20G"), 0);
	assert_contains(scene->plan.notes[0], "none is booked");
}

static void test_a_memory_only_node_is_no_core_set(void **state)
{
	SCENE("pack:2 [numa(memory=16GiB)] [numa(memory=512GiB)] core:4 pu:1");

	assert_int_equal(scene_plan(scene, "instances=per-node"), 0);
	assert_int_equal(scene->plan.placement_count, 2);
	assert_set(&scene->plan.placements[0].mems, "0");
	assert_set(&scene->plan.placements[1].mems, "2");
	assert_int_equal(scene_plan(scene, "on-nodes=1"), -ERANGE);
}

static void test_memory_outside_the_budget_gives_way_to_the_nearest(void **state)
{
	SCENE(FOUR_NODES);

	scene->input.budget = (Budget){ .cpus = set_of("8-11"), .mems = set_of("0,3") };
	assert_set(&scene_take(scene, "cores=2")->mems, "3");
}

static void test_a_quota_bounds_the_size_and_is_named(void **state)
{
	static const struct {
		double quota;
		unsigned cores;
	} cases[] = { { 0.5, 1 }, { 1, 1 }, { 2.5, 2 } };
	SCENE(TWO_NODES);

	ARRAY_FOREACH(one, cases, ELEMENTSOF(cases)) {
		scene->input.budget.quota = one->quota;
		assert_int_equal(scene_plan(scene, ""), 0);
		assert_int_equal(id_set_count(&scene->plan.placements[0].cpus), one->cores);
		assert_int_equal(scene->plan.placements[0].threads, one->cores);
		assert_contains(scene->plan.reason, "CPU quota");
	}
	assert_int_equal(scene_plan(scene, "cores=3"), -ERANGE);
}

static void test_each_class_gets_its_own_winner(void **state)
{
	SCENE(TWO_NODES);

	measured(scene, WORKLOAD_DECODE, DTYPE_FP32, 32, 100);
	measured(scene, WORKLOAD_DECODE, DTYPE_FP32, 64, 50);
	measured(scene, WORKLOAD_BATCH, DTYPE_FP32, 32, 1000);
	measured(scene, WORKLOAD_BATCH, DTYPE_FP32, 64, 1900);
	assert_int_equal(scene_plan(scene, "workload=decode"), 0);
	assert_set(&scene->plan.placements[0].mems, "0");
	assert_int_equal(scene_plan(scene, "workload=batch"), 0);
	assert_set(&scene->plan.placements[0].cpus, "0-63");
	assert_int_equal(scene->plan.basis, BASIS_PROBE);
	assert_float_equal(scene->plan.gflops, 1900, 1);
	assert_int_equal(scene_plan(scene, "workload=small"), 0);
	assert_int_equal(scene->plan.basis, BASIS_TOPOLOGY);
}

static void test_precision_changes_only_when_asked(void **state)
{
	SCENE(TWO_NODES);

	measured(scene, WORKLOAD_ENCODER, DTYPE_FP32, 8, 100);
	measured(scene, WORKLOAD_ENCODER, DTYPE_BF16, 8, 400);
	assert_int_equal(scene_take(scene, "cores=8")->dtype, DTYPE_FP32);
	assert_int_equal(scene_take(scene, "cores=8 dtype=auto")->dtype, DTYPE_BF16);
}

static void test_workers_get_equal_parts_inside_nodes(void **state)
{
	SCENE(FOUR_NODES);
	const Placement *placement = scene_take(scene, "cores=6 workers=2");

	assert_int_equal(placement->threads, 3);
	assert_int_equal(placement->mem_policy, MEM_POLICY_LOCAL);
	for (unsigned worker = 0; worker < 2; worker++) {
		IdSet cpus = placement_worker_cpus(scene->topology, placement, worker);

		assert_set(&cpus, worker ? "4-6" : "0-2");
	}
}

static void test_ranks_split_their_mask(void **state)
{
	SCENE(TWO_NODES);

	scene->input.budget.cpus = set_of("0-7");
	scene->input.ranks = 2;
	scene->input.busy_cpus = set_of("7");
	assert_set(&scene_take(scene, "workload=small")->cpus, "0-3");
	assert_set(&scene_take(scene, "workload=small")->cpus, "4-7");
	scene->input.budget.cpus = set_of("16-47");
	scene->input.ranks = 1;
	assert_set(&scene_take(scene, "workload=small")->cpus, "16-47");
}

static void test_second_best_cores_come_last(void **state)
{
	SCENE("core:5 pu:1");

	scene->topology->isolated_cpus = set_of("0");
	scene->input.busy_cpus = set_of("1");
	scene->topology->cores[2].kind = 1;
	scene->topology->kind_count = 2;
	scene->input.reserved_cpus = set_of("3");
	assert_set(&scene_take(scene, "cores=1")->cpus, "4");
	assert_set(&scene_take(scene, "cores=1")->cpus, "2");
	assert_set(&scene_take(scene, "cores=1")->cpus, "1");
	assert_set(&scene_take(scene, "cores=1")->cpus, "0");
	assert_contains(scene->plan.notes[0], "isolated");
	assert_int_equal(scene_plan(scene, "cores=1"), -EBUSY);
}

static void test_unsized_jobs_level_and_then_share(void **state)
{
	SCENE("core:6 pu:1");

	scene->follows = true;
	for (int i = 0; i < 3; i++)
		scene_take(scene, "");
	LEASES_FOREACH(lease, &scene->leases)
		assert_int_equal(id_set_count(&lease->placement.cores), 2);
	assert_int_equal(scene_take(scene, "cores=3")->kind, LEASE_FIRM);
	assert_int_equal(scene_plan(scene, "cores=1"), -EBUSY);

	assert_int_equal(scene_take(scene, "")->kind, LEASE_SHARED);
	assert_false(id_set_overlaps(&scene->plan.placements[0].cores,
				     &scene->leases.items[3]->placement.cores));
	assert_contains(scene->plan.notes[0], "shares cores");

	/* Many jobs gain a user nothing against another. */
	scene->input.uid = 1;
	assert_int_equal(scene_take(scene, "")->kind, LEASE_ELASTIC);
}

static void test_naming_another_users_cores_is_no_way_onto_them(void **state)
{
	SCENE(TWO_NODES);

	scene_take(scene, "on-cpus=0-31");
	scene->input.share_if_full = true;
	assert_int_equal(scene_plan(scene, "on-cpus=0"), 0);
	scene->input.uid = 1;
	assert_int_equal(scene_plan(scene, "on-cpus=0"), -EBUSY);
	assert_int_equal(scene_plan(scene, "on-nodes=0"), 0);
	assert_set(&scene->plan.placements[0].cpus, "32-63");
	assert_contains(scene->plan.notes[0], "another user's");
	scene->input.budget.cpus = set_of("0-1");
	assert_int_equal(scene_plan(scene, "on-cpus=0"), 0);
}

static void test_thread_counts_have_a_precedence(void **state)
{
	SCENE(TWO_NODES);

	scene->input.inherited_threads = 3;
	assert_int_equal(scene_take(scene, "cores=4 threads=2")->threads, 2);
	assert_int_equal(scene_take(scene, "cores=4")->threads, 3);
	assert_int_equal(scene->plan.note_count, 0);
	assert_int_equal(scene_take(scene, "cores=2")->threads, 2);
	assert_contains(scene->plan.notes[0], "lowered from 3 to 2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_node_sized_requests_get_a_node_each),
		cmocka_unit_test(test_spare_cores_are_in_the_mask_alone),
		cmocka_unit_test(test_siblings_are_not_taken_for_cores),
		cmocka_unit_test(test_packing_keeps_whole_groups_free),
		cmocka_unit_test(test_crossing_stays_in_the_socket),
		cmocka_unit_test(test_memory_is_booked_and_adds_nodes),
		cmocka_unit_test(test_a_memory_only_node_is_no_core_set),
		cmocka_unit_test(test_memory_outside_the_budget_gives_way_to_the_nearest),
		cmocka_unit_test(test_a_quota_bounds_the_size_and_is_named),
		cmocka_unit_test(test_each_class_gets_its_own_winner),
		cmocka_unit_test(test_precision_changes_only_when_asked),
		cmocka_unit_test(test_workers_get_equal_parts_inside_nodes),
		cmocka_unit_test(test_ranks_split_their_mask),
		cmocka_unit_test(test_second_best_cores_come_last),
		cmocka_unit_test(test_unsized_jobs_level_and_then_share),
		cmocka_unit_test(test_naming_another_users_cores_is_no_way_onto_them),
		cmocka_unit_test(test_thread_counts_have_a_precedence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
