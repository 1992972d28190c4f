/* What the tests of the command cannot bring about: other runtimes, other kernels, other CPUs. */
#include "tests/unit/unit.h"

#include "client/commands/doctor/finding.h"

static void test_runtimes_are_known_by_their_files(void **state)
{
	static const char *const cases[][2] = {
		{ "/x/torch/lib/libtorch_cpu.so", "PyTorch" },
		{ "/x/libonnxruntime.so.1.24.1 (deleted)", "ONNX Runtime" },
		{ "/x/onnxruntime_pybind11_state.cpython-311-x86_64-linux-gnu.so", "ONNX Runtime" },
		{ "/x/libopenvino.so.2450", "OpenVINO" },
		{ "/x/libllama.so.0", "llama.cpp" },
		{ "/x/llama-server", "llama.cpp" },
		{ "/x/libtensorflow_framework.so.2", "TensorFlow" },
		{ "/x/libjulia.so.1.10", "Julia" },
		{ "/x/libiomp5.so", "Intel OpenMP" },
		{ "/x/scikit_learn.libs/libgomp-a34b3233.so.1.0.0", "GNU OpenMP" },
		{ "/x/libomptarget.so.14", "" },
		{ "/x/libgomp-plugin-nvptx.so.1", "" },
		{ "/libomp.d/libc.so.6", "" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		const Runtime *runtime = runtime_of_file(cases[i][0]);

		assert_string_equal(runtime ? runtime->name : "", cases[i][1]);
	}
}

static bool is_set_to_the_thread_count(const char *name)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (streq(variable->name, name))
			return variable->role == VARIABLE_THREADS;
	return false;
}

static void test_doctor_advises_only_variables_that_run_sets(void **state)
{
	const Runtime *runtime;

	for (size_t i = 0; (runtime = runtime_at(i)); i++) {
		assert_true(!runtime->variable || is_set_to_the_thread_count(runtime->variable));
		assert_true(!runtime->former_variable ||
			    is_set_to_the_thread_count(runtime->former_variable));
		assert_int_equal(runtime->files[0] != NULL, runtime->api != NULL);
	}
	/* The merge relies on it. */
	assert_string_equal(runtime_variable(0)->name, "OMP_NUM_THREADS");
}

static void test_a_library_reads_the_variable_that_it_holds(void **state)
{
	char path[] = "/tmp/numapin-library-XXXXXX";
	Library library = { .path = path, .runtime = runtime_of_file("libonnxruntime.so") };
	Libraries libraries = { &library, 1 };
	const char *variable = library.runtime->variable;
	_cleanup_(closep) int fd = mkstemp(path);
	bool without, with;

	assert_int_equal(ftruncate(fd, 3 << 20), 0);
	without = libraries_read_variable(&libraries, getpid(), library.runtime);
	/* Across the end of the first read. */
	assert_true(pwrite(fd, variable, strlen(variable), (1 << 20) - 5) > 0);
	with = libraries_read_variable(&libraries, getpid(), library.runtime);
	unlink(path);
	assert_true(!without && with);
}

static void add_pages(Pages *pages, pid_t pid, char *text)
{
	_cleanup_(fclosep) FILE *stream = fmemopen(text, strlen(text), "r");
	IdSet local = set_of("0");

	assert_int_equal(pages_add_stream(pages, stream, pid, "/bin/big", &local), 0);
}

static void test_pages_are_sorted_into_own_and_model_files(void **state)
{
	char text[] =
		"10 default file=/bin/big mapped=9000 N1=9000 kernelpagesize_kB=4\n"
		"20 default file=/l/libtorch_cpu.so.2 mapped=9000 N1=9000 kernelpagesize_kB=4\n"
		"30 default file=/m/a\\040b:1.solar mapped=2048 N0=512 N3=1536 "
		"kernelpagesize_kB=4\n"
		"40 bind=static:1-2 anon=256 dirty=256 N2=256 kernelpagesize_kB=4\n"
		"50 prefer (many):0,5 file=/anon_hugepage\\040(deleted) huge anon=2 N0=2 "
		"kernelpagesize_kB=2048\n"
		"60 default\n";
	_cleanup_(pages_clear) Pages pages = {};

	add_pages(&pages, 7, text);
	assert_int_equal(pages.own.bytes, 5 << 20);
	assert_int_equal(pages.own.remote_bytes, 1 << 20);
	assert_int_equal(pages.remote_by_policy, 1 << 20);
	assert_set(&pages.bound_nodes, "1-2");

	/* A second process shares the file's pages, and has others of its own. */
	add_pages(&pages, 8, text);
	assert_int_equal(pages.own.bytes, 10 << 20);
	assert_int_equal(pages.file_count, 1);
	assert_string_equal(pages.files[0].path, "/m/a b:1.solar");
	assert_int_equal(pages.files[0].spread.remote_bytes, 6 << 20);
	assert_set(&pages.files[0].spread.remote_nodes, "3");
}

static bool finds_amx(bool present, bool allowed)
{
	_cleanup_(json_decrefp) json_t *topology =
		json_pack("{sb sb}", "has_amx", present, "amx_allowed", allowed);
	_cleanup_(fclosep) FILE *sink = fopen("/dev/null", "we");

	return check_amx(&(Host){ .topology = topology }, &(Finding){ sink, sink, sink });
}

static void test_amx_is_a_finding_only_where_it_is_withheld(void **state)
{
	assert_true(finds_amx(true, false));
	assert_false(finds_amx(true, true));
	assert_false(finds_amx(false, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_runtimes_are_known_by_their_files),
		cmocka_unit_test(test_doctor_advises_only_variables_that_run_sets),
		cmocka_unit_test(test_a_library_reads_the_variable_that_it_holds),
		cmocka_unit_test(test_pages_are_sorted_into_own_and_model_files),
		cmocka_unit_test(test_amx_is_a_finding_only_where_it_is_withheld),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
