/* Where background jobs run. */
#include "daemon/plan/crowding.h"
#include "tests/unit/sharing.h"

static void test_an_owner_keeps_the_cores_that_its_threads_are_on(void **state)
{
	SHARED_SCENE("core:4 pu:1", false);
	Lease *owner = scene_run(scene, "", 1), *job = scene_run(scene, "background", 4);

	assert_set(&job->placement.borrowed_cpus, "1-3");
	owner->use.busy_cpus = set_of("2");
	scene_reconcile(scene);
	assert_set(&job->placement.borrowed_cpus, "0-1,3");
	owner->use.counted = false;
	scene_reconcile(scene);
	assert_true(job->placement.starved);
}

static void test_a_batch_job_goes_to_the_idle_servers_node(void **state)
{
	SHARED_SCENE(XEON, true);

	scene_run(scene, "", 56);
	scene_run(scene, "", 0);
	assert_set(&scene_run(scene, "background", 56)->placement.mems, "1");
	assert_int_equal(borrowed(scene, scene->leases.items[2]), 56);
	assert_set(&scene_take(scene, "")->mems, "1");
}

static void test_a_firm_lease_lends_to_background_jobs_alone(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);
	Lease *server = scene_run(scene, "cores=3", 0), *elastic = scene_run(scene, "", 4), *own,
	      *other;

	assert_int_equal(borrowed(scene, elastic), 0);
	scene->input.uid = 1;
	other = scene_run(scene, "background", 4);
	assert_true(other->placement.starved && owned(other) == 0);
	assert_set(&other->placement.borrowed_cpus, "3");
	scene->input.uid = 0;
	own = scene_run(scene, "background", 4);
	assert_int_equal(own->placement.threads, 3);
	assert_set(&own->placement.borrowed_cpus, "0-2");

	server->request.lend = true;
	scene_reconcile(scene);
	assert_int_equal(MIN(borrowed(scene, own), borrowed(scene, other)), 1);
	assert_int_equal(borrowed(scene, own) + borrowed(scene, other), 3);
	set_busy(server, 3);
	scene_reconcile(scene);
	assert_true(own->placement.starved && other->placement.starved);
	assert_set(&server->placement.cpus, "0-2");
}

static void test_a_background_job_shrinks_nobody_and_comes_after_elastic_ones(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	Lease *batch = scene_run(scene, "background", 8), *first, *second;

	assert_int_equal(borrowed(scene, batch), 8);
	first = scene_run(scene, "", 0);
	assert_true(owned(first) == 8 && borrowed(scene, batch) == 8);
	second = scene_run(scene, "", 8);
	assert_true(borrowed(scene, second) == 4 && batch->placement.starved);
	assert_int_equal(scene_plan(scene, "background"), 0);
	assert_int_equal(scene->plan.shrink_count, 0);
	assert_contains(scene->plan.reason, "none is idle");
	scene->input.always_firm = true;
	assert_int_equal(scene_plan(scene, "background"), -EINVAL);
}

static void test_no_loan_passes_a_users_limit(void **state)
{
	SHARED_SCENE("core:16 pu:1", true);
	Lease *job, *batch;

	scene_run(scene, "cores=14 elastic min-cores=14", 0)->exempt = true;
	scene->input.uid = 1;
	scene->input.user_limit = 4;
	job = scene_run(scene, "", 16);
	job->following.threads = 4000;
	batch = scene_run(scene, "background", 16);
	assert_true(owned(job) == 2 && borrowed(scene, job) == 2 && batch->placement.starved);
	assert_true(id_set_contains(&job->placement.cpus, &batch->placement.borrowed_cpus));
}

static void test_background_jobs_that_wait_stay_within_the_limit(void **state)
{
	SHARED_SCENE("core:4 pu:1", false);
	IdSet used = {};

	scene->input.user_limit = 1;
	scene_run(scene, "background", 1);
	scene_run(scene, "background on-cpus=2", 1);
	scene_run(scene, "background on-cpus=3", 1);
	scene_reconcile(scene);
	LEASES_FOREACH(lease, &scene->leases)
		id_set_unite(&used, &lease->placement.borrowed_cpus);
	assert_int_equal(id_set_count(&used), 1);
}

static void test_a_background_job_does_not_starve_beside_a_free_socket(void **state)
{
	SHARED_SCENE(XEON, true);
	const Lease *batch = scene_run(scene, "background", 56);
	int nodes[2];

	assert_int_equal(scene_plan(scene, "cores=56"), 0);
	assert_set(&scene->plan.placements[0].mems, "1");
	scene_run(scene, "cores=56 on-nodes=0", 56);
	assert_int_equal(borrowed(scene, batch), 56);
	plan_better_nodes(scene->topology, &scene->leases, &(IdSet){}, nodes);
	assert_int_equal(nodes[0], 1);
}

static void test_a_report_without_work_gains_nothing(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	Lease *liar = scene_run(scene, "", 0), *job = scene_run(scene, "background", 8);

	liar->following.threads = 4000;
	liar->following.working = true;
	scene_reconcile(scene);
	assert_int_equal(borrowed(scene, job), 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_owner_keeps_the_cores_that_its_threads_are_on),
		cmocka_unit_test(test_a_batch_job_goes_to_the_idle_servers_node),
		cmocka_unit_test(test_a_firm_lease_lends_to_background_jobs_alone),
		cmocka_unit_test(test_a_background_job_shrinks_nobody_and_comes_after_elastic_ones),
		cmocka_unit_test(test_no_loan_passes_a_users_limit),
		cmocka_unit_test(test_background_jobs_that_wait_stay_within_the_limit),
		cmocka_unit_test(test_a_background_job_does_not_starve_beside_a_free_socket),
		cmocka_unit_test(test_a_report_without_work_gains_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
