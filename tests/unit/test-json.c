#include "lib/json.h"
#include "tests/unit/unit.h"

static int load_object(void **state)
{
	*state = json_loads("{\"text\": \"hello\", \"list\": \"0-3,8\", \"yes\": true, \"four\": 4,"
			    "\"half\": 0.5, \"minus\": -1, \"wraps\": 4294967300, \"null\": null,"
			    "\"huge\": 9223372036854775807}",
			    0, NULL);
	return *state ? 0 : -1;
}

static int free_object(void **state)
{
	json_decref(*state);
	return 0;
}

static void test_any_bytes_make_a_string_that_can_be_written(void **state)
{
	_cleanup_(json_decrefp) json_t *text = json_text("a\xff\n");
	_cleanup_(freep) char *dump = json_dumps(text, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	assert_string_equal(dump, "\"a\\uFFFD\\n\"");
	assert_true(json_is_null(json_text(NULL)));
}

static void test_sets_are_kernel_lists(void **state)
{
	IdSet set = json_get_id_set(*state, "list");
	_cleanup_(json_decrefp) json_t *list = json_id_set(&set);

	assert_int_equal(id_set_count(&set), 5);
	assert_string_equal(json_string_value(list), "0-3,8");
}

static void test_getters_give_the_value_or_a_neutral_one(void **state)
{
	IdSet set = json_get_id_set(*state, "text");

	assert_string_equal(json_get_string(*state, "text"), "hello");
	assert_int_equal(json_get_integer(*state, "wraps"), 4294967300);
	assert_true(json_get_number(*state, "four") == 4);
	assert_true(json_get_boolean(*state, "yes"));

	assert_string_equal(json_get_string(*state, "four"), "");
	assert_string_equal(json_get_string(NULL, "text"), "");
	assert_int_equal(json_get_integer(*state, "absent"), 0);
	assert_false(json_get_boolean(*state, "four"));
	assert_null(json_get(*state, "null"));
	assert_set(&set, "");
}

static void test_readers_write_a_good_value(void **state)
{
	const char *text = NULL;
	unsigned small = 0;
	uint64_t large = 0;
	double number = 0;
	bool flag = false;
	IdSet set = {};

	assert_int_equal(json_read_string(*state, "text", &text, NULL), 1);
	assert_int_equal(json_read_boolean(*state, "yes", &flag, NULL), 1);
	assert_int_equal(json_read_unsigned(*state, "four", 4, 4, &small, NULL), 1);
	assert_int_equal(json_read_uint64(*state, "wraps", &large, NULL), 1);
	assert_int_equal(json_read_number(*state, "half", &number, NULL), 1);
	assert_int_equal(json_read_id_set(*state, "list", &set, NULL), 1);
	assert_string_equal(text, "hello");
	assert_true(flag && small == 4 && large == 4294967300 && number == 0.5);
	assert_set(&set, "0-3,8");
}

static void test_readers_keep_the_default_for_absent_and_null(void **state)
{
	static const char *const names[] = { "absent", "null" };
	const char *text = "default";
	IdSet set = set_of("7");
	unsigned small = 7;
	uint64_t large = 7;
	double number = 7;
	bool flag = true;

	ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
		assert_int_equal(json_read_string(*state, *name, &text, NULL), 0);
		assert_int_equal(json_read_boolean(*state, *name, &flag, NULL), 0);
		assert_int_equal(json_read_unsigned(*state, *name, 1, 9, &small, NULL), 0);
		assert_int_equal(json_read_uint64(*state, *name, &large, NULL), 0);
		assert_int_equal(json_read_number(*state, *name, &number, NULL), 0);
		assert_int_equal(json_read_id_set(*state, *name, &set, NULL), 0);
	}
	assert_string_equal(text, "default");
	assert_true(flag && small == 7 && large == 7 && number == 7);
	assert_set(&set, "7");
}

#define assert_refused(reader, name, ...)                                                          \
	do {                                                                                       \
		Error error = {};                                                                  \
		assert_int_equal(reader(*state, name, __VA_ARGS__, &error), -EINVAL);              \
		assert_contains(error.message, "\"" name "\" must be");                            \
	} while (0)

static void test_readers_name_the_field_that_they_refuse(void **state)
{
	const char *text;
	unsigned small;
	uint64_t large;
	double number;
	bool flag;
	IdSet set;

	assert_refused(json_read_string, "four", &text);
	assert_refused(json_read_boolean, "four", &flag);
	assert_refused(json_read_unsigned, "four", 5, 9, &small);
	assert_refused(json_read_unsigned, "four", 0, 3, &small);
	assert_refused(json_read_unsigned, "half", 0, 9, &small);
	assert_refused(json_read_unsigned, "minus", 0, UINT32_MAX, &small);
	assert_refused(json_read_unsigned, "wraps", 0, 9, &small);
	assert_refused(json_read_uint64, "minus", &large);
	assert_refused(json_read_uint64, "huge", &large);
	assert_refused(json_read_number, "minus", &number);
	assert_refused(json_read_number, "text", &number);
	assert_refused(json_read_id_set, "four", &set);
	assert_refused(json_read_id_set, "text", &set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_bytes_make_a_string_that_can_be_written),
		cmocka_unit_test(test_sets_are_kernel_lists),
		cmocka_unit_test(test_getters_give_the_value_or_a_neutral_one),
		cmocka_unit_test(test_readers_write_a_good_value),
		cmocka_unit_test(test_readers_keep_the_default_for_absent_and_null),
		cmocka_unit_test(test_readers_name_the_field_that_they_refuse),
	};

	return cmocka_run_group_tests(tests, load_object, free_object);
}
