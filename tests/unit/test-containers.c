/* Containers in the planner: the limits of [containers], and loans between strangers. */
#include "tests/unit/sharing.h"

static void plan_for_containers(Scene *scene, unsigned max_cores, unsigned max_total_cores)
{
	scene->input.uid = CONTAINERS_ACCOUNT;
	scene->input.container_limit = max_cores;
	scene->input.user_limit = max_total_cores;
}

static void test_max_cores_refuses_a_size_and_caps_a_choice(void **state)
{
	SHARED_SCENE(XEON, true);

	plan_for_containers(scene, 8, 0);
	assert_int_equal(scene_plan(scene, "cores=9"), -EDQUOT);
	assert_contains(scene->error.message, "a container may hold 8 cores at most");
	assert_int_equal(scene_plan(scene, "cores=8 spare=1"), -EDQUOT);
	assert_int_equal(scene_plan(scene, "threads=9"), -EDQUOT);
	assert_int_equal(scene_plan(scene, "min-cores=9"), -EDQUOT);
	assert_int_equal(scene_plan(scene, "cores=all"), -EDQUOT);
	assert_int_equal(owned(scene_run(scene, "cores=8", 8)), 8);
	assert_int_equal(scene_take(scene, "")->threads, 8);
	assert_int_equal(scene_take(scene, "cores=40 elastic")->threads, 8);
	assert_int_equal(scene_take(scene, "background")->threads, 8);
}

static void test_max_total_cores_leaves_the_rest_to_the_host(void **state)
{
	SHARED_SCENE(XEON, true);
	unsigned held = 0;

	plan_for_containers(scene, 0, 20);
	assert_int_equal(scene_plan(scene, "cores=21"), -EDQUOT);
	scene_run(scene, "cores=16", 16);
	assert_int_equal(scene_plan(scene, "cores=5"), -EUSERS);
	assert_contains(scene->error.message, "all containers together may hold 20 cores");
	scene_run(scene, "", 56);
	scene_run(scene, "background", 56);
	scene_reconcile(scene);
	LEASES_FOREACH(lease, &scene->leases)
		held += owned(lease) + (lease->placement.starved ? 0 : borrowed(scene, lease));
	assert_int_equal(held, 20);

	scene->input.uid = scene->input.user_limit = 0;
	assert_int_equal(scene_take(scene, "cores=92")->threads, 92);
}

static void test_at_the_total_elastic_containers_make_room(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *first, *firm, *second;

	plan_for_containers(scene, 0, 40);
	first = scene_run(scene, "", 56);
	assert_int_equal(owned(first), 40);
	firm = scene_run(scene, "cores=8", 8);
	assert_true(owned(first) == 32 && owned(firm) == 8);
	second = scene_run(scene, "", 56);
	assert_true(owned(first) == 16 && owned(second) == 16);
	assert_int_equal(scene_plan(scene, "cores=31"), -EUSERS);
	scene_run(scene, "cores=30", 30);
	assert_true(owned(first) == 1 && owned(second) == 1);

	assert_int_equal(scene_plan(scene, ""), 0);
	assert_int_equal(scene->plan.placements[0].kind, LEASE_SHARED);
	assert_true(id_set_overlaps(&scene->plan.placements[0].cores, &first->placement.cores) ||
		    id_set_overlaps(&scene->plan.placements[0].cores, &second->placement.cores));
}

static void test_what_is_left_of_the_total_is_used_first(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *elastic;

	plan_for_containers(scene, 0, 40);
	elastic = scene_run(scene, "cores=30 elastic", 30);
	assert_set(&scene_run(scene, "cores=16", 16)->placement.mems, "0");
	assert_int_equal(owned(elastic), 24);
}

static void test_at_the_total_nobody_shares_a_firm_container(void **state)
{
	SHARED_SCENE(XEON, true);

	plan_for_containers(scene, 0, 8);
	scene_run(scene, "cores=8", 8);
	assert_int_equal(scene_plan(scene, ""), -EUSERS);
}

static void test_a_firm_container_lends_only_with_lend(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);
	Lease *server, *batch, *roots;

	plan_for_containers(scene, 0, 0);
	server = scene_run(scene, "cores=3", 0);
	batch = scene_run(scene, "background", 4);
	assert_set(&batch->placement.borrowed_cpus, "3");
	scene->input.uid = 0;
	roots = scene_run(scene, "background", 4);
	assert_set(&roots->placement.borrowed_cpus, "3");

	server->request.lend = true;
	scene_reconcile(scene);
	assert_int_equal(borrowed(scene, batch) + borrowed(scene, roots), 4);
}

static void test_a_container_does_not_borrow_as_root(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);

	scene_run(scene, "cores=3", 0);
	plan_for_containers(scene, 0, 0);
	assert_set(&scene_run(scene, "background", 4)->placement.borrowed_cpus, "3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_max_cores_refuses_a_size_and_caps_a_choice),
		cmocka_unit_test(test_max_total_cores_leaves_the_rest_to_the_host),
		cmocka_unit_test(test_at_the_total_elastic_containers_make_room),
		cmocka_unit_test(test_what_is_left_of_the_total_is_used_first),
		cmocka_unit_test(test_at_the_total_nobody_shares_a_firm_container),
		cmocka_unit_test(test_a_firm_container_lends_only_with_lend),
		cmocka_unit_test(test_a_container_does_not_borrow_as_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
