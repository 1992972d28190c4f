/* Who runs on idle cores. */
#include "daemon/plan/crowding.h"
#include "tests/unit/sharing.h"

static void test_a_newcomer_costs_nothing_until_it_works(void **state)
{
	SHARED_SCENE("pack:1 core:56 pu:2", false);
	Lease *server = scene_run(scene, "", 56), *newcomer;
	IdSet before = server->placement.cpus, mask;

	scene_plan(scene, "");
	mask = placement_mask(&scene->plan.shrinks[0].placement);
	assert_true(id_set_equal(&mask, &before));
	newcomer = scene_run(scene, "", 0);
	assert_true(owned(server) == 28 && borrowed(scene, server) == 28);

	set_busy(newcomer, 28);
	scene_lend(scene);
	assert_int_equal(borrowed(scene, server) + borrowed(scene, newcomer), 0);
}

static void test_a_job_that_shares_moves_to_an_idle_owners_cores(void **state)
{
	SHARED_SCENE("core:2 pu:1", true);
	Lease *first = scene_run(scene, "", 2), *second = scene_run(scene, "", 1);
	Lease *third = scene_run(scene, "", 1);

	assert_int_equal(third->placement.kind, LEASE_SHARED);
	assert_true(id_set_equal(&third->placement.cores, &first->placement.cores));
	set_busy(second, 0);
	scene_lend(scene);
	assert_true(id_set_equal(&third->placement.cores, &second->placement.cores));
	assert_int_equal(borrowed(scene, first) + borrowed(scene, third), 0);
	set_busy(second, 1);
	assert_false(scene_lend(scene));
}

static void test_a_job_of_full_size_steps_aside_too_but_not_to_a_working_owner(void **state)
{
	SHARED_SCENE("core:56 pu:1", true);
	Lease *first = scene_run(scene, "cores=28 min-cores=28", 28);
	Lease *second = scene_run(scene, "cores=28 min-cores=28", 28);
	Lease *small = scene_run(scene, "workload=small", 4);

	assert_int_equal(owned(small), 4);
	assert_true(id_set_contains(&first->placement.cores, &small->placement.cores));
	set_busy(second, 2);
	assert_false(scene_lend(scene));
	set_busy(second, 0);
	scene_lend(scene);
	assert_true(id_set_contains(&second->placement.cores, &small->placement.cores));
}

static void test_without_a_monitor_nothing_is_lent(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);

	scene->input.lends = false;
	scene_take(scene, "");
	scene_take(scene, "");
	assert_int_equal(borrowed(scene, scene->leases.items[0]), 0);
	assert_contains(scene->plan.notes[0], "without the service");
}

static void test_a_job_borrows_what_it_can_use(void **state)
{
	SHARED_SCENE("pack:1 core:56 pu:1", true);
	Lease *owner = scene_run(scene, "", 0), *job = scene_run(scene, "", 28);

	assert_int_equal(borrowed(scene, job), 28);
	job->placement.max_threads = 32;
	set_busy(job, 32);
	scene_lend(scene);
	/* Nobody else wants the rest. */
	assert_int_equal(borrowed(scene, job), 28);

	job->following = (Following){};
	set_busy(job, 30);
	scene_lend(scene);
	assert_int_equal(borrowed(scene, job), 2);
	set_busy(job, 0);
	scene_lend(scene);
	assert_int_equal(borrowed(scene, job) + borrowed(scene, owner), 0);
}

static void test_an_owner_keeps_the_cores_that_its_threads_are_on(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	Lease *job = scene_run(scene, "", 8), *owner = scene_run(scene, "", 1);

	assert_set(&job->placement.borrowed_cpus, "5-7");
	owner->use.busy_cpus = set_of("6");
	scene_lend(scene);
	assert_set(&job->placement.borrowed_cpus, "4-5,7");
	owner->use.counted = false;
	scene_lend(scene);
	assert_set(&job->placement.borrowed_cpus, "");
}

static void test_loans_stay_on_the_borrowers_nodes_and_in_its_budget(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *job;

	scene_run(scene, "", 0);
	scene_run(scene, "", 0);
	job = scene_run(scene, "", 56);
	assert_int_equal(owned(job) + borrowed(scene, job), 56);
	job->budget.quota = 30;
	scene_lend(scene);
	assert_int_equal(borrowed(scene, job), 2);
	job->budget = (Budget){ job->placement.cpus };
	scene_lend(scene);
	assert_int_equal(borrowed(scene, job), 0);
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
	scene_lend(scene);
	assert_int_equal(MIN(borrowed(scene, own), borrowed(scene, other)), 1);
	assert_int_equal(borrowed(scene, own) + borrowed(scene, other), 3);
	set_busy(server, 3);
	scene_lend(scene);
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

	scene_run(scene, "cores=14 elastic min-cores=14", 0);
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
	scene_lend(scene);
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
	Lease *owner = scene_run(scene, "", 8), *liar = scene_run(scene, "", 4);

	set_busy(owner, 0);
	set_busy(liar, 1);
	liar->following.threads = 4000;
	scene_lend(scene);
	assert_int_equal(borrowed(scene, liar), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_newcomer_costs_nothing_until_it_works),
		cmocka_unit_test(test_a_job_that_shares_moves_to_an_idle_owners_cores),
		cmocka_unit_test(
			test_a_job_of_full_size_steps_aside_too_but_not_to_a_working_owner),
		cmocka_unit_test(test_without_a_monitor_nothing_is_lent),
		cmocka_unit_test(test_a_job_borrows_what_it_can_use),
		cmocka_unit_test(test_an_owner_keeps_the_cores_that_its_threads_are_on),
		cmocka_unit_test(test_loans_stay_on_the_borrowers_nodes_and_in_its_budget),
		cmocka_unit_test(test_a_firm_lease_lends_to_background_jobs_alone),
		cmocka_unit_test(test_a_background_job_shrinks_nobody_and_comes_after_elastic_ones),
		cmocka_unit_test(test_no_loan_passes_a_users_limit),
		cmocka_unit_test(test_a_report_without_work_gains_nothing),
		cmocka_unit_test(test_background_jobs_that_wait_stay_within_the_limit),
		cmocka_unit_test(test_a_background_job_does_not_starve_beside_a_free_socket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
