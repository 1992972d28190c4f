#include "lib/clock.h"
#include "lib/parse.h"
#include "tests/unit/unit.h"

typedef struct Quantity {
	const char *text;
	uint64_t value;
	int result;
} Quantity;

static void check_quantities(int (*parse)(const char *, uint64_t *), const Quantity *cases,
			     size_t count)
{
	ARRAY_FOREACH(expected, cases, count) {
		uint64_t value = 42;
		int r = parse(expected->text, &value);

		if (r != expected->result || value != (r < 0 ? 42 : expected->value))
			fail_msg("\"%s\" gave %d and %ju", expected->text, r, (uintmax_t)value);
	}
}

static void test_unsigned_takes_digits_within_its_bounds(void **state)
{
	static const char *const malformed[] = { "", "-1", "+1", " 1", "1 ", "1.0", "0x10", "two" };
	static const char *const outside[] = { "0", "11", "4294967297", "18446744073709551617" };
	unsigned value;

	assert_int_equal(parse_unsigned("1", 1, 10, &value), 0);
	assert_int_equal(value, 1);
	assert_int_equal(parse_unsigned("010", 1, 10, &value), 0);
	ARRAY_FOREACH(text, malformed, ELEMENTSOF(malformed))
		assert_int_equal(parse_unsigned(*text, 1, 10, &value), -EINVAL);
	ARRAY_FOREACH(text, outside, ELEMENTSOF(outside))
		assert_int_equal(parse_unsigned(*text, 1, 10, &value), -ERANGE);
	assert_int_equal(value, 10);
}

static double double_of(const char *text)
{
	double value = 0;

	assert_int_equal(parse_double(text, &value), 0);
	return value;
}

static void test_double_takes_a_point_or_a_comma(void **state)
{
	assert_true(double_of("1.5") == 1.5);
	assert_true(double_of("1,5") == 1.5);
	assert_true(double_of("0,125") == 0.125);
	assert_true(double_of("-0,125") == -0.125);
	assert_true(double_of(".25") == 0.25);
	assert_true(double_of("-2e3") == -2000);
}

static void test_double_refuses_what_is_ambiguous_or_not_finite(void **state)
{
	static const char *const malformed[] = { "",    "1,024", "1,024.5", "1.2.3", "nan",
						 "inf", "0x10",  "1e",      "5%" };
	double value = 7;

	ARRAY_FOREACH(text, malformed, ELEMENTSOF(malformed))
		assert_int_equal(parse_double(*text, &value), -EINVAL);
	assert_int_equal(parse_double("1e999", &value), -ERANGE);
	assert_true(value == 7);
}

static void test_sizes_are_powers_of_1024(void **state)
{
	static const Quantity cases[] = {
		{ "0", 0 },
		{ "4096", 4096 },
		{ "12 B", 12 },
		{ "1k", 1024 },
		{ "512M", 512 << 20 },
		{ "1.5 GiB", 3 << 29 },
		{ "1,5G", 3 << 29 },
		{ "4gb", UINT64_C(4) << 30 },
		{ "2T", UINT64_C(2) << 40 },
		{ "", .result = -EINVAL },
		{ "G", .result = -EINVAL },
		{ "1X", .result = -EINVAL },
		{ "1GG", .result = -EINVAL },
		{ "1,024M", .result = -EINVAL },
		{ "-1G", .result = -ERANGE },
		{ "99999999T", .result = -ERANGE },
		{ "1e308T", .result = -ERANGE },
	};

	check_quantities(parse_size, cases, ELEMENTSOF(cases));
}

static void test_durations_default_to_seconds(void **state)
{
	static const Quantity cases[] = {
		{ "30", 30 * USEC_PER_SEC },        { "500ms", 500 * USEC_PER_MSEC },
		{ "1.001s", 1001 * USEC_PER_MSEC }, { "10m", 600 * USEC_PER_SEC },
		{ "1.5 MIN", 90 * USEC_PER_SEC },   { "2h", 7200 * USEC_PER_SEC },
		{ "1d", 86400 * USEC_PER_SEC },     { "soon", .result = -EINVAL },
		{ "1h30m", .result = -EINVAL },     { "-5s", .result = -ERANGE },
		{ "1e20d", .result = -ERANGE },
	};

	check_quantities(parse_duration, cases, ELEMENTSOF(cases));
}

static void test_booleans_in_any_letter_case(void **state)
{
	static const char *const words[] = { "No", "YES", "false", "True", "OFF", "on", "0", "1" };
	bool value;

	for (size_t i = 0; i < ELEMENTSOF(words); i++) {
		assert_int_equal(parse_boolean(words[i], &value), 0);
		assert_int_equal(value, i % 2);
	}
	assert_int_equal(parse_boolean("", &value), -EINVAL);
	assert_int_equal(parse_boolean("2", &value), -EINVAL);
	assert_true(value);
}

static void test_words_match_whole(void **state)
{
	static const char *const words[] = { NULL, "local", "bind" };

	assert_int_equal(parse_word("BIND", words, 3), 2);
	assert_int_equal(parse_word("bind", words, 2), -EINVAL);
	assert_int_equal(parse_word("loc", words, 3), -EINVAL);
	assert_int_equal(parse_word("", words, 3), -EINVAL);
}

static void test_a_choice_is_a_whole_word_of_its_list(void **state)
{
	assert_int_equal(parse_choice("cpu", "cpuset,cpu,cpuacct", ','), 1);
	assert_int_equal(parse_choice("Share", "fail|wait|share", '|'), 2);
	assert_int_equal(parse_choice("wai", "fail|wait|share", '|'), -EINVAL);
	assert_int_equal(parse_choice("fail|wait", "fail|wait|share", '|'), -EINVAL);
	assert_int_equal(parse_choice("", "fail|wait|share", '|'), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unsigned_takes_digits_within_its_bounds),
		cmocka_unit_test(test_double_takes_a_point_or_a_comma),
		cmocka_unit_test(test_double_refuses_what_is_ambiguous_or_not_finite),
		cmocka_unit_test(test_sizes_are_powers_of_1024),
		cmocka_unit_test(test_durations_default_to_seconds),
		cmocka_unit_test(test_booleans_in_any_letter_case),
		cmocka_unit_test(test_words_match_whole),
		cmocka_unit_test(test_a_choice_is_a_whole_word_of_its_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
