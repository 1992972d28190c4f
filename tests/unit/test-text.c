#include "lib/clock.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

#define REPLACED "\xef\xbf\xbd"

static void check_copy(char *copy, const char *expected)
{
	assert_string_equal(copy, expected);
	free(copy);
}

static void test_printable_text_stays_as_it_is(void **state)
{
	static const char *const texts[] = { "", "llama-server -t 4", "größe 模型 🙂" };

	ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
		check_copy(text_escape(*text), *text);
		check_copy(text_to_utf8(*text), *text);
	}
}

static void test_controls_are_escaped_for_a_terminal_only(void **state)
{
	static const char right_to_left[] = { '\xe2', '\x80', '\xae', 0 };

	check_copy(text_escape("\033[2J\n\t\x7f"), "\\x1b[2J\\x0a\\x09\\x7f");
	check_copy(text_escape("\xc2\x9b"), "\\xc2\\x9b");
	check_copy(text_escape(right_to_left), "\\xe2\\x80\\xae");
	check_copy(text_to_utf8("\033\n"), "\033\n");
}

static void test_the_neighbours_of_controls_are_not_escaped(void **state)
{
	/* U+0020, U+007E, U+00A0, U+2027, U+202F, U+2065, U+206A and U+10FFFF. */
	static const char text[] =
		" ~\xc2\xa0\xe2\x80\xa7\xe2\x80\xaf\xe2\x81\xa5\xe2\x81\xaa\xf4\x8f\xbf\xbf";

	check_copy(text_escape(text), text);
}

static void test_each_byte_of_bad_utf8_is_replaced(void **state)
{
	/* Stray, cut short, overlong, a surrogate, and past the last code point. */
	static const char *const texts[] = { "\x80",     "\xff",         "\xe2\x82",
					     "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80" };

	ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
		char replaced[32] = "", escaped[32] = "";

		for (const char *byte = *text; *byte; byte++) {
			text_append(replaced, sizeof(replaced), REPLACED);
			text_append(escaped, sizeof(escaped), "\\x%02x", (unsigned char)*byte);
		}
		check_copy(text_to_utf8(*text), replaced);
		check_copy(text_escape(*text), escaped);
	}
	check_copy(text_to_utf8("caf\xe9 noir"), "caf" REPLACED " noir");
}

static char *printed(void (*print)(FILE *, const char *), const char *text)
{
	char *output = NULL;
	size_t size;
	FILE *stream = open_memstream(&output, &size);

	print(stream, text);
	fclose(stream);
	return output;
}

static void test_printing_escapes_and_quotes_only_where_needed(void **state)
{
	check_copy(printed(text_print, "a\rb"), "a\\x0db");
	check_copy(printed(text_print_shell, "--cpus=0-3,8"), "--cpus=0-3,8");
	check_copy(printed(text_print_shell, "0|1"), "'0|1'");
}

static void test_a_shell_reads_a_quoted_word_back(void **state)
{
	static const char *const words[] = { "",  "a b", "it's", "''",   "$HOME", "`echo x`",
					     "*", "~",   "#",    "a\nb", "\\",    "\"\xff" };

	ARRAY_FOREACH(word, words, ELEMENTSOF(words)) {
		_cleanup_(freep) char *quoted = printed(text_print_shell, *word);
		char command[64] = "", output[64] = "", expected[64] = "";
		FILE *shell;

		text_append(command, sizeof(command), "printf '<%%s>' %s end", quoted);
		text_append(expected, sizeof(expected), "<%s><end>", *word);
		shell = popen(command, "r");
		assert_non_null(shell);
		assert_true(fread(output, 1, sizeof(output) - 1, shell) > 0);
		assert_int_equal(pclose(shell), 0);
		assert_string_equal(output, expected);
	}
}

static void test_sizes_for_people(void **state)
{
	assert_string_equal(SIZE_TEXT(0), "0 B");
	assert_string_equal(SIZE_TEXT(1023), "1023 B");
	assert_string_equal(SIZE_TEXT(1024), "1 KiB");
	assert_string_equal(SIZE_TEXT(3 << 29), "1.5 GiB");
	assert_string_equal(SIZE_TEXT(UINT64_C(251) << 30), "251 GiB");
	assert_string_equal(SIZE_TEXT(UINT64_MAX), "16 EiB");
}

static void test_durations_for_people(void **state)
{
	assert_string_equal(DURATION_TEXT(0), "0 us");
	assert_string_equal(DURATION_TEXT(1500), "1.5 ms");
	assert_string_equal(DURATION_TEXT(90 * USEC_PER_SEC), "90 s");
	assert_string_equal(DURATION_TEXT(3600 * USEC_PER_SEC), "60 min");
	assert_string_equal(DURATION_TEXT(86400 * USEC_PER_SEC), "24 h");
	assert_string_equal(DURATION_TEXT(UINT64_MAX), "213503982 d");
}

static void test_appending_cuts_off_what_does_not_fit(void **state)
{
	char buffer[8] = "ab";

	text_append(buffer, sizeof(buffer), "%d core%s", 2, plural(2));
	assert_string_equal(buffer, "ab2 cor");
	text_append(buffer, sizeof(buffer), "more");
	assert_string_equal(buffer, "ab2 cor");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_printable_text_stays_as_it_is),
		cmocka_unit_test(test_controls_are_escaped_for_a_terminal_only),
		cmocka_unit_test(test_the_neighbours_of_controls_are_not_escaped),
		cmocka_unit_test(test_each_byte_of_bad_utf8_is_replaced),
		cmocka_unit_test(test_printing_escapes_and_quotes_only_where_needed),
		cmocka_unit_test(test_a_shell_reads_a_quoted_word_back),
		cmocka_unit_test(test_sizes_for_people),
		cmocka_unit_test(test_durations_for_people),
		cmocka_unit_test(test_appending_cuts_off_what_does_not_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
