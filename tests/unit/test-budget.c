#include "lib/budget.h"
#include "lib/proc.h"
#include "tests/unit/unit.h"

static unsigned limit_of(double quota)
{
	return budget_cpu_limit(&(Budget){ .quota = quota });
}

static void test_a_quota_is_rounded_down_unless_that_wastes_over_a_fifth(void **state)
{
	assert_int_equal(limit_of(0.01), 1);
	assert_int_equal(limit_of(1.25), 1);
	assert_int_equal(limit_of(1.5), 2);
	assert_int_equal(limit_of(1.99), 2);
	assert_int_equal(budget_whole_cpus(&(Budget){ .quota = 1.99 }), 1);
	assert_int_equal(limit_of(2), 2);
	assert_int_equal(limit_of(2.5), 2);
	assert_int_equal(limit_of(2.6), 3);
	assert_int_equal(limit_of(56.9), 56);
	assert_int_equal(limit_of(0), ID_SET_SIZE);
	assert_int_equal(limit_of(1e300), ID_SET_SIZE);
}

static void test_a_mask_narrows_the_own_budget_but_not_that_of_a_repin(void **state)
{
	Budget before, own, target;
	char mems[ID_SET_TEXT_MAX];
	IdSet one = {};

	assert_int_equal(budget_of_self(&before), 0);
	id_set_add(&one, id_set_first(&before.cpus));
	assert_int_equal(affinity_set(0, &one), 0);
	assert_int_equal(budget_of_self(&own), 0);
	assert_int_equal(budget_of_process(getpid(), &target), 0);
	assert_int_equal(affinity_set(0, &before.cpus), 0);

	assert_true(id_set_equal(&own.cpus, &one));
	assert_true(id_set_is_empty(&target.cpus) || id_set_contains(&target.cpus, &before.cpus));
	assert_true(own.quota == target.quota);
	/* A kernel without cpusets has no such line. */
	if (proc_status_field(getpid(), "Mems_allowed_list", mems, sizeof(mems)) == 0) {
		assert_set(&own.mems, mems);
		assert_set(&target.mems, mems);
	}
}

static void test_a_budget_crosses_the_socket(void **state)
{
	Budget budget = { set_of("0-13,56"), set_of("1"), 2.5 }, received;
	_cleanup_(json_decrefp) json_t *object = budget_to_json(&budget);
	_cleanup_(freep) char *text = json_dumps(object, JSON_COMPACT);

	assert_string_equal(text, "{\"cpus\":\"0-13,56\",\"mems\":\"1\",\"quota\":2.5}");
	assert_int_equal(budget_from_json(object, &received, NULL), 0);
	assert_set(&received.cpus, "0-13,56");
	assert_set(&received.mems, "1");
	assert_true(received.quota == 2.5);
}

static void test_nothing_is_the_whole_host(void **state)
{
	_cleanup_(json_decrefp) json_t *zeroed = budget_to_json(&(Budget){});
	const json_t *objects[] = { NULL, zeroed };

	ARRAY_FOREACH(object, objects, ELEMENTSOF(objects)) {
		Budget budget = { set_of("1"), set_of("1"), 1 };

		assert_int_equal(budget_from_json(*object, &budget, NULL), 0);
		assert_true(id_set_is_empty(&budget.cpus) && id_set_is_empty(&budget.mems));
		assert_int_equal(budget_cpu_limit(&budget), ID_SET_SIZE);
	}
}

static void test_a_bad_budget_is_refused_by_field(void **state)
{
	static const char *const cases[][2] = {
		{ "[]", "\"budget\"" },
		{ "{\"cpus\":\"3-1\"}", "\"cpus\"" },
		{ "{\"mems\":0}", "\"mems\"" },
		{ "{\"quota\":-1}", "\"quota\"" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		_cleanup_(json_decrefp) json_t *object = json_loads(cases[i][0], 0, NULL);
		Budget budget = { .quota = 7 };
		Error error = {};

		assert_int_equal(budget_from_json(object, &budget, &error), -EINVAL);
		assert_contains(error.message, cases[i][1]);
		assert_true(budget.quota == 7);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_quota_is_rounded_down_unless_that_wastes_over_a_fifth),
		cmocka_unit_test(test_a_mask_narrows_the_own_budget_but_not_that_of_a_repin),
		cmocka_unit_test(test_a_budget_crosses_the_socket),
		cmocka_unit_test(test_nothing_is_the_whole_host),
		cmocka_unit_test(test_a_bad_budget_is_refused_by_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
