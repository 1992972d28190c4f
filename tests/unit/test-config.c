#include <sys/mman.h>

#include "daemon/config/config.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

static int load_bytes(const char *bytes, size_t size, Config *config, Error *error)
{
	_cleanup_(closep) int fd = memfd_create("numapind.conf", 0);
	char path[64];

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return config_load(path, config, error);
}

static Config load(const char *text)
{
	Config config = {};
	Error error = {};

	if (load_bytes(text, strlen(text), &config, &error) < 0)
		fail_msg("%s", error.message);
	return config;
}

static char *effective(const char *text)
{
	_cleanup_(config_clear) Config config = load(text);
	char *printed = NULL;
	size_t size;
	FILE *stream = open_memstream(&printed, &size);

	config_print(&config, stream);
	fclose(stream);
	return printed;
}

static const char everything[] =
	"[planner]\nreserved-cpus = 0-1,56\ntie-tolerance = 7.5%\navoid-busy-cpus = no\n"
	"[defaults]\nworkload = decode\ndtype = auto\ngoal = throughput\nmem-policy = bind\n"
	"[probe]\ntime-limit = 1.5s\nbackground = off\n"
	"[access]\nadmin-group = @Wheel\n"
	"[limits]\nmax-cores = 28\nmax-connections = 3\nmax-waiting = 0\nmax-leases = 5\n"
	"max-reservation-time = 90m\nprobe-interval = 0\n"
	"[pool a]\ncores = all\nsmt = yes\non-nodes = 1\nmemory = 3G\nusers = Alice, @serving 7\n"
	"[pool b.2]\nthreads = 2\nshape = 1x2x3\n";

static void test_every_setting_reaches_its_member(void **state)
{
	_cleanup_(config_clear) Config config = load(everything);

	assert_set(&config.reserved_cpus, "0-1,56");
	assert_float_equal(config.tie_tolerance, 0.075, 1e-6);
	assert_false(config.avoid_busy_cpus || config.background_probe);
	assert_int_equal(config.defaults.workload, WORKLOAD_DECODE);
	assert_int_equal(config.defaults.dtype, DTYPE_AUTO);
	assert_int_equal(config.defaults.goal, GOAL_THROUGHPUT);
	assert_int_equal(config.defaults.mem_policy, MEM_POLICY_BIND);
	assert_int_equal(config.probe_time_limit, 1500 * USEC_PER_MSEC);
	assert_string_equal(config.admin_group, "Wheel");
	assert_int_equal(config.limits.max_cores, 28);
	assert_int_equal(config.limits.max_connections, 3);
	assert_int_equal(config.limits.max_waiting, 0);
	assert_int_equal(config.limits.max_leases, 5);
	assert_int_equal(config.limits.max_reservation_time, 5400 * USEC_PER_SEC);
	assert_int_equal(config.limits.probe_interval, 0);
	assert_int_equal(config.pool_count, 2);
	assert_string_equal(config.pools[0].users, "Alice @serving 7");
	assert_true(config.pools[0].request.smt);
	assert_string_equal(config.pools[1].name, "b.2");
	assert_int_equal(config.pools[1].request.threads, 2);
}

static void test_the_printed_settings_read_back(void **state)
{
	_cleanup_(freep) char *once = effective(everything);
	_cleanup_(freep) char *twice = effective(once);

	assert_contains(once, "max-reservation-time = 90m\n");
	assert_contains(once, "[pool a]\ncores = all\n");
	assert_string_equal(once, twice);
}

static void test_files_as_editors_save_them(void **state)
{
	static const char *const files[] = {
		"[planner]\r\nreserved-cpus = 0-1\r\navoid-busy-cpus = no\r\n",
		"[planner]\rreserved-cpus = 0-1\ravoid-busy-cpus = false",
		"\xef\xbb\xbf[planner]\nreserved-cpus=0,1\navoid-busy-cpus=0\n",
		"[ Planner ]\nReserved_CPUs = 0-1\nAVOID-BUSY-CPUS = Off\n",
		"  [planner]\n\treserved-cpus\t=\t0-1  \n    avoid-busy-cpus = no\n",
		"[planner] # ours\nreserved-cpus = \"0-1\" ; system\navoid-busy-cpus: 'no'\n",
		"[planner]\nreserved-cpus\xc2\xa0= 0, 1\n[probe]\n[planner]\navoid-busy-cpus=no\n",
	};
	_cleanup_(freep) char *plain =
		effective("[planner]\nreserved-cpus=0-1\navoid-busy-cpus=no");

	assert_contains(plain, "reserved-cpus = 0-1\n");
	ARRAY_FOREACH(file, files, ELEMENTSOF(files)) {
		_cleanup_(freep) char *printed = effective(*file);

		assert_string_equal(printed, plain);
	}
}

static void test_a_long_list_is_read_whole(void **state)
{
	_cleanup_(config_clear) Config config = {};
	char text[8192] = "[planner]\nreserved-cpus = 0";

	for (int cpu = 2; cpu < 1536; cpu += 2)
		text_append(text, sizeof(text), ",%d", cpu);
	config = load(text);
	assert_int_equal(id_set_count(&config.reserved_cpus), 768);
}

static void test_a_mistake_gets_its_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "max-cores = 1", ":1: max-cores belongs under [limits]" },
		{ "[limit]", "[limits], [containers], [history] and [pool NAME]" },
		{ "\r\n\r\n[limit]", ":3: there is no section [limit]" },
		{ "[limits", ":1: \"[limits\" does not end in ]" },
		{ "[", ":1: \"[\" does not end in ]" },
		{ "[limits]\nmax-core = 1", ":2: [limits] has no key \"max-core\", only max-" },
		{ "[limits]\nmax-cores", ":2: \"max-cores\" is neither" },
		{ "[limits]\n= 3", ":2: \"= 3\" is neither" },
		{ "[limits]\nmax-cores = -1", ":2: max-cores takes a number from 0" },
		{ "[limits]\nmax-cores = 1.5", ":2: max-cores takes a number from 0" },
		{ "[limits]\nmax-leases = 0", ":2: max-leases takes a number from 1" },
		{ "[limits]\nmax-cores=1\nMAX_CORES=2", ":3: max-cores is set already, on line 2" },
		{ "[planner]\ntie-tolerance = 5", ":2: tie-tolerance takes a share below 100%" },
		{ "[planner]\ntie-tolerance = nan", ":2: tie-tolerance takes a share" },
		{ "[planner]\nreserved-cpus = 3-1", ":2: reserved-cpus takes a list" },
		{ "[probe]\nbackground = maybe", ":2: background takes yes or no, not \"maybe\"" },
		{ "[probe]\ntime-limit = 0", ":2: time-limit takes a time" },
		{ "[defaults]\ndtype = fp8", ":2: dtype takes" },
		{ "[access]\nadmin-group = a b", ":2: admin-group takes the name" },
		{ "[pool]", ":1: [pool NAME] takes" },
		{ "[pool a/b]", ":1: [pool NAME] takes" },
		{ "[pool web]\n[pool WEB]", ":2: there is a pool WEB already" },
		{ "[pool a]\ncolour = red", ":2: a pool has no key \"colour\"" },
		{ "[pool a]\ncores = 0", ":2: cores takes" },
		{ "[pool a]\ninstances = 2", ":2: a pool is one lease" },
		{ "[pool a]\nelastic = yes", ":2: a pool is one lease" },
	};

	ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
		Config config = { .limits.max_cores = 77 };
		Error error = {};

		assert_int_equal(load_bytes((*row)[0], strlen((*row)[0]), &config, &error),
				 -EINVAL);
		assert_contains(error.message, "/proc/self/fd/");
		assert_contains(error.message, (*row)[1]);
		assert_int_equal(config.limits.max_cores, 77);
	}
}

static void test_a_nul_does_not_end_the_file_silently(void **state)
{
	static const char bytes[] = "[limits]\n\0\nmax-cores = 1\n";
	Config config = {};
	Error error = {};

	assert_int_equal(load_bytes(bytes, sizeof(bytes) - 1, &config, &error), -EINVAL);
	assert_contains(error.message, ":2: a NUL byte");
}

static void test_a_named_file_must_exist(void **state)
{
	Config config = {};
	Error error = {};

	assert_int_equal(config_load("/nonexistent/a.conf", &config, &error), -ENOENT);
	assert_contains(error.message, "cannot read /nonexistent/a.conf");
	setenv("NUMAPIN_CONFIG", "/nonexistent/b.conf", 1);
	assert_int_equal(config_load(NULL, &config, &error), -ENOENT);
	assert_contains(error.message, "b.conf");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_setting_reaches_its_member),
		cmocka_unit_test(test_the_printed_settings_read_back),
		cmocka_unit_test(test_files_as_editors_save_them),
		cmocka_unit_test(test_a_long_list_is_read_whole),
		cmocka_unit_test(test_a_mistake_gets_its_line_and_cause),
		cmocka_unit_test(test_a_nul_does_not_end_the_file_silently),
		cmocka_unit_test(test_a_named_file_must_exist),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
