#include "tests/unit/unit.h"

static void test_lists_come_out_in_the_kernels_form(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ " \n", "" },
		{ "0", "0" },
		{ "0-13,56\n", "0-13,56" },
		{ "3,1,2,7", "1-3,7" },
		{ " 0 - 2 , 4 ", "0-2,4" },
		{ "0-5,3-9,5-5", "0-9" },
		{ "007", "7" },
		{ "63,64,127,128", "63-64,127-128" },
		{ "0-8191", "0-8191" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		IdSet set = set_of(cases[i][0]);

		assert_set(&set, cases[i][1]);
	}
}

static void test_a_bad_list_leaves_the_output_alone(void **state)
{
	static const char *const malformed[] = { ",",     "1,",  ",1",  "1,,2", "-1",  "1-", "3-1",
						 "1-2-3", "1 2", "0x1", "a",    "1.5", "+1" };
	static const char *const too_large[] = { "8192", "0-8192", "1,99999999999999999999" };
	IdSet set = set_of("5");

	ARRAY_FOREACH(text, malformed, ELEMENTSOF(malformed))
		assert_int_equal(id_set_parse(*text, &set), -EINVAL);
	ARRAY_FOREACH(text, too_large, ELEMENTSOF(too_large))
		assert_int_equal(id_set_parse(*text, &set), -ERANGE);
	assert_set(&set, "5");
}

static void test_the_longest_list_fits_its_buffer(void **state)
{
	IdSet set = {}, again;

	for (int id = 0; id < ID_SET_SIZE; id++)
		if (id % 3 != 2)
			id_set_add(&set, id);
	again = set_of(ID_SET_TEXT(&set));
	assert_true(id_set_equal(&set, &again));
}

static void test_numbers_out_of_range_are_never_members(void **state)
{
	IdSet set = set_of("0,8191");

	id_set_add(&set, -1);
	id_set_add(&set, ID_SET_SIZE);
	id_set_remove(&set, -64);
	id_set_remove(&set, ID_SET_SIZE);
	assert_set(&set, "0,8191");
	assert_false(id_set_has(&set, -1));
	assert_false(id_set_has(&set, ID_SET_SIZE));
}

static void test_iteration_crosses_words(void **state)
{
	static const int members[] = { 0, 63, 64, 1000, 8191 };
	IdSet set = set_of("0,63-64,1000,8191");
	size_t seen = 0;

	ID_SET_FOREACH(id, &set) {
		assert_true(seen < ELEMENTSOF(members));
		assert_int_equal(id, members[seen++]);
		id_set_remove(&set, id);
	}
	assert_int_equal(seen, ELEMENTSOF(members));
	assert_true(id_set_is_empty(&set));
	assert_int_equal(id_set_first(&set), -1);
}

static IdSet random_set(unsigned *seed)
{
	IdSet set = {};

	for (int runs = rand_r(seed) % 4; runs > 0; runs--) {
		int first = rand_r(seed) % ID_SET_SIZE, length = rand_r(seed) % 5000;

		for (int i = 0; i < length; i++)
			id_set_add(&set, first + i);
	}
	return set;
}

static void test_operations_agree_with_membership(void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 100; round++) {
		IdSet a = random_set(&seed), b = random_set(&seed);
		IdSet either = a, both = a, only_a = a, parsed = set_of(ID_SET_TEXT(&a));
		unsigned in_a = 0, in_both = 0;

		id_set_unite(&either, &b);
		id_set_intersect(&both, &b);
		id_set_subtract(&only_a, &b);
		for (int id = 0; id < ID_SET_SIZE; id++) {
			bool has_a = id_set_has(&a, id), has_b = id_set_has(&b, id);

			assert_int_equal(id_set_has(&either, id), has_a || has_b);
			assert_int_equal(id_set_has(&both, id), has_a && has_b);
			assert_int_equal(id_set_has(&only_a, id), has_a && !has_b);
			in_a += has_a;
			in_both += has_a && has_b;
		}
		assert_int_equal(id_set_count(&a), in_a);
		assert_int_equal(id_set_overlaps(&a, &b), in_both > 0);
		assert_int_equal(id_set_contains(&b, &a), in_both == in_a);
		assert_true(id_set_equal(&a, &parsed));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lists_come_out_in_the_kernels_form),
		cmocka_unit_test(test_a_bad_list_leaves_the_output_alone),
		cmocka_unit_test(test_the_longest_list_fits_its_buffer),
		cmocka_unit_test(test_numbers_out_of_range_are_never_members),
		cmocka_unit_test(test_iteration_crosses_words),
		cmocka_unit_test(test_operations_agree_with_membership),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
