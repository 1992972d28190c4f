#include "containers/unit/sandbox.h"
#include "containers/unit/variables-file.h"
#include "tests/unit/unit.h"

#define LIBRARY "/usr/lib/numapin/libnumapin-follow.so"

static Sandbox sandbox_with(const char *properties)
{
	_cleanup_(json_decrefp) json_t *unit = json_loads(properties, 0, NULL);

	assert_non_null(unit);
	return sandbox_of(unit, LIBRARY, "/run/numapin/leases");
}

static void test_a_setting_that_keeps_the_library_out_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"RootDirectory\": \"/srv\"}", "RootDirectory=" },
		{ "{\"InaccessiblePaths\": [\"-/run\"]}", "InaccessiblePaths=" },
		{ "{\"TemporaryFileSystem\": [[\"/\", \"ro\"]]}", "TemporaryFileSystem=" },
		{ "{\"NoExecPaths\": [\"/\"], \"ExecPaths\": [\"/usr/bin\"]}", "NoExecPaths=" },
		{ "{\"UnsetEnvironment\": [\"LD_PRELOAD\"]}", "UnsetEnvironment=" },
		{ "{\"SystemCallFilter\": [true, [\"read\"]]}", "SystemCallFilter=" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		Sandbox sandbox = sandbox_with(cases[i][0]);

		assert_false(sandbox.loads_library || sandbox.sets_mask);
		assert_contains(sandbox.hindered, cases[i][1]);
	}
}

static void test_other_settings_forbid_only_their_part(void **state)
{
	Sandbox sandbox =
		sandbox_with("{\"InaccessiblePaths\": [\"/run/numa\"], \"NUMAPolicy\": -1,"
			     "\"NoExecPaths\": [\"/\"], \"ExecPaths\": [\"/usr/lib\"]}");

	assert_true(sandbox.loads_library && sandbox.sets_mask && sandbox.sets_policy);
	assert_string_equal(sandbox.hindered, "");
	assert_false(sandbox_with("{\"NUMAPolicy\": 2}").sets_policy);
	sandbox = sandbox_with("{\"SystemCallFilter\": [false, [\"sched_setaffinity:EPERM\"]]}");
	assert_true(sandbox.loads_library && !sandbox.sets_mask);
	assert_contains(sandbox.hindered, "sched_setaffinity");
}

static void test_a_file_is_read_as_systemd_reads_it(void **state)
{
	char text[] = "# A=1\n; A=2\nno assignment\n B = two  words \r\nC='x\nD=y'\n"
		      "E=\"a\\\"b\\n\\\nc\"\nF=a\\\nb\\ \nG=it's\nH=\nI=\"open";
	_cleanup_(json_decrefp) json_t *read = json_object();
	_cleanup_(json_decrefp) json_t *expected =
		json_pack("{ss ss ss ss ss ss ss}", "B", "two  words", "C", "x\nD=y", "E",
			  "a\"b\\nc", "F", "ab ", "G", "it's", "H", "", "I", "open");

	assert_int_equal(variables_file_parse(text, read), 0);
	assert_true(json_equal(read, expected));
}

static void test_only_changes_are_written_and_they_stay_text(void **state)
{
	_cleanup_(json_decrefp) json_t *before = json_pack("{ss}", "SECRET", "x"),
				       *read = json_object();
	_cleanup_(json_decrefp) json_t *after =
		json_pack("{ss ss}", "SECRET", "x", "A", "\"$`\\\nB=1 ");
	_cleanup_(freep) char *text = variables_file_format(before, after);

	assert_int_equal(variables_file_parse(text, read), 0);
	json_object_del(after, "SECRET");
	assert_true(json_equal(read, after));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_setting_that_keeps_the_library_out_is_named),
		cmocka_unit_test(test_other_settings_forbid_only_their_part),
		cmocka_unit_test(test_a_file_is_read_as_systemd_reads_it),
		cmocka_unit_test(test_only_changes_are_written_and_they_stay_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
