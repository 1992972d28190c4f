/* Reading a metric and readiness from a command's output. */
#include "client/commands/tune/limit.h"
#include "client/commands/tune/scanner.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

static Scanner scanner;
static Error error;

/* A byte at a time, since a read may end anywhere. Returns 0 where there is no good metric. */
static double metric_of(const char *pattern, const char *output)
{
	_cleanup_(pattern_freep) Pattern *compiled = NULL;
	double value = 0;

	assert_int_equal(pattern_compile("metric", pattern, &compiled, &error), 0);
	scanner = (Scanner){ .metric.pattern = compiled };
	for (; *output; output++)
		scanner_feed(&scanner, output, 1);
	(void)scanner_metric(&scanner, &value, &error);
	return value;
}

static void test_the_first_group_of_the_last_match_counts(void **state)
{
	assert_true(metric_of("t=([0-9]+) (s)", "t=1 s\nt=2 s t=3 s\nbye\n") == 3);
	assert_true(metric_of("^t=([0-9]+)", "t=1t=2") == 1);
	assert_true(metric_of("([0-9]+)$", "4\r\n5\r6\r\n") == 6);
	assert_true(metric_of("[0-9.]*", "it took 2.5.") == 2.5);
	assert_true(metric_of("rate: ([0-9]+)", "rate: \033[1;32m42\033[0m\n") == 42);
}

static void test_numbers_are_read_as_programs_print_them(void **state)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "1.5e3", 1500 },
		{ " 12 ", 12 },
		{ "2,5", 2.5 },
		{ "0,125", 0.125 },
		{ "1,234.5", 1234.5 },
		{ "1.234,5", 1234.5 },
		{ "1,234,567", 1234567 },
		{ "1,2,3", 0 },
		{ "nan", 0 },
		{ "1e999", 0 },
		{ "-3", 0 },
		{ "0", 0 },
		{ "12ms", 0 },
		{ "1,234", 0 },
	};

	ARRAY_FOREACH(one, cases, ELEMENTSOF(cases))
		assert_true(metric_of("(.+)", one->text) == one->value);
	assert_contains(error.message, "group thousands");
}

static void test_a_metric_survives_an_endless_line(void **state)
{
	static char output[2 * SCANNER_LINE_MAX];

	for (int at = SCANNER_LINE_MAX - 530; at < SCANNER_LINE_MAX + 8; at += 3) {
		memset(output, '#', sizeof(output) - 1);
		memcpy(output + at, " t=12345 ", sizeof(" t=12345 ") - 1);
		assert_true(metric_of("t=([0-9]+)", output) == 12345);
	}
}

static void test_a_long_line_gives_what_a_short_one_does(void **state)
{
	static const char *const cases[][2] = {
		/* ~ is the padding */
		{ "([0-9.]+) requests/s", "1 requests/s~ 42 requests/s~" },
		{ "^t=([0-9]+).* ms$", "t=42~ t=7~ ms" },
		{ "([0-9]+) ms) in", "~ (42 ms) in~" },
		{ "x)|[])(]([[:digit:])]+)", "~ (42 ~" },
		{ "\\<n=([0-9]+)", "n=42~ an=7~" },
		{ "([0-9]+)-\\1", "~ 42-42 7-8~" },
		{ "[0-9]*", "42 ~" },
	};
	char padding[5001] = "", output[2 * sizeof(padding) + 64];

	for (size_t length = 0; length < sizeof(padding); length += 1000) {
		memset(padding, '#', length);
		ARRAY_FOREACH(one, cases, ELEMENTSOF(cases)) {
			output[0] = '\0';
			for (const char *c = (*one)[1]; *c; c++)
				text_append(output, sizeof(output), "%s",
					    *c == '~' ? padding : (char[]){ *c, '\0' });
			assert_true(metric_of((*one)[0], output) == 42);
		}
	}
}

static void test_a_number_is_read_whole_wherever_empty_matches_end(void **state)
{
	char output[4 * PATTERN_REACH] = "took 4242";

	for (size_t length = strlen(output); length + 1 < sizeof(output); length++) {
		output[length] = '#';
		assert_true(metric_of("[0-9]*", output) == 4242);
	}
}

static void test_a_limit_is_split_at_its_last_sign(void **state)
{
	static const char *const bad[] = { "p99",   "p99<50",   "p99=50", "<=50",
					   "p99<=", "p99<=5ms", "(<=1",   "=" };
	Limit limit;
	double value;

	ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
		assert_int_equal(limit_parse(*text, &limit, &error), -EINVAL);
	assert_int_equal(limit_parse("errors<=([0-9]+) <= 0", &limit, &error), 0);
	scanner = (Scanner){ .limits = { { limit.pattern } } };
	scanner_feed(&scanner, "errors<=0", 9);
	assert_int_equal(scanner_limit(&scanner, 0, &value, &error), 0);
	assert_true(limit_excess(&limit, value) == 0 && limit_excess(&limit, 1) > 0);
	pattern_free(limit.pattern);
	assert_int_equal(limit_parse("score=(.*)>=0,9", &limit, &error), 0);
	assert_true(limit_excess(&limit, 0.9) == 0 && limit_excess(&limit, 0.8) > 0);
	pattern_free(limit.pattern);
}

static void test_a_prompt_is_ready_and_half_a_line_is_not(void **state)
{
	_cleanup_(pattern_freep) Pattern *pattern = NULL;

	assert_int_equal(pattern_compile("ready", "^up$|> ", &pattern, &error), 0);
	scanner = (Scanner){ .ready_pattern = pattern };
	scanner_feed(&scanner, "up", 2);
	scanner_feed(&scanner, "date\n", 5);
	assert_false(scanner.ready);
	scanner_feed(&scanner, "\0> ", 3);
	assert_true(scanner.ready);
}

static void test_the_end_of_long_output_is_kept(void **state)
{
	_cleanup_(freep) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	scanner = (Scanner){};
	for (int i = 0; i < SCANNER_TAIL_MAX; i++)
		scanner_feed(&scanner, "ab\n", 3);
	scanner_feed(&scanner, "end", 3);
	scanner_write_tail(&scanner, stream);
	fclose(stream);
	assert_contains(text, "earlier bytes are left out");
	assert_in_range(size, SCANNER_TAIL_MAX, SCANNER_TAIL_MAX + 64);
	assert_string_equal(text + size - 6, "ab\nend");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_first_group_of_the_last_match_counts),
		cmocka_unit_test(test_numbers_are_read_as_programs_print_them),
		cmocka_unit_test(test_a_metric_survives_an_endless_line),
		cmocka_unit_test(test_a_long_line_gives_what_a_short_one_does),
		cmocka_unit_test(test_a_number_is_read_whole_wherever_empty_matches_end),
		cmocka_unit_test(test_a_limit_is_split_at_its_last_sign),
		cmocka_unit_test(test_a_prompt_is_ready_and_half_a_line_is_not),
		cmocka_unit_test(test_the_end_of_long_output_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
