/* Load from outside numapin: when it counts, and who steps aside. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/process/priority.h"
#include "daemon/process/strangers.h"
#include "tests/unit/sharing.h"

static void see(Strangers *strangers, const Scene *scene, const char *cores, unsigned times)
{
	while (times--) {
		strangers->found = set_of(cores);
		strangers_end_look(strangers, scene->topology);
	}
}

static void test_load_counts_once_it_has_lasted_and_until_it_has_gone(void **state)
{
	SCENE("pack:2 numa:1 core:4 pu:1");
	Strangers strangers = {};

	see(&strangers, scene, "1", STRANGER_LOOKS - 1);
	see(&strangers, scene, "5", 1);
	see(&strangers, scene, "1", STRANGER_LOOKS - 1);
	assert_set(&strangers.cores, "");
	see(&strangers, scene, "1-2", 1);
	assert_set(&strangers.cores, "1");
	see(&strangers, scene, "", STRANGER_MISSES - 1);
	assert_set(&strangers.cores, "1");
	see(&strangers, scene, "", 1);
	assert_set(&strangers.cores, "");
}

static void test_only_a_stranger_that_stays_on_another_core_moves_a_job(void **state)
{
	SCENE("core:4 pu:1");
	Strangers strangers = {};

	see(&strangers, scene, "1", STRANGER_LOOKS);
	see(&strangers, scene, "2", STRANGER_LOOKS - 1);
	see(&strangers, scene, "3", STRANGER_LOOKS - 1);
	assert_set(&strangers.cores, "1");
	see(&strangers, scene, "3", 1);
	assert_set(&strangers.cores, "3");
}

static void test_a_job_that_follows_steps_aside_as_far_as_half(void **state)
{
	SHARED_SCENE("core:16 pu:1", true);
	Lease *job = scene_run(scene, "", 16);

	scene->input.busy_cpus = set_of("2-5");
	scene_reconcile(scene);
	assert_set(&job->placement.cpus, "0-1,6-15");
	assert_int_equal(width(scene, job), 12);
	scene->input.busy_cpus = set_of("0-14");
	scene_reconcile(scene);
	assert_int_equal(width(scene, job), 8);
	assert_false(scene_reconcile(scene));
	job->priority = (Priority){ .groups = { { 1, 3, true } }, 1 };
	scene_reconcile(scene);
	assert_int_equal(width(scene, job), 12);
	scene->input.busy_cpus = (IdSet){};
	scene_reconcile(scene);
	assert_int_equal(owned(job), 16);
}

static void test_firm_jobs_floors_and_fixed_threads_stay(void **state)
{
	static const char *const ways[] = { "cores=4", "min-cores=4", "" };

	ARRAY_FOREACH(way, ways, ELEMENTSOF(ways)) {
		SHARED_SCENE("core:4 pu:1", (*way)[0]);

		scene_run(scene, *way, 4);
		scene->input.busy_cpus = set_of("1");
		assert_false(scene_reconcile(scene));
	}
}

static pid_t start_spinning(void)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (pid == 0)
		for ((void)prctl(PR_SET_PDEATHSIG, SIGKILL);;)
			continue;
	return pid;
}

static unsigned look_at(const Scene *scene, pid_t pid, const Lease *owner)
{
	ProcessTable table = { { &(ProcessEntry){ { pid }, .owner = owner }, 1 } };
	Strangers strangers = {};

	assert_int_equal(
		strangers_look(&strangers, &table, scene->topology, &scene->leases, UINT64_MAX), 0);
	return id_set_count(&strangers.found);
}

static void test_a_look_passes_over_children_and_what_gives_way(void **state)
{
	SHARED_SCENE(NULL, true);
	Lease *job = scene_run(scene, "", 1);
	pid_t pid = start_spinning();

	ARRAY_FOREACH(node, scene->topology->nodes, scene->topology->node_count)
		id_set_add(&job->placement.mems, node->id);
	job->priority = priority_of_thread("", getpid(), getpid());
	assert_int_equal(look_at(scene, pid, NULL), 1);
	assert_int_equal(look_at(scene, pid, job), 0);
	assert_int_equal(sched_setscheduler(pid, SCHED_IDLE, &(struct sched_param){}), 0);
	job->priority.nice = 0;
	assert_int_equal(look_at(scene, pid, NULL), 0);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_load_counts_once_it_has_lasted_and_until_it_has_gone),
		cmocka_unit_test(test_only_a_stranger_that_stays_on_another_core_moves_a_job),
		cmocka_unit_test(test_a_job_that_follows_steps_aside_as_far_as_half),
		cmocka_unit_test(test_firm_jobs_floors_and_fixed_threads_stay),
		cmocka_unit_test(test_a_look_passes_over_children_and_what_gives_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
