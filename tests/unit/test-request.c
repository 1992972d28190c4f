#include "lib/request.h"
#include "tests/unit/unit.h"

static void set(Request *request, const char *name, const char *value)
{
	Error error = {};

	if (request_set(request, name, value, &error) < 0)
		fail_msg("--%s: %s", name, error.message);
}

static void test_shapes(void **state)
{
	static const char *const malformed[] = { "",       "8",      "8x8",    "8x8x",
						 "8x8x8x", "8x-8x8", "8 x8x8", "8x8x8x8" };
	static const char *const outside[] = { "0x8x8", "1x1x1048577", "32768x32768x1",
					       "1048576x1048576x1048576" };
	Shape shape;

	assert_int_equal(shape_parse("128X3072x768", &shape), 0);
	ARRAY_FOREACH(text, malformed, ELEMENTSOF(malformed))
		assert_int_equal(shape_parse(*text, &shape), -EINVAL);
	ARRAY_FOREACH(text, outside, ELEMENTSOF(outside))
		assert_int_equal(shape_parse(*text, &shape), -ERANGE);
	assert_true(shape_equal(shape, (Shape){ .m = 128, .n = 3072, .k = 768 }));
	assert_string_equal(SHAPE_TEXT(shape), "128x3072x768");
}

static void test_each_option_has_its_field_on_the_socket(void **state)
{
	static const char *const cases[][3] = {
		{ "cores", "4", "{\"cores\":4}" },
		{ "cores", "ALL", "{\"all_cores\":true}" },
		{ "threads", "8192", "{\"threads\":8192}" },
		{ "smt", NULL, "{\"smt\":true}" },
		{ "elastic", NULL, "{\"elastic\":true}" },
		{ "instances", "3", "{\"instances\":3}" },
		{ "instances", "per-socket", "{\"layout\":\"per-socket\"}" },
		{ "workers", "2", "{\"workers\":2}" },
		{ "spare", "1", "{\"spare\":1}" },
		{ "spare", "0", "{}" },
		{ "on-nodes", "1,0", "{\"on_nodes\":\"0-1\"}" },
		{ "on-cpus", "0-13,56", "{\"on_cpus\":\"0-13,56\"}" },
		{ "memory", "12G", "{\"memory\":12884901888}" },
		{ "mem-policy", "interleave", "{\"mem_policy\":\"interleave\"}" },
		{ "workload", "batch", "{\"workload\":\"batch\"}" },
		{ "shape", "1x2x3", "{\"shape\":\"1x2x3\"}" },
		{ "dtype", "BF16", "{\"dtype\":\"bf16\"}" },
		{ "goal", "throughput", "{\"goal\":\"throughput\"}" },
		{ "profile", "my model", "{\"profile\":\"my model\"}" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		_cleanup_(json_decrefp) json_t *sent = NULL, *again = NULL;
		_cleanup_(freep) char *text = NULL;
		Request request = {}, received;

		set(&request, cases[i][0], cases[i][1]);
		sent = request_to_json(&request);
		text = json_dumps(sent, JSON_COMPACT);
		assert_string_equal(text, cases[i][2]);
		assert_int_equal(request_from_json(sent, &received, NULL), 0);
		again = request_to_json(&received);
		assert_true(json_equal(sent, again));
	}
}

static void test_the_last_of_a_number_and_a_word_wins(void **state)
{
	Request request = {};

	set(&request, "cores", "2");
	set(&request, "cores", "all");
	set(&request, "instances", "fill");
	set(&request, "instances", "3");
	assert_true(request.all_cores && request.cores == 0);
	assert_true(request.instances == 3 && request.layout == LAYOUT_UNSET);

	set(&request, "cores", "2");
	set(&request, "instances", "fill");
	assert_true(!request.all_cores && request.cores == 2);
	assert_true(request.instances == 0 && request.layout == LAYOUT_FILL);
}

static void test_a_bad_value_is_told_what_would_do(void **state)
{
	static const char *const cases[][3] = {
		{ "cores", "0", "from 1 to 8192" },
		{ "cores", "most", "all" },
		{ "instances", "per-core", "per-node" },
		{ "threads", "8193", "from 1 to 8192" },
		{ "spare", "-1", "from 0 to 8192" },
		{ "on-cpus", "3-1", "a list such as" },
		{ "on-nodes", "", "a list such as" },
		{ "memory", "lots", "a size such as" },
		{ "workload", "custom", "small|decode|encoder|batch" },
		{ "shape", "8x8", "a shape such as" },
		{ "dtype", "fp16", "fp32|bf16|int8|auto, or a list" },
		{ "dtype", "fp32,fp16", "a list such as fp32,int8" },
		{ "dtype", ",", "a list such as" },
		{ "distribute", "wide", "auto|pack|spread" },
		{ "profile", "", "1 to 127 bytes" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		Request request = {};
		Error error = {};

		assert_int_equal(request_set(&request, cases[i][0], cases[i][1], &error), -EINVAL);
		for (size_t part = 0; part < 3; part++)
			assert_contains(error.message, cases[i][part]);
	}
	assert_int_equal(request_set(&(Request){}, "layout", "fill", NULL), -ENOENT);
}

static void test_a_profile_name_is_never_cut_short(void **state)
{
	char name[PROFILE_NAME_MAX + 1] = "";
	Request request = {};

	memset(name, 'n', PROFILE_NAME_MAX);
	assert_int_equal(request_set(&request, "profile", name, NULL), -EINVAL);
	set(&request, "profile", name + 1);
	assert_string_equal(request.profile, name + 1);
}

static void test_a_bad_request_on_the_socket_is_refused_with_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "[]", "must be an object" },
		{ "{\"corse\":1}", "no field \"corse\"" },
		{ "{\"cores\":\"4\"}", "\"cores\" must be" },
		{ "{\"cores\":0}", "\"cores\" must be" },
		{ "{\"smt\":1}", "\"smt\" must be" },
		{ "{\"memory\":-1}", "\"memory\" must be" },
		{ "{\"on_cpus\":[0]}", "\"on_cpus\" must be" },
		{ "{\"layout\":\"3\"}", "per-node|per-socket|fill" },
		{ "{\"cores\":2,\"all_cores\":true}", "not both" },
		{ "{\"instances\":2,\"layout\":\"fill\"}", "not both" },
		{ "{\"workload\":\"small\",\"shape\":\"1x1x1\"}", "not both" },
		{ "{\"cores\":5,\"workers\":2}", "5 cores do not split into 2" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		_cleanup_(json_decrefp) json_t *object = json_loads(cases[i][0], 0, NULL);
		Request request = { .threads = 7 };
		Error error = {};

		assert_int_equal(request_from_json(object, &request, &error), -EINVAL);
		assert_contains(error.message, cases[i][1]);
		assert_int_equal(request.threads, 7);
	}
}

static void test_null_asks_for_nothing(void **state)
{
	_cleanup_(json_decrefp) json_t *nulls = json_pack("{s:n,s:n}", "cores", "dtype");
	const json_t *objects[] = { NULL, nulls };

	ARRAY_FOREACH(object, objects, ELEMENTSOF(objects)) {
		Request request = { .cores = 7, .dtype = DTYPE_BF16 };

		assert_int_equal(request_from_json(*object, &request, NULL), 0);
		assert_true(request.cores == 0 && request.dtype == DTYPE_UNSET);
	}
}

static void test_every_listed_option_can_be_set(void **state)
{
	const RequestOption *option;
	size_t count = 0;

	for (; (option = request_option(count)); count++) {
		const char *value = option->argument ? "1" : NULL;

		assert_int_not_equal(request_set(&(Request){}, option->name, value, NULL), -ENOENT);
		assert_non_null(option->help);
	}
	assert_true(count >= 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shapes),
		cmocka_unit_test(test_each_option_has_its_field_on_the_socket),
		cmocka_unit_test(test_the_last_of_a_number_and_a_word_wins),
		cmocka_unit_test(test_a_bad_value_is_told_what_would_do),
		cmocka_unit_test(test_a_profile_name_is_never_cut_short),
		cmocka_unit_test(test_a_bad_request_on_the_socket_is_refused_with_its_cause),
		cmocka_unit_test(test_null_asks_for_nothing),
		cmocka_unit_test(test_every_listed_option_can_be_set),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
