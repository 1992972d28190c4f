/* What a launch reads from the variables that it inherits. */
#include "client/job/environment.h"
#include "client/job/ranks.h"
#include "tests/unit/unit.h"

static void test_binding_variables_name_cpus(void **state)
{
	static const char *const cases[][3] = {
		{ "GOMP_CPU_AFFINITY", "0 3 1-2 4-10:2", "0-4,6,8,10" },
		{ "VLLM_CPU_OMP_THREADS_BIND", "0-3|8-11", "0-3,8-11" },
		{ "VLLM_CPU_OMP_THREADS_BIND", "auto", "" },
		{ "OMP_PLACES", "{0,1},{4:2}", "0-1,4-5" },
		{ "OMP_PLACES", "{0:2}:3:4", "0-1,4-5,8-9" },
		{ "OMP_PLACES", "6:3:-2", "2,4,6" },
		{ "OMP_PLACES", "cores(4)", "" },
		{ "KMP_AFFINITY", "granularity=fine,compact,1,0", "" },
		{ "KMP_AFFINITY", "proclist=[3,{5,6},8-9],explicit,1", "3,5-6,8-9" },
		{ "GOMP_CPU_AFFINITY", "8190-99999999999999999999:0", "8190-8191" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		IdSet cpus = binding_cpus(cases[i][0], cases[i][1]);

		assert_set(&cpus, cases[i][2]);
	}
}

static void test_slurm_lists_tasks_by_node(void **state)
{
	assert_int_equal(slurm_tasks_on_node("2(x3),1", 2), 2);
	assert_int_equal(slurm_tasks_on_node("2(x3),1", 3), 1);
	assert_int_equal(slurm_tasks_on_node("2(x3),1", 4), 0);
	assert_int_equal(slurm_tasks_on_node("(x,,junk", 5), 0);
}

static void test_slurm_masks_tell_who_shares(void **state)
{
	assert_int_equal(slurm_tasks_bound_alike("0x3,0xC", 2, 1), 1);
	assert_int_equal(slurm_tasks_bound_alike("0xF", 4, 3), 4);
	assert_int_equal(slurm_tasks_bound_alike("0xF,0xF0", 5, 0), 3);
}

static void test_slurm_masks_are_hexadecimal_and_cycle(void **state)
{
	IdSet cpus = slurm_task_mask("0x3,0x100000000000000A0", 3);

	assert_string_equal(ID_SET_TEXT(&cpus), "5,7,64");
	cpus = slurm_task_mask("0x3,,junk", 1);
	assert_true(id_set_is_empty(&cpus));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_binding_variables_name_cpus),
		cmocka_unit_test(test_slurm_lists_tasks_by_node),
		cmocka_unit_test(test_slurm_masks_tell_who_shares),
		cmocka_unit_test(test_slurm_masks_are_hexadecimal_and_cycle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
