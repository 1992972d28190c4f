/* Reading a metric and readiness from a command's output. */
#include "client/commands/tune/scanner.h"
#include "tests/unit/unit.h"

static Scanner scanner;
static Error error;

/* A byte at a time, since a read may end anywhere. Returns 0 where there is no good metric. */
static double metric_of(const char *pattern, const char *output)
{
	regex_t compiled;
	double value = 0;

	assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED), 0);
	scanner = (Scanner){ .metric_pattern = &compiled };
	for (; *output; output++)
		scanner_feed(&scanner, output, 1);
	(void)scanner_metric(&scanner, &value, &error);
	regfree(&compiled);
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

static void test_a_prompt_is_ready_and_half_a_line_is_not(void **state)
{
	regex_t pattern;

	assert_int_equal(regcomp(&pattern, "^up$|> ", REG_EXTENDED), 0);
	scanner = (Scanner){ .ready_pattern = &pattern };
	scanner_feed(&scanner, "up", 2);
	scanner_feed(&scanner, "date\n", 5);
	assert_false(scanner.ready);
	scanner_feed(&scanner, "\0> ", 3);
	assert_true(scanner.ready);
	regfree(&pattern);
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
		cmocka_unit_test(test_a_prompt_is_ready_and_half_a_line_is_not),
		cmocka_unit_test(test_the_end_of_long_output_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
