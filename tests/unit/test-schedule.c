#include <glob.h>

#include "daemon/plan/choose.h"
#include "daemon/probe/verdict.h"
#include "tests/unit/model-host.h"
#include "tests/unit/unit.h"

#define XEON "pack:2 numa:1(memory=256GB) l3:1 core:56 pu:2"
#define TWO_CORES "pack:1 core:2 pu:1"
#define ONE_NODE "pack:1 numa:1(memory=256GB) l3:1 core:48 pu:1"

typedef struct Fixture {
	Topology *topology;
	IdSet cpus;
	unsigned max_cores;
	uint64_t memory;
	Records records;
	unsigned peak;               /* for model_peak() */
	double second[ATTEMPTS_MAX]; /* for model_dip() */
	unsigned calls;
	uint32_t random;
} Fixture;

static Scope launch_scope(const Request *request)
{
	Request filled = request_with_defaults(
		request, &(Request){ .workload = WORKLOAD_ENCODER, .dtype = DTYPE_FP32 });

	return scope_for_launch(&filled);
}

static int setup(void **state)
{
	*state = calloc(1, sizeof(Fixture));
	return *state ? 0 : -1;
}

static int teardown(void **state)
{
	Fixture *fixture = *state;

	topology_free(fixture->topology);
	records_clear(&fixture->records);
	free(fixture);
	return 0;
}

static void use_host(Fixture *fixture, const char *source)
{
	topology_free(fixture->topology);
	records_clear(&fixture->records);
	assert_int_equal(topology_load(source, &fixture->topology, NULL), 0);
	fixture->cpus = fixture->topology->cpus;
	fixture->max_cores = ID_SET_SIZE;
}

/* Returns how many measurements it took. */
static size_t probe(Fixture *fixture, ProbePriority priority, Request request, Model model)
{
	_cleanup_(probe_run_clear) ProbeRun run = {
		.priority = priority,
		.memory = fixture->memory,
		.scope = priority == PROBE_PRIORITY_LAUNCH ? launch_scope(&request)
							   : scope_in_full(&request),
	};

	assert_int_equal(model_probe(&run, fixture->topology, &fixture->cpus, fixture->max_cores,
				     model, fixture, &fixture->records),
			 0);
	return run.measured;
}

static unsigned cores_for(const Fixture *fixture, Workload workload)
{
	Question question = { workload, .dtype = DTYPE_FP32, .goal = GOAL_LATENCY,
			      .max_cores = fixture->topology->core_count,
			      .tolerance = MODEL_TOLERANCE };
	Choice choice;

	assert_int_equal(choose(&fixture->records, &question, &choice), 0);
	return choice.cores;
}

static void assert_verdict(const Fixture *fixture, const char *part)
{
	_cleanup_(json_decrefp) json_t *verdicts = verdicts_to_json(
		verdict_host(fixture->topology, MODEL_TOLERANCE), &fixture->records);

	assert_int_equal(json_array_size(verdicts), 1);
	assert_contains(json_get_string(json_array_get(verdicts, 0), "text"), part);
}

static double peaked(double cores, double peak)
{
	return cores <= peak ? 10 * cores : 10 * peak * peak / cores;
}

static void model_peak(const Setup *setup, Record *record, void *userdata)
{
	record->gflops = peaked(record->cores, ((Fixture *)userdata)->peak) * record->instances;
}

static void test_finds_a_peak_between_rungs(void **state)
{
	Fixture *fixture = *state;

	for (fixture->peak = 1; fixture->peak <= 48; fixture->peak++) {
		size_t count, dips = 0;
		unsigned cores;

		use_host(fixture, ONE_NODE);
		count = probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_peak);
		/* Each size that is clearly past the peak costs one repeat. */
		ARRAY_FOREACH(record, fixture->records.items, fixture->records.count)
			dips += record->cores * (1 - MODEL_TOLERANCE) > fixture->peak;
		assert_in_range(count - dips, 7, 20);
		cores = cores_for(fixture, WORKLOAD_ENCODER);
		if (fixture->peak <= 16)
			assert_int_equal(cores, fixture->peak);
		assert_true(peaked(cores, fixture->peak) >= 0.9 * 10 * fixture->peak);
	}
}

static void test_each_class_gets_its_own_winner(void **state)
{
	use_host(*state, XEON);
	probe(*state, PROBE_PRIORITY_BY_HAND, (Request){}, model_server);
	assert_in_range(cores_for(*state, WORKLOAD_SMALL), 4, 5);
	assert_in_range(cores_for(*state, WORKLOAD_DECODE), 21, 24);
	assert_in_range(cores_for(*state, WORKLOAD_BATCH), 104, 112);
}

static void test_a_launch_measures_only_what_it_lacks(void **state)
{
	Scope scope = launch_scope(&(Request){});
	Fixture *fixture = *state;
	size_t count;

	use_host(fixture, XEON);
	assert_true(scope_is_lacking(&scope, &fixture->records, 1));
	fixture->max_cores = 4;
	probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server);
	ARRAY_FOREACH(record, fixture->records.items, fixture->records.count)
		assert_true(record->workload == WORKLOAD_ENCODER && record->dtype == DTYPE_FP32 &&
			    record->instances == 1 && record->threads == record->cores);
	assert_false(scope_is_lacking(&scope, &fixture->records, 4));
	assert_true(scope_is_lacking(&scope, &fixture->records, 112));

	fixture->max_cores = 112;
	count = probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server);
	assert_false(scope_is_lacking(&scope, &fixture->records, 112));
	assert_int_equal(probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server), 0);
	assert_true(probe(fixture, PROBE_PRIORITY_BY_HAND,
			  (Request){ .workload = WORKLOAD_ENCODER }, model_server) > count);
}

static void test_stale_records_are_measured_again(void **state)
{
	Scope scope = scope_in_full(&(Request){});
	const Software software = { "6.1", "" };
	Fixture *fixture = *state;
	Record odd;

	use_host(fixture, XEON);
	probe(fixture, PROBE_PRIORITY_BACKGROUND, (Request){}, model_server);
	assert_int_equal(probe(fixture, PROBE_PRIORITY_BACKGROUND, (Request){}, model_server), 0);

	/* No search would ask for this size. */
	odd = fixture->records.items[0];
	odd.cores = odd.threads = 3;
	strcpy(odd.kernel, "5.10");
	assert_int_equal(records_put(&fixture->records, &odd), 1);
	assert_true(scope_has_doubts(&scope, &fixture->records, 3, &software, 1));
	assert_false(scope_has_doubts(&scope, &fixture->records, 2, &software, 1));
	assert_int_equal(probe(fixture, PROBE_PRIORITY_BACKGROUND, (Request){}, model_server), 1);
	assert_false(scope_has_doubts(&scope, &fixture->records, 112, &software, 1));
}

static void test_a_launch_without_a_size_tries_smt(void **state)
{
	Fixture *fixture = *state;
	bool found = false;

	use_host(fixture, XEON);
	probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server);
	ARRAY_FOREACH(record, fixture->records.items, fixture->records.count)
		found |= record->cores == 56 && record->threads == 112;
	assert_true(found);
}

static void test_an_older_method_is_measured_again(void **state)
{
	Scope scope = launch_scope(&(Request){});
	Fixture *fixture = *state;
	size_t count;

	use_host(fixture, ONE_NODE);
	probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server);
	count = fixture->records.count;
	ARRAY_FOREACH(record, fixture->records.items, count)
		record->method = 0;
	/* So far they pass for written by hand. */
	assert_false(scope_has_doubts(&scope, &fixture->records, 48, &(Software){}, 1));
	ARRAY_FOREACH(record, fixture->records.items, count)
		strcpy(record->onednn, "2.6");
	assert_true(probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server) >= count);
	assert_false(scope_has_doubts(&scope, &fixture->records, 48, &(Software){}, 1));
}

static void model_within_memory(const Setup *setup, Record *record, void *userdata)
{
	uint64_t weights =
		2 * (uint64_t)record->shape.k * record->shape.n * dtype_bytes[record->dtype];

	assert_true(MAX(setup->rotate_bytes, weights) * record->instances <
		    ((Fixture *)userdata)->memory);
	model_server(setup, record, userdata);
}

static void test_what_does_not_fit_the_memory_waits_for_a_later_probe(void **state)
{
	Scope scope = launch_scope(&(Request){});
	Fixture *fixture = *state;

	use_host(fixture, "pack:2 numa:1 l3:1(size=504MB) l2:56(size=2MB) core:1 pu:2");
	fixture->memory = 100 << 20;
	assert_true(probe(fixture, PROBE_PRIORITY_BY_HAND, (Request){}, model_within_memory) > 0);
	ARRAY_FOREACH(record, fixture->records.items, fixture->records.count)
		assert_true(record->workload != WORKLOAD_DECODE);
	assert_int_equal(probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_within_memory),
			 0);
	assert_true(scope_is_lacking(&scope, &fixture->records, 112));
	fixture->memory = 0;
	assert_true(probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_server) > 0);
	assert_false(scope_is_lacking(&scope, &fixture->records, 112));
}

/* BERT-base has 85 million weights in its layers. */
static void model_past_l2(const Setup *setup, Record *record, void *userdata)
{
	uint64_t l2 = record->cores * UINT64_C(2000000),
		 model = UINT64_C(84000000) * dtype_bytes[record->dtype];

	assert_true(setup->rewrites && setup->rotate_bytes >= MIN(2 * l2, model));
	model_server(setup, record, userdata);
}

static void test_an_encoders_weights_do_not_stay_in_l2(void **state)
{
	use_host(*state, "pack:2 numa:1 l3:1(size=105MB) l2:56(size=2MB) core:1 pu:2");
	assert_true(probe(*state, PROBE_PRIORITY_BY_HAND, (Request){ .workload = WORKLOAD_ENCODER },
			  model_past_l2) > 0);
}

static void model_slow_node(const Setup *setup, Record *record, void *userdata)
{
	model_server(setup, record, userdata);
	if (record->checked_node == 2)
		record->gflops *= 0.7;
}

static void test_finds_a_slow_twin(void **state)
{
	Fixture *fixture = *state;
	IdSet slow;

	use_host(fixture, "pack:2 l3:1 group:2 [numa(memory=64GB)] core:14 pu:2");
	probe(fixture, PROBE_PRIORITY_BY_HAND, (Request){ .workload = WORKLOAD_DECODE },
	      model_slow_node);
	slow = choose_slow_nodes(&fixture->records, MODEL_TOLERANCE);
	assert_set(&slow, "2");
	assert_verdict(fixture, "; node 2 is slower than its twins");
	assert_verdict(fixture, ", bf16; bf16 is 2.0x faster than fp32");
}

static void model_emulated(const Setup *setup, Record *record, void *userdata)
{
	record->gflops =
		record->cores * record->instances * (record->dtype == DTYPE_BF16 ? 10 : 41);
}

static void model_no_bf16(const Setup *setup, Record *record, void *userdata)
{
	if (record->dtype != DTYPE_BF16) {
		model_emulated(setup, record, userdata);
	} else {
		record->status = RECORD_UNSUPPORTED;
		((Fixture *)userdata)->calls++;
	}
}

static void test_precision_in_words(void **state)
{
	const Request encoder = { .workload = WORKLOAD_ENCODER };
	Fixture *fixture = *state;

	use_host(fixture, "pack:1 core:2 pu:1");
	fixture->topology->identity.bf16 = BF16_EMULATED;
	probe(fixture, PROBE_PRIORITY_BY_HAND, encoder, model_emulated);
	assert_verdict(fixture, "encoder: 2 cores, fp32; bf16 is emulated here and 4.1x slower");
	fixture->topology->identity.has_amx = true;
	assert_verdict(fixture, "without AMX, which the kernel does not allow");

	use_host(fixture, ONE_NODE);
	probe(fixture, PROBE_PRIORITY_BY_HAND, encoder, model_no_bf16);
	assert_int_equal(fixture->calls, 1);
	assert_verdict(fixture, "fp32; bf16 is unsupported here");
}

static void model_one_bad_moment(const Setup *setup, Record *record, void *userdata)
{
	record->gflops = record->cores == 1 ? 100 : 104;
	if (record->cores == 2 && ((Fixture *)userdata)->calls++ == 0)
		record->gflops = 112;
}

static void test_close_calls_are_repeated(void **state)
{
	use_host(*state, "pack:1 core:2 pu:1");
	assert_int_equal(probe(*state, PROBE_PRIORITY_LAUNCH, (Request){}, model_one_bad_moment),
			 6);
	assert_int_equal(cores_for(*state, WORKLOAD_ENCODER), 1);
}

/* Two cores have the speeds of `second` in turn. 0 is a disturbed attempt. */
static void model_dip(const Setup *setup, Record *record, void *userdata)
{
	Fixture *fixture = userdata;

	record->gflops = 100;
	if (record->cores == 1)
		return;
	record->gflops = fixture->second[MIN(fixture->calls, ATTEMPTS_MAX - 1U)];
	record->status = record->gflops > 0 ? RECORD_OK : RECORD_DISTURBED;
	fixture->calls++;
}

static size_t probe_dip(Fixture *fixture, double first, double second, double third)
{
	fixture->second[0] = first;
	fixture->second[1] = second;
	fixture->second[2] = third;
	fixture->calls = 0;
	return probe(fixture, PROBE_PRIORITY_LAUNCH, (Request){}, model_dip);
}

static unsigned harmless_of(const Fixture *fixture, unsigned cores)
{
	Question question = {
		WORKLOAD_ENCODER,   .dtype = DTYPE_FP32, .goal = GOAL_LATENCY,
		.max_cores = cores, .until_harm = true,  .tolerance = MODEL_TOLERANCE
	};
	Choice choice;

	assert_int_equal(choose(&fixture->records, &question, &choice), 0);
	return choice.cores;
}

static void test_both_sizes_of_a_dip_are_measured_again(void **state)
{
	use_host(*state, TWO_CORES);
	assert_int_equal(probe_dip(*state, 50, 50, 50), 4);
	assert_int_equal(((Fixture *)*state)->calls, 2);
	assert_int_equal(harmless_of(*state, 2), 1);
	assert_int_equal(probe_dip(*state, 50, 50, 50), 0);
}

static void test_a_dip_that_does_not_come_again_is_not_stored(void **state)
{
	use_host(*state, TWO_CORES);
	probe_dip(*state, 20, 100, 100);
	assert_int_equal(harmless_of(*state, 2), 2);
	/* A third attempt decides between the first two. */
	use_host(*state, TWO_CORES);
	probe_dip(*state, 20, 100, 20);
	assert_int_equal(harmless_of(*state, 2), 1);
}

static void test_a_dip_without_a_clean_repeat_is_stored_as_disturbed(void **state)
{
	Fixture *fixture = *state;

	use_host(fixture, TWO_CORES);
	probe_dip(fixture, 50, 0, 0);
	assert_int_equal(fixture->records.items[1].status, RECORD_DISTURBED);
	assert_int_equal(harmless_of(fixture, 2), 2);
}

static void test_a_dip_below_an_earlier_probes_record_repeats_that_too(void **state)
{
	Fixture *fixture = *state;

	use_host(fixture, TWO_CORES);
	fixture->max_cores = 1;
	probe_dip(fixture, 0, 0, 0);
	/* The host was faster then. */
	fixture->records.items[0].gflops = 300;
	fixture->max_cores = 2;
	probe_dip(fixture, 100, 100, 100);
	assert_int_equal(fixture->records.items[1].status, RECORD_OK);
	assert_int_equal(harmless_of(fixture, 2), 2);
}

static void model_failing(const Setup *setup, Record *record, void *userdata)
{
	record->status = RECORD_FAILED;
}

static void test_gives_up_on_what_always_fails(void **state)
{
	use_host(*state, XEON);
	assert_int_equal(probe(*state, PROBE_PRIORITY_LAUNCH, (Request){}, model_failing),
			 ATTEMPTS_MAX);
}

static void test_keeps_away_from_busy_cores(void **state)
{
	_cleanup_(probe_run_clear) ProbeRun run = { .scope = scope_in_full(&(Request){}) };
	Fixture *fixture = *state;

	use_host(fixture, XEON);
	run.busy_cpus = set_of("1");
	assert_int_equal(probe_run_next(&run, fixture->topology, &fixture->cpus, 112, 0.05), 0);
	assert_set(&run.setup.record.cpus, "2");
}

static uint32_t draw(Fixture *fixture, uint32_t bound)
{
	fixture->random = fixture->random * 1664525 + 1013904223;
	return (fixture->random >> 8) % bound;
}

/* Checks each measurement, and answers at random. */
static void model_checking(const Setup *setup, Record *record, void *userdata)
{
	Fixture *fixture = userdata;
	IdSet all = {};

	ARRAY_FOREACH(cpus, setup->cpus, record->instances) {
		IdSet cores = topology_cores_of(fixture->topology, cpus);

		assert_true(id_set_contains(&fixture->cpus, cpus));
		assert_int_equal(id_set_count(&cores), record->cores);
		assert_false(id_set_overlaps(&cores, &all));
		id_set_unite(&all, &cores);
	}
	assert_true(id_set_count(&record->cpus) <= fixture->max_cores);
	record->gflops = 100 + draw(fixture, 100);
	if (draw(fixture, 8) == 0)
		record->status = draw(fixture, 2) ? RECORD_DISTURBED : RECORD_FAILED;
}

static void check_host(Fixture *fixture, const char *source)
{
	use_host(fixture, source);
	for (int round = 0; round < 4; round++) {
		Request request = { .workload = WORKLOAD_SMALL + round, .dtype = DTYPE_FP32 };

		assert_true(probe(fixture, PROBE_PRIORITY_BY_HAND, request, model_checking) > 0);
		ID_SET_FOREACH(cpu, &fixture->cpus)
			if (id_set_count(&fixture->cpus) > 1 && draw(fixture, 3) == 0)
				id_set_remove(&fixture->cpus, cpu);
		fixture->max_cores = round == 1 ? 1 + draw(fixture, 12) : ID_SET_SIZE;
	}
}

static void test_stays_inside_synthetic_hosts(void **state)
{
	check_host(*state, "pack:1 core:1 pu:1");
	check_host(*state, XEON);
	check_host(*state,
		   "pack:2 l3:1 group:4 [numa(memory=126GB)] [numa(memory=16GB)] l2:8 core:1 pu:2");
	check_host(*state, "pack:8 l3:1 group:3 [numa] core:32 pu:2");
}

static void test_stays_inside_recorded_hosts(void **state)
{
	_cleanup_(freep) char *pattern = NULL;
	const char *folder = getenv("NUMAPIN_TOPOLOGIES");
	glob_t files;

	assert_true(asprintf(&pattern, "%s%s/*.xml", folder ?: getenv("NUMAPIN_SOURCE_DIR") ?: ".",
			     folder ? "" : "/../shared/topologies") > 0);
	if (glob(pattern, 0, NULL, &files) != 0) {
		free(TAKE_PTR(pattern));
		skip();
	}
	ARRAY_FOREACH(path, files.gl_pathv, files.gl_pathc)
		check_host(*state, *path);
	globfree(&files);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_finds_a_peak_between_rungs),
		TEST(test_each_class_gets_its_own_winner),
		TEST(test_a_launch_measures_only_what_it_lacks),
		TEST(test_stale_records_are_measured_again),
		TEST(test_a_launch_without_a_size_tries_smt),
		TEST(test_an_older_method_is_measured_again),
		TEST(test_what_does_not_fit_the_memory_waits_for_a_later_probe),
		TEST(test_an_encoders_weights_do_not_stay_in_l2),
		TEST(test_finds_a_slow_twin),
		TEST(test_precision_in_words),
		TEST(test_close_calls_are_repeated),
		TEST(test_both_sizes_of_a_dip_are_measured_again),
		TEST(test_a_dip_that_does_not_come_again_is_not_stored),
		TEST(test_a_dip_without_a_clean_repeat_is_stored_as_disturbed),
		TEST(test_a_dip_below_an_earlier_probes_record_repeats_that_too),
		TEST(test_gives_up_on_what_always_fails),
		TEST(test_keeps_away_from_busy_cores),
		TEST(test_stays_inside_synthetic_hosts),
		TEST(test_stays_inside_recorded_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
