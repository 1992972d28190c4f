/* The processes of a lease, from the service's reply. */
#include "client/observe/members.h"
#include "tests/unit/unit.h"

static void check_members(const char *leases, const char *expected_of_7, const char *expected_of_8,
			  size_t expected_count)
{
	_cleanup_(json_decrefp) json_t *status =
		json_pack("{so}", "leases", json_loads(leases, 0, NULL));
	_cleanup_(pid_list_clear) PidList list = {};
	const json_t *lease = status_find_lease(status, 7);

	assert_string_equal(json_get_string(lease, "lease"), expected_of_7);
	assert_string_equal(json_get_string(status_find_lease(status, 8), "lease"), expected_of_8);
	assert_int_equal(status_list_members(lease, &list), 0);
	assert_int_equal(list.count, expected_count);
}

static void test_the_services_list_decides(void **state)
{
	check_members("[{\"lease\": \"a\", \"state\": \"running\", \"pid\": 8, \"pids\": [9, 7]}]",
		      "a", "", 2);
	/* In another pid namespace, the same number is another process. */
	check_members("[{\"lease\": \"a\", \"state\": \"running\", \"pid\": 7, \"pids\": []}]", "",
		      "", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_services_list_decides),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
