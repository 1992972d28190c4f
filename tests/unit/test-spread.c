/* Jobs of many processes: growing onto further nodes, homes, and limits that rise. */
#include "daemon/plan/growth.h"
#include "daemon/process/remap.h"
#include "tests/unit/sharing.h"

#define FOUR_NODES "pack:2 numa:2 core:4 pu:1"

typedef struct Crowd {
	Resident items[256];
	Residents residents;
} Crowd;

static void add(Crowd *crowd, unsigned count, double demand, int cpu, const char *mask)
{
	crowd->residents.items = crowd->items;
	while (count--) {
		size_t number = crowd->residents.count++;

		crowd->items[number] = (Resident){
			{ (pid_t)number + 1, number }, demand, cpu, .mask = set_of(mask)
		};
	}
}

static bool spread(Scene *scene, Lease *lease, unsigned count, double demand)
{
	static Crowd crowd;
	Placement next;

	crowd.residents.count = 0;
	add(&crowd, count, demand, 0, "0");
	if (!plan_spread(scene->topology, lease, &crowd.residents, &next))
		return false;
	lease_set_placement(lease, &next);
	scene_reconcile(scene);
	return true;
}

static void test_several_processes_grow_a_job_and_one_team_does_not(void **state)
{
	SHARED_SCENE(XEON, false);
	Lease *job = scene_run(scene, "", 56);

	assert_false(spread(scene, job, 1, 70) || spread(scene, job, 56, 1));
	assert_true(spread(scene, job, 64, 1));
	assert_int_equal(owned(job), 112);
	assert_false(spread(scene, job, 112, 1));
	assert_true(spread(scene, job, 224, 1));
	assert_int_equal(id_set_count(&job->placement.cpus), 224);
	assert_false(spread(scene, job, 250, 1));

	job->use.busy_threads = 0;
	assert_set(&scene_take(scene, "cores=40 on-nodes=1")->mems, "1");
	assert_int_equal(width(scene, job), 72);
}

static void test_it_takes_the_nearest_nodes_that_it_needs_and_may_have(void **state)
{
	SHARED_SCENE(FOUR_NODES, false);
	Lease *job = scene_run(scene, "on-nodes=0-2", 4);

	assert_true(spread(scene, job, 6, 1));
	assert_set(&job->placement.cpus, "0-7");
	assert_true(spread(scene, job, 99, 1));
	assert_set(&job->placement.cpus, "0-11");
	assert_int_equal(process_ids_add(&job->members, (ProcessId){ 2 }), 0);
	assert_true(lease_may_spread(job, &scene->leases));
	job->request.cores = 12;
	assert_false(lease_may_spread(job, &scene->leases));
}

static void test_a_busy_process_stays_where_it_runs_and_the_youngest_move_last(void **state)
{
	SCENE(FOUR_NODES);
	IdSet mask = set_of("0-7");
	Crowd crowd = {};

	add(&crowd, 1, 0, 0, "0-7");
	add(&crowd, 7, 1, 0, "0-7");
	add(&crowd, 1, 1, 5, "0-7");
	assert_true(plan_homes(scene->topology, &mask, &crowd.residents, false));
	assert_set(&crowd.items[0].home, "4-7");
	assert_set(&crowd.items[1].home, "0-3");
	assert_set(&crowd.items[8].home, "");
	(void)plan_homes(scene->topology, &mask, &crowd.residents, true);
	for (int i = 1; i < 8; i++)
		assert_set(&crowd.items[i].home, i <= 3 ? "4-7" : "0-3");
}

static void test_a_team_keeps_to_a_socket_and_an_idle_parent_has_all(void **state)
{
	SCENE(FOUR_NODES);
	IdSet mask = set_of("0-15");
	Crowd crowd = {};

	add(&crowd, 1, 0, 0, "0-3");
	add(&crowd, 1, 10, 9, "0-15");
	add(&crowd, 1, 1, 2, "2");
	crowd.items[0].is_parent = true;
	(void)plan_homes(scene->topology, &mask, &crowd.residents, true);
	assert_set(&crowd.items[0].home, "");
	assert_set(&crowd.items[1].home, "8-15");
	assert_set(&crowd.items[2].home, "0-15");
}

static void test_a_team_that_outgrows_its_home_gets_a_larger_one(void **state)
{
	SCENE(FOUR_NODES);
	IdSet mask = set_of("0-15");
	Crowd crowd = {};

	add(&crowd, 1, 5, 0, "0-3");
	add(&crowd, 1, 8, 4, "4-7");
	add(&crowd, 1, 16, 8, "8-11");
	(void)plan_homes(scene->topology, &mask, &crowd.residents, false);
	assert_set(&crowd.items[0].home, "0-15");
	assert_set(&crowd.items[1].home, "0-7");
	assert_set(&crowd.items[2].home, "");
}

static void test_a_process_keeps_its_node_when_the_lease_changes(void **state)
{
	SCENE(FOUR_NODES);
	Remap remap = { set_of("0-11"), set_of("2-7"), .by_node = true };
	IdSet mask = set_of("0-3");

	mask = remap_mask(&remap, scene->topology, &mask);
	assert_set(&mask, "2-3");
	mask = set_of("8-11");
	mask = remap_mask(&remap, scene->topology, &mask);
	assert_set(&mask, "2-7");
}

static void test_a_size_follows_a_quota_that_had_set_it(void **state)
{
	SHARED_SCENE(XEON, true);
	Budget before = { .quota = 5 };
	Lease *job;

	scene->input.budget = before;
	job = scene_run(scene, "", 4);
	job->budget.quota = 20;
	assert_int_equal(plan_best_cores_since(scene->topology, job, &before), 20);
	job->budget.quota = 0;
	assert_int_equal(plan_best_cores_since(scene->topology, job, &before), 56);
	job->request = (Request){ .cores = 4, .elastic = true };
	assert_int_equal(plan_best_cores_since(scene->topology, job, &before), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_several_processes_grow_a_job_and_one_team_does_not),
		cmocka_unit_test(test_it_takes_the_nearest_nodes_that_it_needs_and_may_have),
		cmocka_unit_test(
			test_a_busy_process_stays_where_it_runs_and_the_youngest_move_last),
		cmocka_unit_test(test_a_team_keeps_to_a_socket_and_an_idle_parent_has_all),
		cmocka_unit_test(test_a_team_that_outgrows_its_home_gets_a_larger_one),
		cmocka_unit_test(test_a_process_keeps_its_node_when_the_lease_changes),
		cmocka_unit_test(test_a_size_follows_a_quota_that_had_set_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
