/* How far elastic jobs shrink, where a firm one lands, and how a re-pin mends crowding. */
#include "daemon/plan/crowding.h"
#include "daemon/plan/repin.h"
#include "tests/unit/sharing.h"

static bool has_note(const Scene *scene, const char *part)
{
	for (size_t i = 0; i < scene->plan.note_count; i++)
		if (strstr(scene->plan.notes[i], part))
			return true;
	return false;
}

static void test_two_arrivals_leave_no_job_below_half_its_threads(void **state)
{
	SHARED_SCENE(XEON, false);
	const Lease *first = scene_run(scene, "", 56), *second = scene_run(scene, "", 56);

	assert_set(&scene_take(scene, "cores=56")->mems, "0-1");
	assert_true(has_note(scene, "floors") && has_note(scene, "shrinks from 56 cores to 28"));
	assert_int_equal(scene_plan(scene, "cores=54"), -EBUSY);
	assert_contains(scene->error.message, "floors");
	assert_int_equal(scene_take(scene, "")->threads, 28);
	assert_true(width(scene, first) == 28 && width(scene, second) == 28);
}

static void test_a_firm_job_gets_one_socket_where_floors_allow(void **state)
{
	for (int follows = 0; follows <= 1; follows++) {
		SHARED_SCENE(XEON, follows);
		const Lease *first = scene_run(scene, "", 56), *second = scene_run(scene, "", 56);

		assert_int_equal(scene_plan(scene, "cores=56"), 0);
		assert_set(&scene->plan.placements[0].mems, "0-1");
		assert_true(has_note(scene, "floors"));
		assert_int_equal(id_set_count(&scene_take(scene, "cores=48")->mems),
				 follows ? 1 : 2);
		assert_int_equal(has_note(scene, "floors"), !follows);
		assert_int_equal(MIN(owned(first), owned(second)), follows ? 8 : 32);
		assert_int_equal(MAX(owned(first), owned(second)), follows ? 56 : 32);
	}
}

static void test_one_node_comes_before_free_cores_on_two(void **state)
{
	SHARED_SCENE(XEON, true);

	scene_run(scene, "cores=40 elastic", 40);
	scene_run(scene, "cores=40 elastic", 40);
	assert_int_equal(id_set_count(&scene_take(scene, "cores=24")->mems), 1);
	assert_int_equal(scene->plan.shrink_count, 1);
	assert_int_equal(id_set_count(&scene->plan.shrinks[0].placement.cores), 32);
}

static void test_neighbours_on_a_node_shrink_evenly(void **state)
{
	SHARED_SCENE("pack:1 numa:1 core:56 pu:2", true);
	const Lease *first = scene_run(scene, "", 56),
		    *second = scene_run(scene, "min-cores=24", 56);

	scene_take(scene, "cores=8");
	assert_true(owned(first) == 24 && owned(second) == 24);
	scene_take(scene, "cores=20");
	assert_true(owned(first) == 4 && owned(second) == 24);
	assert_int_equal(scene_plan(scene, "cores=4"), -EBUSY);
}

static void test_a_newcomers_floor_outranks_evenness_and_not_others_floors(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	const Lease *first = scene_run(scene, "min-cores=2", 8);

	assert_int_equal(scene_plan(scene, "min-cores=7"), 0);
	assert_int_equal(scene->plan.placements[0].kind, LEASE_SHARED);
	assert_int_equal(id_set_count(&scene->plan.placements[0].cores), 8);
	assert_int_equal(scene_plan(scene, "min-cores=9"), -ERANGE);
	assert_int_equal(scene_plan(scene, "min-cores=3 cores=2"), -EINVAL);
	assert_int_equal(scene_take(scene, "min-cores=6 cores=8")->kind, LEASE_ELASTIC);
	assert_int_equal(owned(first), 2);
}

static void test_a_launch_beside_others_load_says_so_and_grows(void **state)
{
	SHARED_SCENE(XEON, false);
	const Lease *job;

	scene->input.busy_cpus = set_of("2-223");
	job = scene_run(scene, "", 56);
	assert_int_equal(owned(job), 1);
	assert_true(has_note(scene, "starts on 1 of the 56"));
	scene->input.busy_cpus = (IdSet){};
	assert_true(scene_reconcile(scene));
	assert_int_equal(owned(job), 56);
}

static void test_a_launch_at_its_users_limit_grows_too(void **state)
{
	SHARED_SCENE(XEON, true);
	const Lease *job;

	scene->input.user_limit = 40;
	scene_take(scene, "cores=39");
	job = scene_run(scene, "", 56);
	scene_release(scene, 0);
	scene_reconcile(scene);
	assert_int_equal(owned(job), 40);
}

static void test_a_floor_is_no_way_past_a_users_limit(void **state)
{
	SHARED_SCENE(XEON, true);
	const Lease *first;

	scene->input.user_limit = 8;
	assert_int_equal(scene_plan(scene, "min-cores=9"), -EDQUOT);
	first = scene_run(scene, "cores=6", 6);
	assert_int_equal(scene_take(scene, "min-cores=4")->kind, LEASE_SHARED);
	assert_true(id_set_contains(&first->placement.cores, &scene->plan.placements[0].cores));
	assert_true(has_note(scene, "limit"));
}

static void test_a_shrink_leaves_each_worker_inside_a_node(void **state)
{
	SHARED_SCENE(XEON, true);
	const Lease *job = scene_run(scene, "workers=2", 112);

	scene_take(scene, "cores=16");
	for (unsigned worker = 0; worker < 2; worker++) {
		IdSet cpus = placement_worker_cpus(scene->topology, &job->placement, worker);
		IdSet cores = topology_cores_of(scene->topology, &cpus),
		      nodes = topology_nodes_of(scene->topology, &cores);

		assert_int_equal(id_set_count(&cores), 40);
		assert_set(&nodes, worker ? "1" : "0");
	}
}

static int repin(Scene *scene, const RunningJob *job, const char *options)
{
	(void)scene_plan(scene, options);
	plan_clear(&scene->plan);
	return plan_repin(&scene->input, job, &scene->plan, &scene->error);
}

static void test_the_advised_repin_mends_a_crowded_node(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *moved;
	int nodes[2];

	scene_take(scene, "on-nodes=1 cores=56");
	scene_run(scene, "", 56);
	moved = scene_run(scene, "min-cores=4", 56);
	scene_release(scene, 0);
	scene_reconcile(scene);
	plan_better_nodes(scene->topology, &scene->leases, &(IdSet){}, nodes);
	/* One of them: the other then has its node to itself. */
	assert_int_equal(MIN(nodes[0], nodes[1]), -1);
	assert_int_equal(MAX(nodes[0], nodes[1]), 1);

	assert_int_equal(repin(scene, &(RunningJob){ moved, .counted = true, .follows = true },
			       "on-nodes=1"),
			 0);
	plan_apply(&scene->plan, 0, moved);
	scene_reconcile(scene);
	LEASES_FOREACH(lease, &scene->leases)
		assert_true(owned(lease) == 56 && lease->placement.kind == LEASE_ELASTIC);
	assert_int_equal(lease_floor(moved), 4);
	plan_better_nodes(scene->topology, &scene->leases, &(IdSet){}, nodes);
	assert_true(nodes[0] < 0 && nodes[1] < 0);
}

static void test_an_idle_job_keeps_its_width_as_far_as_the_node_has_room(void **state)
{
	SHARED_SCENE(XEON, true);
	RunningJob job = { .cpus = scene->topology->cpus, .thread_count = 130, .counted = true };

	assert_int_equal(repin(scene, &job, "on-nodes=0"), 0);
	assert_int_equal(id_set_count(&scene->plan.placements[0].cores), 56);
	assert_int_equal(scene->plan.placements[0].kind, LEASE_FIRM);
	job.cpus = set_of("200-215");
	assert_int_equal(repin(scene, &job, "on-nodes=0"), 0);
	assert_int_equal(id_set_count(&scene->plan.placements[0].cores), 8);

	scene_take(scene, "on-nodes=0 cores=50");
	job.lease = scene_run(scene, "on-nodes=1 cores=8", 0);
	assert_int_equal(repin(scene, &job, "on-nodes=0"), 0);
	assert_int_equal(id_set_count(&scene->plan.placements[0].cores), 6);
	assert_int_equal(scene->plan.placements[0].kind, LEASE_FIRM);
}

static void test_a_job_that_stops_following_keeps_half_its_threads(void **state)
{
	SHARED_SCENE("pack:1 numa:1 core:56 pu:2", true);
	Lease *first = scene_run(scene, "", 56), *second = scene_run(scene, "", 56);

	assert_int_equal(width(scene, second), 28);
	assert_int_equal(placement_most_threads(scene->topology, &second->placement), 56);
	assert_int_equal(scene_plan(scene, "cores=54"), 0);
	second->following = (Following){ .hooks = 1, .stopped = true, .threads = 56 };
	scene_reconcile(scene);
	assert_int_equal(width(scene, second), 56);
	assert_int_equal(scene_plan(scene, "cores=29"), -EBUSY);
	second->following.threads = 4000;
	scene_take(scene, "cores=28");
	assert_true(owned(first) == 14 && width(scene, second) == 28);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_two_arrivals_leave_no_job_below_half_its_threads),
		cmocka_unit_test(test_a_firm_job_gets_one_socket_where_floors_allow),
		cmocka_unit_test(test_one_node_comes_before_free_cores_on_two),
		cmocka_unit_test(test_neighbours_on_a_node_shrink_evenly),
		cmocka_unit_test(test_a_newcomers_floor_outranks_evenness_and_not_others_floors),
		cmocka_unit_test(test_a_launch_beside_others_load_says_so_and_grows),
		cmocka_unit_test(test_a_launch_at_its_users_limit_grows_too),
		cmocka_unit_test(test_the_advised_repin_mends_a_crowded_node),
		cmocka_unit_test(test_an_idle_job_keeps_its_width_as_far_as_the_node_has_room),
		cmocka_unit_test(test_a_job_that_stops_following_keeps_half_its_threads),
		cmocka_unit_test(test_a_floor_is_no_way_past_a_users_limit),
		cmocka_unit_test(test_a_shrink_leaves_each_worker_inside_a_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
