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
		{ "/x/bin/ollama", "ollama" },
		{ "/x/numpy.libs/libscipy_openblas64_-1.so", "OpenBLAS" },
		{ "/x/libomptarget.so.14", "" },
		{ "/x/libgomp-plugin-nvptx.so.1", "" },
		{ "/libomp.d/libc.so.6", "" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		const Runtime *runtime = runtime_of_file(cases[i][0]);

		assert_string_equal(runtime ? runtime->name : "", cases[i][1]);
	}
}

static bool is_counted_by_run(const char *name)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (streq(variable->name, name))
			return variable->role <= VARIABLE_CPUS;
	return false;
}

static void test_doctor_advises_only_variables_that_run_sets(void **state)
{
	const Runtime *runtime;

	for (size_t i = 0; (runtime = runtime_at(i)); i++) {
		assert_true(!runtime->variable || is_counted_by_run(runtime->variable) !=
							  streq(runtime->variable, OPENMP_LIMIT));
		assert_true(!runtime->former_variable ||
			    is_counted_by_run(runtime->former_variable));
		assert_int_equal(runtime->files != NULL, runtime->api || runtime->variable);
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

static void test_memory_is_meant_for_a_leases_nodes_until_a_shrink(void **state)
{
	_cleanup_(json_decrefp) json_t *lease =
		json_pack("{ss ss si si}", "kind", "elastic", "mems", "0-1,4", "cores", 112,
			  "best_cores", 112);
	IdSet cpu_nodes = set_of("0-1"), nodes = status_meant_nodes(lease, &cpu_nodes);

	assert_set(&nodes, "0-1,4");
	json_object_set_new(lease, "cores", json_integer(56));
	nodes = status_meant_nodes(lease, &cpu_nodes);
	assert_set(&nodes, "4");
	json_object_set_new(lease, "mems", json_string("1"));
	nodes = status_meant_nodes(lease, &cpu_nodes);
	assert_set(&nodes, "1");
}

#define SOCKET 56

/* A job on a firm lease, on two sockets of 56 cores. No process has its numbers. */
typedef struct Ward {
	Host host;
	CpuClocks clocks[2 * SOCKET];
	Process processes[2];
	Thread threads[2][2 * SOCKET];
	const Thread *order[2 * SOCKET];
	JobMember member;
	SampledJob job;
} Ward;

static void add_process(Ward *ward, unsigned threads, unsigned cores, double usage)
{
	size_t index = ward->host.sample.process_count++;
	Process *process = &ward->processes[index];

	*process = (Process){ 5000000 + (int)index, .threads = ward->threads[index],
			      .thread_count = threads, .demand = threads };
	strcpy(process->stat.name, index ? "rival" : "server");
	for (unsigned i = 0; i < threads; i++) {
		Thread *thread = &process->threads[i];

		*thread = (Thread){ process->pid, process->pid, usage, 1, .cpu = (int)(i % cores) };
		for (unsigned cpu = 0; cpu < cores; cpu++)
			id_set_add(&thread->mask, (int)cpu);
	}
}

static Ward *ward_new(unsigned threads, unsigned cores, double usage, const char *free_cpus)
{
	Ward *ward = calloc(1, sizeof(Ward));
	IdSet cpus;

	ward->host.online = set_of("0-111");
	ID_SET_FOREACH(cpu, &ward->host.online)
		ward->host.core_of_cpu[cpu] = (int16_t)cpu;
	ward->host.sample = (Sample){ ward->processes, .cpus = ward->clocks };
	add_process(ward, threads, cores, usage);
	cpus = ward->threads[0][0].mask;
	ward->host.status =
		json_pack("{ss s[{ss so si si}]}", "free_cpus", free_cpus, "leases", "kind", "firm",
			  "cpus", json_id_set(&cpus), "threads", (int)cores, "workers", 1);
	ID_SET_FOREACH(cpu, &cpus)
		ward->clocks[cpu].load = 1;
	for (unsigned i = 0; i < threads; i++)
		ward->order[i] = &ward->threads[0][i];
	ward->member.process = ward->processes;
	ward->job = (SampledJob){ &ward->host,
				  json_array_get(json_get(ward->host.status, "leases"), 0),
				  .members = &ward->member,
				  .member_count = 1,
				  .root = &ward->member,
				  .threads = ward->order,
				  .thread_count = threads,
				  .busy_count = threads,
				  .demand = threads,
				  .allowed = ward->host.online,
				  .cpus = cpus,
				  .own_cpus = cpus };
	return ward;
}

/* Frees the ward. It has one finding, of which one field holds `text`, or with a NULL `id` none. */
static void assert_finding(Ward *ward, const char *id, const char *field, const char *text)
{
	_cleanup_(json_decrefp) json_t *report = json_pack("{s[]}", "findings");
	const json_t *findings = json_get(report, "findings");

	ward->job.losses = losses_of(&ward->job);
	assert_int_equal(checks_run(&ward->host, &ward->job, report), 0);
	json_decref(ward->host.status);
	free(ward);
	assert_int_equal(json_array_size(findings), id != NULL);
	if (!id)
		return;
	assert_string_equal(json_get_string(json_array_get(findings, 0), "id"), id);
	if (!strstr(json_get_string(json_array_get(findings, 0), field), text))
		fail_msg("%s", json_get_string(json_array_get(findings, 0), field));
}

static void test_a_firm_lease_grows_by_what_it_needs_and_is_free(void **state)
{
	assert_finding(ward_new(SOCKET, SOCKET, 0.98, "56-111"), NULL, NULL, NULL);
	assert_finding(ward_new(SOCKET, 8, 1.0 / 7, "8-111"), "oversubscribed", "fix",
		       "--cores 56");
	assert_finding(ward_new(SOCKET, 8, 1.0 / 7, "8-31"), "oversubscribed", "fix", "--cores 32");
	assert_finding(ward_new(SOCKET, 8, 1.0 / 7, "8"), "oversubscribed", "fix",
		       "start 8 threads");
}

static void test_one_rival_thread_among_56_is_named(void **state)
{
	Ward *ward = ward_new(SOCKET, SOCKET, 1, "");

	ward->threads[0][0].usage = 0.5;
	add_process(ward, 1, 1, 0.5);
	assert_finding(ward, "overlap", "evidence",
		       "rival (5000001) is busy on the core of its CPU 0");
}

static void test_a_loss_without_a_rival_is_still_a_finding(void **state)
{
	Ward *ward = ward_new(SOCKET, SOCKET, 0.5, "");

	ID_SET_FOREACH(cpu, &ward->job.cpus)
		ward->clocks[cpu].stolen = 0.5;
	assert_finding(ward, "waiting", "evidence", "the hypervisor takes 50%");

	ward = ward_new(SOCKET, SOCKET, 0.5, "");
	ID_SET_FOREACH(cpu, &ward->job.cpus)
		ward->clocks[cpu].load = 0.5;
	assert_finding(ward, "waiting", "evidence", "50% of the time, and doctor cannot tell why");
}

static void test_time_in_openmp_itself_is_spinning(void **state)
{
	Library gomp = { .path = (char[]){ "/libgomp.so.1" }, .hits = 750 };
	Ward *ward = ward_new(SOCKET, SOCKET, 1, "");

	gomp.runtime = runtime_of_file(gomp.path);
	ward->member.libraries = (Libraries){ &gomp, 1 };
	ward->member.hits = 1000;
	assert_finding(ward, "spinning", "fix", "work for about 14 of them");
}

static void test_only_a_later_pass_over_a_model_is_paging(void **state)
{
	for (unsigned passes = 1; passes <= 3; passes += 2) {
		Ward *ward = ward_new(1, 1, 0.1, "");
		Process *process = ward->processes;

		ward->threads[0][0].demand = 0.1;
		ward->threads[0][0].blocked = 0.9;
		ward->job.busy_count = 0;
		ward->job.demand = 0.1;
		process->major_faults = 1000;
		process->disk_bytes = process->resident_bytes = 100 << 20;
		process->stat.resident_pages = (1 << 30) / getpagesize();
		process->io.disk_bytes = (uint64_t)passes << 30;
		assert_finding(ward, passes > 1 ? "paging" : NULL, "evidence", "90% of the time");
	}
}

static void test_a_jobs_own_short_lived_children_are_no_rivals(void **state)
{
	Ward *ward = ward_new(SOCKET, SOCKET, 0.5, "");

	assert_finding(ward_new(SOCKET, SOCKET, 0.5, ""), "overlap", "evidence", "short-lived");
	ward->processes[0].reaped_usage = SOCKET / 2.0;
	assert_finding(ward, "waiting", "evidence", "its own short-lived processes");
}

static void test_a_wait_for_a_disk_counts_where_it_holds_a_job_up(void **state)
{
	for (int kind = 0; kind < 3; kind++) {
		Ward *ward = ward_new(2, kind == 0 ? 1 : 2, 1, "");

		ward->threads[0][0].usage = ward->threads[0][0].demand = kind == 0 ? 1 : 0.7;
		ward->threads[0][1].usage = ward->threads[0][1].demand = 0;
		ward->threads[0][1].blocked = 1;
		ward->job.busy_count = 1;
		ward->job.demand = ward->threads[0][0].demand;
		if (kind == 1)
			ward->job.lease = NULL;
		assert_finding(ward, kind == 2 ? "blocked" : NULL, "evidence", "waits for a disk");
	}
}

static void test_a_busy_thread_that_is_often_stopped_is_blocked(void **state)
{
	Ward *ward = ward_new(1, 1, 0.6, "");

	ward->job.demand = ward->threads[0][0].demand = 0.6;
	ward->threads[0][0].stopped = 0.4;
	assert_finding(ward, "blocked", "evidence", "is stopped");
}

static void test_a_script_that_only_loads_a_blas_is_not_serial(void **state)
{
	for (unsigned hits = 0; hits <= 100; hits += 100) {
		Library blas = { .path = (char[]){ "/libopenblas.so.0" }, .hits = hits };
		Ward *ward = ward_new(1, SOCKET, 1, "");

		blas.runtime = runtime_of_file(blas.path);
		ward->member.libraries = (Libraries){ &blas, 1 };
		ward->member.hits = 100;
		ward->job.lease = NULL;
		assert_finding(ward, hits ? "serial" : NULL, "evidence", "OpenBLAS");
	}
}

static void test_a_rival_is_moved_to_busy_cores_that_no_lease_holds(void **state)
{
	Ward *ward = ward_new(SOCKET, SOCKET, 1, "56-111");

	ID_SET_FOREACH(cpu, &ward->host.online)
		ward->clocks[cpu].load = 1;
	ward->threads[0][0].usage = 0.5;
	add_process(ward, 1, 1, 0.5);
	assert_finding(ward, "overlap", "fix", "taskset -a -p -c 56-111 5000001");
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
		cmocka_unit_test(test_memory_is_meant_for_a_leases_nodes_until_a_shrink),
		cmocka_unit_test(test_a_firm_lease_grows_by_what_it_needs_and_is_free),
		cmocka_unit_test(test_one_rival_thread_among_56_is_named),
		cmocka_unit_test(test_a_loss_without_a_rival_is_still_a_finding),
		cmocka_unit_test(test_time_in_openmp_itself_is_spinning),
		cmocka_unit_test(test_only_a_later_pass_over_a_model_is_paging),
		cmocka_unit_test(test_a_jobs_own_short_lived_children_are_no_rivals),
		cmocka_unit_test(test_a_wait_for_a_disk_counts_where_it_holds_a_job_up),
		cmocka_unit_test(test_a_script_that_only_loads_a_blas_is_not_serial),
		cmocka_unit_test(test_a_rival_is_moved_to_busy_cores_that_no_lease_holds),
		cmocka_unit_test(test_a_busy_thread_that_is_often_stopped_is_blocked),
		cmocka_unit_test(test_amx_is_a_finding_only_where_it_is_withheld),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
