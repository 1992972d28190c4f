/* Shares and masks of elastic jobs. */
#include "tests/unit/sharing.h"

static void test_three_jobs_get_even_counts(void **state)
{
	SHARED_SCENE(SOCKET, true);

	for (int i = 0; i < 3; i++)
		scene_run(scene, "", 56);
	assert_string_equal(shares(scene), "20 18 18");
	LEASES_FOREACH(lease, &scene->leases)
		assert_int_equal(borrowed(scene, lease), 0);
}

static void test_counts_above_16_are_multiples_of_8_or_4_where_that_wastes_little(void **state)
{
	const unsigned rounded[][2] = { { 3, 3 },   { 5, 4 },   { 19, 18 }, { 22, 20 }, { 26, 24 },
					{ 28, 28 }, { 47, 44 }, { 50, 48 }, { 59, 59 } };

	for (size_t i = 0; i < ELEMENTSOF(rounded); i++)
		assert_int_equal(bid_round(&(Bid){ .most = 59 }, rounded[i][0]), rounded[i][1]);
	assert_int_equal(bid_round(&(Bid){ .most = 56, .step = 3 }, 17), 12);
	assert_int_equal(bid_round(&(Bid){ .most = 56, .floor = 5 }, 5), 5);
}

static void test_cores_past_a_knee_go_first_to_others(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *first = scene_run(scene, "", 56);

	first->placement.knee_cores = 8;
	assert_false(scene_reconcile(scene));
	scene_run(scene, "", 56);
	assert_string_equal(shares(scene), "8 48");
}

static void test_a_job_starts_with_all_its_threads_beside_any_elastic_neighbour(void **state)
{
	SHARED_SCENE(SOCKET, false);
	Lease *idle = scene_run(scene, "", 0), *bursty = scene_run(scene, "", 0);

	set_bursty(bursty, 56);
	scene_plan(scene, "");
	assert_int_equal(scene->plan.placements[0].threads, 56);
	assert_int_equal(id_set_count(&scene->plan.placements[0].cores), 18);
	assert_contains(scene->plan.notes[0], "only while this job works");
	set_busy(idle, 56);
	scene_plan(scene, "");
	assert_int_equal(scene->plan.placements[0].threads, 56);
}

static void test_only_jobs_that_both_work_steadily_keep_apart(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *first = scene_run(scene, "", 56), *second = scene_run(scene, "", 56);

	assert_true(width(scene, first) == 28 && width(scene, second) == 28);
	set_bursty(second, 56);
	scene_reconcile(scene);
	assert_true(width(scene, first) == 56 && width(scene, second) == 56);
	assert_string_equal(shares(scene), "28 28");
}

static void test_a_mask_holds_the_threads_unless_their_spinning_is_bounded(void **state)
{
	SHARED_SCENE(SOCKET, false);
	Lease *first = scene_run(scene, "", 56), *second = scene_run(scene, "", 28);

	assert_true(width(scene, first) == 56 && width(scene, second) == 56);
	first->following.bounded = true;
	scene_reconcile(scene);
	assert_true(width(scene, first) == 28 && width(scene, second) == 56);
}

static void test_a_job_without_a_share_keeps_to_the_idle_owners_cores(void **state)
{
	SHARED_SCENE("core:2 pu:1", true);
	Lease *busy = scene_run(scene, "", 2), *idle = scene_run(scene, "", 0);
	Lease *third = scene_run(scene, "", 1);

	assert_int_equal(third->placement.kind, LEASE_SHARED);
	assert_true(id_set_equal(&third->placement.cores, &idle->placement.cores));
	set_busy(busy, 0);
	scene_reconcile(scene);
	assert_int_equal(width(scene, third), 2);
	scene_release(scene, 0);
	scene_reconcile(scene);
	assert_string_equal(shares(scene), "1 1");
}

static void test_a_mask_stays_on_its_nodes_and_in_its_budget(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *job;

	scene_run(scene, "", 0);
	scene_run(scene, "", 0);
	job = scene_run(scene, "", 56);
	assert_int_equal(width(scene, job), 56);
	job->budget.quota = 30;
	scene_reconcile(scene);
	assert_int_equal(width(scene, job), 30);
	job->budget = (Budget){ set_of("0-7") };
	scene_reconcile(scene);
	assert_string_equal(shares(scene), "48 56 4");
}

static void test_newcomers_go_by_use_and_then_by_number(void **state)
{
	SHARED_SCENE(XEON, true);
	Lease *first = scene_run(scene, "", 0);

	for (int i = 1; i < 6; i++)
		assert_set(&scene_run(scene, "", 0)->placement.mems, i % 2 ? "1" : "0");
	set_bursty(first, 56);
	for (int i = 0; i < 3; i++)
		assert_set(&scene_run(scene, "", 0)->placement.mems, "1");
}

static void test_shares_keep_their_cores_and_their_caches(void **state)
{
	SHARED_SCENE("pack:1 numa:1 l3:4 core:4 pu:1", true);
	Lease *jobs[4];

	for (size_t i = 0; i < ELEMENTSOF(jobs); i++)
		jobs[i] = scene_run(scene, "", 16);
	LEASES_FOREACH(lease, &scene->leases)
		assert_int_equal(
			topology_most_cores_in(scene->topology, &lease->placement.cores, DOMAIN_L3),
			4);
	assert_set(&jobs[0]->placement.cores, "0-3");
}

static void test_a_job_makes_way_for_one_that_has_no_other_core(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);
	Lease *first = scene_run(scene, "cores=2 elastic", 2), *second;

	second = scene_run(scene, "on-cpus=0-1 elastic", 2);
	assert_set(&first->placement.cpus, "2-3");
	assert_set(&second->placement.cpus, "0-1");
}

static void test_no_mask_grows_onto_busy_resting_or_reserved_cores(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);
	Lease *job = scene_run(scene, "", 4);

	scene_take(scene, "cores=3");
	scene_release(scene, 1);
	scene->input.busy_cpus = set_of("1");
	scene->input.resting_cpus = set_of("2");
	scene->input.reserved_cpus = set_of("3");
	assert_false(scene_reconcile(scene));
	scene->input.busy_cpus = scene->input.resting_cpus = (IdSet){};
	scene_reconcile(scene);
	assert_set(&job->placement.cpus, "0-2");
}

static void test_a_users_jobs_divide_the_limit_and_a_firm_one_takes_from_them(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *first;

	scene->input.user_limit = 8;
	first = scene_run(scene, "", 0);
	scene_run(scene, "", 0);
	assert_true(width(scene, first) == 8 && streq(shares(scene), "4 4"));
	scene_run(scene, "cores=6", 0);
	assert_string_equal(shares(scene), "1 1 6");
	assert_int_equal(scene_plan(scene, "cores=1"), -EUSERS);
}

static void test_a_nested_lease_grows_inside_its_parent_which_stays(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	Lease *parent = scene_run(scene, "cores=4 elastic", 0), *child;

	scene->input.parent = parent;
	scene_run(scene, "cores=1", 0);
	child = scene_run(scene, "", 4);
	assert_set(&child->placement.cpus, "1-3");
	scene_release(scene, 1);
	scene->input.parent = NULL;
	assert_int_equal(width(scene, scene_run(scene, "", 0)), 4);
	assert_set(&child->placement.cpus, "0-3");
}

static void test_a_firm_job_that_shares_gets_its_whole_size_or_stays(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);
	Lease *job;

	scene_take(scene, "cores=2");
	scene_take(scene, "cores=2");
	scene->input.share_if_full = true;
	job = scene_run(scene, "cores=3", 3);
	scene_release(scene, 0);
	assert_false(scene_reconcile(scene));
	scene_release(scene, 0);
	scene_reconcile(scene);
	assert_true(job->placement.kind == LEASE_FIRM && owned(job) == 3);
}

static void test_waiting_requests_do_not_narrow_a_job_that_shares(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene_take(scene, "cores=56");
	for (int i = 0; i < 30; i++) {
		Lease *ticket = calloc(1, sizeof(*ticket));

		ticket->state = LEASE_WAITING;
		scene->leases.items[scene->leases.count++] = ticket;
	}
	assert_int_equal(scene_take(scene, "")->threads, 28);
}

static void test_a_quota_counts_the_siblings_that_the_cpuset_has(void **state)
{
	SHARED_SCENE("core:8 pu:2", true);
	Lease *job;

	scene->input.budget = (Budget){ set_of("0,2,4,6,8,10,12,14"), .quota = 4 };
	job = scene_run(scene, "smt", 4);
	assert_int_equal(owned(job), 4);
	scene->input.budget = (Budget){};
	scene_take(scene, "cores=7");
	scene_release(scene, 1);
	scene_reconcile(scene);
	assert_int_equal(owned(job), 4);
}

static void test_a_profile_is_an_upper_bound_unless_the_cores_are_held(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene->input.profile = &(ProfileShape){ .name = "tuned", .cores = 48, .workers = 1 };
	assert_int_equal(scene_run(scene, "", 48)->placement.kind, LEASE_ELASTIC);
	assert_string_equal(shares(scene), "48");
	scene_run(scene, "", 48);
	assert_string_equal(shares(scene), "28 28");
	scene_release(scene, 0);
	scene_release(scene, 0);
	scene->input.always_firm = true;
	assert_true(scene_take(scene, "")->kind == LEASE_FIRM && streq(shares(scene), "48"));
	scene->input.profile = NULL;
}

static void test_no_firm_job_gets_a_core_that_an_unmovable_job_has_borrowed(void **state)
{
	SHARED_SCENE("core:2 pu:1", true);
	Lease *first = scene_run(scene, "", 0);

	scene_run(scene, "", 0);
	first->foreign = true;
	scene_release(scene, 1);
	assert_int_equal(scene_plan(scene, "cores=1"), -EBUSY);
}

static void test_a_job_that_was_sent_elsewhere_makes_room_there(void **state)
{
	static const char *const named[] = { "on-nodes=0", "on-cpus=0-7 elastic" };

	ARRAY_FOREACH(options, named, ELEMENTSOF(named)) {
		SHARED_SCENE(XEON, true);
		const Placement *firm;
		Lease *job;

		scene_take(scene, "cores=56 on-nodes=0");
		scene->input.uid = 1;
		job = scene_run(scene, *options, 0);
		assert_int_equal(job->placement.kind, LEASE_ELASTIC);
		firm = scene_take(scene, "cores=40");
		assert_true(width(scene, job) == 16 &&
			    !id_set_overlaps(&firm->cpus, &job->placement.cpus));
	}
}

static void test_a_job_without_a_share_keeps_a_core_from_a_firm_one(void **state)
{
	SHARED_SCENE("core:4 pu:1", true);

	scene_run(scene, "cores=3 min-cores=1", 0);
	scene_run(scene, "on-cpus=3 elastic", 0);
	assert_int_equal(scene_run(scene, "on-cpus=2-3 min-cores=2", 0)->placement.kind,
			 LEASE_SHARED);
	((Lease *)scene->leases.items[2])->placement.cores =
		((Lease *)scene->leases.items[2])->placement.cpus = set_of("2");
	assert_int_equal(scene_plan(scene, "cores=2"), -EBUSY);
}

static void test_other_nodes_are_no_way_round_a_users_limit(void **state)
{
	SHARED_SCENE(XEON, true);

	scene->input.user_limit = 4;
	scene_take(scene, "cores=4 on-nodes=0");
	assert_int_equal(width(scene, scene_run(scene, "on-nodes=1", 56)), 1);
}

static void test_a_library_that_reads_no_board_hears_that_its_cpus_are_shared(void **state)
{
	SHARED_SCENE(SOCKET, true);
	const Lease *job = scene_run(scene, "", 0);

	assert_false(placement_page(scene->topology, &job->placement).shared);
	scene_run(scene, "", 0);
	assert_true(placement_page(scene->topology, &job->placement).shared);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_three_jobs_get_even_counts),
		cmocka_unit_test(
			test_counts_above_16_are_multiples_of_8_or_4_where_that_wastes_little),
		cmocka_unit_test(test_cores_past_a_knee_go_first_to_others),
		cmocka_unit_test(
			test_a_job_starts_with_all_its_threads_beside_any_elastic_neighbour),
		cmocka_unit_test(test_only_jobs_that_both_work_steadily_keep_apart),
		cmocka_unit_test(test_a_mask_holds_the_threads_unless_their_spinning_is_bounded),
		cmocka_unit_test(test_a_job_without_a_share_keeps_to_the_idle_owners_cores),
		cmocka_unit_test(test_a_mask_stays_on_its_nodes_and_in_its_budget),
		cmocka_unit_test(test_newcomers_go_by_use_and_then_by_number),
		cmocka_unit_test(test_shares_keep_their_cores_and_their_caches),
		cmocka_unit_test(test_a_job_makes_way_for_one_that_has_no_other_core),
		cmocka_unit_test(test_no_mask_grows_onto_busy_resting_or_reserved_cores),
		cmocka_unit_test(test_a_users_jobs_divide_the_limit_and_a_firm_one_takes_from_them),
		cmocka_unit_test(test_a_nested_lease_grows_inside_its_parent_which_stays),
		cmocka_unit_test(test_a_firm_job_that_shares_gets_its_whole_size_or_stays),
		cmocka_unit_test(test_waiting_requests_do_not_narrow_a_job_that_shares),
		cmocka_unit_test(test_a_quota_counts_the_siblings_that_the_cpuset_has),
		cmocka_unit_test(test_a_profile_is_an_upper_bound_unless_the_cores_are_held),
		cmocka_unit_test(test_no_firm_job_gets_a_core_that_an_unmovable_job_has_borrowed),
		cmocka_unit_test(test_a_job_that_was_sent_elsewhere_makes_room_there),
		cmocka_unit_test(test_a_job_without_a_share_keeps_a_core_from_a_firm_one),
		cmocka_unit_test(test_other_nodes_are_no_way_round_a_users_limit),
		cmocka_unit_test(test_a_library_that_reads_no_board_hears_that_its_cpus_are_shared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
