#include "daemon/probe/program/disturbance.h"
#include "tests/unit/unit.h"

static int check(unsigned instances, unsigned busy_siblings)
{
	Neighbours before = { set_of("0-111"), set_of("112-223"), .time = 1000 }, after = before;

	after.time += 1000;
	after.sibling_busy = 1000 * (uint64_t)busy_siblings;
	return neighbours_check(&before, &after, instances, NULL);
}

static void test_one_busy_sibling_disturbs_a_team_and_not_a_layout(void **state)
{
	assert_int_equal(check(1, 0), 0);
	assert_int_equal(check(1, 1), -EBUSY);
	assert_int_equal(check(2, 1), 0);
	assert_int_equal(check(28, 1), 0);
	assert_int_equal(check(2, 2), -EBUSY);
	assert_int_equal(check(112, 56), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_busy_sibling_disturbs_a_team_and_not_a_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
