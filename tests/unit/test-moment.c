/* A job's count at one moment, from the allocator's roster and its neighbours' claims. */
#include "tests/unit/moment.h"

static void launch(Scene *scene, unsigned count, const char *options)
{
	while (count--)
		scene_run(scene, options, 0);
}

static void test_the_jobs_that_work_divide_the_cores(void **state)
{
	SHARED_SCENE(SOCKET, true);
	unsigned sum = 0;

	launch(scene, 4, "");
	assert_int_equal(moment(scene, 0, "1000").threads, 0);
	assert_int_equal(moment(scene, 0, "1010").threads, 28);
	assert_int_equal(moment(scene, 0, "1111").threads, 14);
	for (size_t i = 0; i < 3; i++)
		sum += moment(scene, i, "1110").threads;
	assert_int_equal(sum, 56);
}

static void test_no_claim_takes_a_jobs_share(void **state)
{
	SHARED_SCENE(SOCKET, true);

	launch(scene, 2, "weight=10000");
	scene->input.uid = 1;
	launch(scene, 1, "");
	assert_int_equal(moment(scene, 2, "111").threads, 28);
	assert_int_equal(moment(scene, 2, "?").threads, 28);
	((Lease *)scene->leases.items[0])->use.claims_are_false = true;
	assert_int_equal(moment(scene, 2, "101").threads, 0);
}

static void test_a_job_on_another_node_is_no_neighbour(void **state)
{
	SHARED_SCENE(XEON, true);

	launch(scene, 4, "");
	assert_int_equal(moment(scene, 0, "1101").threads, 0);
	assert_int_equal(moment(scene, 0, "1111").threads, 28);
}

static void test_a_small_neighbour_takes_only_its_size(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *second;

	launch(scene, 1, "");
	second = scene_run(scene, "", 0);
	second->following.grows = false;
	second->following.threads = 8;
	assert_int_equal(moment(scene, 0, "11").threads, 48);
}

static void test_a_neighbour_without_hooks_counts_only_while_it_works_steadily(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *other;

	launch(scene, 1, "");
	scene->follows = false;
	other = scene_run(scene, "", 0);
	assert_int_equal(moment(scene, 0, "10").spinning, SPINNING_BRIEF);
	set_bursty(other, 56);
	assert_true(moment(scene, 0, "10").threads == 0 &&
		    moment(scene, 0, "10").spinning == SPINNING_BOUND);
	set_busy(other, 56);
	assert_int_equal(moment(scene, 0, "10").threads, 28);
}

static void test_steady_jobs_divide_an_idle_ones_share(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene_run(scene, "", 56);
	scene_run(scene, "", 56);
	scene_run(scene, "", 0);
	assert_true(moment(scene, 0, "110").threads == 28 && moment(scene, 1, "110").threads == 28);
	assert_int_equal(moment(scene, 0, "110").spinning, SPINNING_FREE);
}

static void test_a_count_is_in_cpus_and_never_none(void **state)
{
	SHARED_SCENE("core:2 pu:2", true);

	launch(scene, 3, "smt");
	assert_int_equal(scene->leases.items[2]->placement.kind, LEASE_SHARED);
	assert_int_equal(moment(scene, 2, "111").threads, 2);
}

static void test_a_steady_job_counts_when_its_claim_has_run_out(void **state)
{
	SHARED_SCENE(SOCKET, true);
	Lease *other;

	launch(scene, 1, "");
	other = scene_run(scene, "", 56);
	assert_int_equal(moment(scene, 0, "10").threads, 0);
	other->use.is_claimed = false;
	assert_int_equal(moment(scene, 0, "10").threads, 28);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_jobs_that_work_divide_the_cores),
		cmocka_unit_test(test_no_claim_takes_a_jobs_share),
		cmocka_unit_test(test_a_job_on_another_node_is_no_neighbour),
		cmocka_unit_test(test_a_small_neighbour_takes_only_its_size),
		cmocka_unit_test(
			test_a_neighbour_without_hooks_counts_only_while_it_works_steadily),
		cmocka_unit_test(test_steady_jobs_divide_an_idle_ones_share),
		cmocka_unit_test(test_a_count_is_in_cpus_and_never_none),
		cmocka_unit_test(test_a_steady_job_counts_when_its_claim_has_run_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
