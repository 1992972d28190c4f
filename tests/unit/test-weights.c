/* Weights: where they come from, and what they do to shares and to counts at a moment. */
#include "daemon/plan/weight.h"
#include "daemon/process/priority.h"
#include "tests/unit/moment.h"
#include "tests/unit/scratch-root.h"

#define V2 "/sys/fs/cgroup"
#define V1 "/sys/fs/cgroup/cpu"
/* No process has it, so its nice value is the default. */
#define PID INT32_MAX
#define PROC "/proc/2147483647"

static Priority in_group(uint64_t id, float factor, bool by_root, int nice)
{
	return (Priority){ nice, .groups = { { id, factor, by_root } }, 1 };
}

static void assert_weight(Lease lease, unsigned own, unsigned among_users)
{
	assert_int_equal(lease_weight(&lease).own, own);
	assert_int_equal(lease_weight(&lease).among_users, among_users);
}

static void test_the_kernels_priority_is_the_weight_unless_one_is_given(void **state)
{
	assert_weight((Lease){}, 100, 100);
	assert_weight((Lease){ .priority.nice = 5 }, 33, 33);
	assert_weight((Lease){ .priority.nice = 19 }, 1, 1);
	assert_weight((Lease){ .priority.nice = -5 }, 305, 305);
	assert_weight((Lease){ .priority.idle = true }, 1, 1);
	assert_weight((Lease){ .priority = in_group(1, 4, true, 5) }, 131, 131);
	assert_weight((Lease){ .priority = in_group(1, 4, false, 0) }, 400, 100);
	assert_weight((Lease){ .priority = in_group(1, 100, true, -20) }, 10000, 10000);
	assert_weight((Lease){ .request.weight = 400 }, 400, 100);
	assert_weight((Lease){ .request.weight = 400, .priority.nice = 19 }, 400, 1);
	assert_weight((Lease){ .request.weight = 400, .weight_by_admin = true }, 400, 400);
}

static void test_cgroups_of_both_versions(void **state)
{
	Lease lease = {};

	put(*state, PROC "/cgroup", "0::/batch.slice/job.service/inner");
	put(*state, V2 "/batch.slice/cpu.weight", "10");
	put(*state, V2 "/batch.slice/job.service/cpu.weight", "200");
	put(*state, V2 "/batch.slice/job.service/inner/cgroup.procs", "");
	lease.priority = priority_of_thread(*state, PID, PID);
	assert_int_equal(lease.priority.group_count, 2);
	assert_int_equal(lease_weight(&lease).own, 20);
	strcpy(lease.container, "pod");
	assert_int_equal(lease_weight(&lease).own, 200);
	lease.priority.groups[1].factor = 1;
	assert_int_equal(lease_weight(&lease).own, 100);

	put(*state, PROC "/cgroup", "0::/\n4:cpu,cpuacct:/job");
	put(*state, V1 "/release_agent", "");
	put(*state, V1 "/cpu.shares", "1024");
	put(*state, V1 "/job/cgroup.procs", "");
	put(*state, V1 "/job/cpu.shares", "512");
	lease.priority = priority_of_thread(*state, PID, PID);
	assert_int_equal(lease.priority.group_count, 1);
	assert_int_equal(lease_weight(&lease).own, 50);
}

static void test_nice_means_nothing_to_the_kernel_between_groups_or_sessions(void **state)
{
	Priority server = in_group(1, 1, true, 0), niced = in_group(1, 1, true, 19), first;

	assert_true(priority_gives_way(&niced, 1, &server) &&
		    !priority_gives_way(&server, 1, &niced));
	assert_false(priority_gives_way(&niced, 56, &server));
	niced.groups[0].id = 2;
	assert_false(priority_gives_way(&niced, 1, &server));
	niced.groups[0].factor = 0.1F;
	assert_true(priority_gives_way(&niced, 1, &server));

	put(*state, "/proc/sys/kernel/sched_autogroup_enabled", "1");
	put(*state, PROC "/autogroup", "/autogroup-7 nice 0");
	first = priority_of_thread(*state, PID, PID);
	put(*state, PROC "/autogroup", "/autogroup-8 nice 0");
	niced = priority_of_thread(*state, PID, PID);
	niced.nice = 19;
	assert_false(priority_gives_way(&niced, 1, &first));
}

/* An allowed count is even, and above 16 may have to be a multiple of 4 or 8. */
static void test_three_weights_give_shares_in_proportion(void **state)
{
	static const struct {
		unsigned weights[3];
		const char *shares;
	} rows[] = {
		{ { 400, 200, 100 }, "32 16 8" }, { { 300, 200, 100 }, "28 18 10" },
		{ { 100, 300, 500 }, "6 18 32" }, { { 50, 30, 20 }, "28 16 12" },
		{ { 1000, 100, 50 }, "48 4 2" },  { { 100, 100, 1 }, "28 28 0" },
	};

	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
		SHARED_SCENE(XEON, true);
		char options[64];

		ARRAY_FOREACH(weight, row->weights, 3) {
			snprintf(options, sizeof(options), "on-nodes=0 weight=%u", *weight);
			scene_run(scene, options, 56);
		}
		assert_string_equal(shares(scene), row->shares);
	}
}

static void test_a_user_gains_nothing_by_a_weight_or_by_many_jobs(void **state)
{
	SHARED_SCENE("core:8 pu:1", true);
	Lease *first = scene_run(scene, "", 8), *last = NULL;

	scene->input.uid = 1;
	for (int i = 0; i < 6; i++)
		last = scene_run(scene, "weight=10000", 8);
	assert_string_equal(shares(scene), "4 1 1 1 1 0 0");
	assert_false(id_set_overlaps(&first->placement.cores, &last->placement.cores));
	first->priority = in_group(1, 3, true, 0);
	scene_reconcile(scene);
	assert_int_equal(owned(first), 6);
}

static void test_an_idle_job_lends_its_weight_to_no_other(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene_run(scene, "", 56);
	scene->input.uid = 1;
	scene_run(scene, "cores=1 elastic", 0);
	scene->input.priority.nice = 19;
	scene_run(scene, "weight=10000", 56);
	assert_in_range(owned(scene->leases.items[0]), 52, 56);
}

static void test_a_niced_job_waits_only_while_the_server_works(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene_run(scene, "", 0)->placement.knee_cores = 8;
	scene->input.priority.nice = 19;
	for (scene->input.uid = 0; scene->input.uid < 2; scene->input.uid++) {
		scene_run(scene, "", 56);
		assert_string_equal(shares(scene), "56 0");
		assert_int_equal(moment(scene, 0, "11").threads, 56);
		assert_int_equal(moment(scene, 1, "11").outweighed, 100);
		assert_true(moment(scene, 1, "01").threads == 0 &&
			    !moment(scene, 1, "01").outweighed);
		scene_release(scene, 1);
	}
}

static void test_a_heavy_job_that_is_idle_costs_nothing(void **state)
{
	SHARED_SCENE(SOCKET, true);

	scene_run(scene, "weight=10000", 0);
	scene_run(scene, "", 56);
	scene_run(scene, "", 56);
	assert_true(moment(scene, 1, "011").threads == 28 && moment(scene, 2, "011").threads == 28);
	assert_int_equal(moment(scene, 1, "010").threads, 0);
	assert_int_equal(width(scene, scene->leases.items[1]), 56);
}

static void test_a_newcomer_goes_beside_the_lighter_job(void **state)
{
	SHARED_SCENE(XEON, true);

	scene_run(scene, "", 20);
	scene_run(scene, "weight=1", 56);
	assert_set(&scene_take(scene, "")->mems, "1");
}

static void test_a_background_job_that_follows_has_each_moment_that_a_server_leaves(void **state)
{
	static const char *const servers[] = { "", "cores=56", "weight=1" };

	ARRAY_FOREACH(options, servers, ELEMENTSOF(servers)) {
		SHARED_SCENE(SOCKET, true);
		Lease *server = scene_run(scene, *options, 0),
		      *job = scene_run(scene, "background", 56);

		set_bursty(server, 56);
		assert_int_equal(moment(scene, 0, "11").threads, 0);
		assert_true(moment(scene, 1, "11").outweighed &&
			    !moment(scene, 1, "01").outweighed);
		assert_int_equal(borrowed(scene, job), 56);
	}
}

static void test_a_job_that_cannot_wait_costs_a_server_one_core_or_what_nice_would(void **state)
{
	static const char *const pairs[][2] = { { "", "" },
						{ "", "background" },
						{ "cores=8", "background" } };

	for (size_t i = 0; i < ELEMENTSOF(pairs); i++) {
		SHARED_SCENE("core:8 pu:1", true);
		Lease *server = scene_run(scene, pairs[i][0], 8), *job;

		scene->follows = false;
		scene->input.priority.nice = 19;
		job = scene_run(scene, pairs[i][1], 8);
		assert_true(moment(scene, 0, "10").threads % 8 == 0 &&
			    width(scene, job) == (i ? 1 : 8));

		job->priority = in_group(2, 1, true, 19);
		server->priority = in_group(1, 1, true, 0);
		assert_true(moment(scene, 0, "10").threads == 6 && width(scene, job) == 1);

		server->following = (Following){};
		scene_reconcile(scene);
		assert_int_equal(width(scene, job), 8);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_kernels_priority_is_the_weight_unless_one_is_given),
		in_new_root(test_cgroups_of_both_versions),
		in_new_root(test_nice_means_nothing_to_the_kernel_between_groups_or_sessions),
		cmocka_unit_test(test_three_weights_give_shares_in_proportion),
		cmocka_unit_test(test_a_user_gains_nothing_by_a_weight_or_by_many_jobs),
		cmocka_unit_test(test_an_idle_job_lends_its_weight_to_no_other),
		cmocka_unit_test(test_a_niced_job_waits_only_while_the_server_works),
		cmocka_unit_test(test_a_heavy_job_that_is_idle_costs_nothing),
		cmocka_unit_test(test_a_newcomer_goes_beside_the_lighter_job),
		cmocka_unit_test(
			test_a_background_job_that_follows_has_each_moment_that_a_server_leaves),
		cmocka_unit_test(
			test_a_job_that_cannot_wait_costs_a_server_one_core_or_what_nice_would),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
