#include "daemon/model/record.h"
#include "tests/unit/unit.h"

static int read_on(const Topology *topology, const char *text, Records *records, Error *error)
{
	_cleanup_(json_decrefp) json_t *array = json_loads(text, 0, NULL);

	assert_non_null(array);
	return records_from_json(topology, array, 0, records, error);
}

static void test_clean_records_yield_only_to_clean_ones(void **state)
{
	_cleanup_(records_clear) Records records = {};
	Record record = { .cores = 2, .status = RECORD_DISTURBED, .gflops = 1 };

	assert_int_equal(records_put(&records, &record), 1);
	record.status = RECORD_OK;
	record.gflops = 2;
	assert_int_equal(records_put(&records, &record), 1);
	record.gflops = 3;
	record.status = RECORD_DISTURBED;
	assert_int_equal(records_put(&records, &record), 0);
	record.status = RECORD_FAILED;
	assert_int_equal(records_put(&records, &record), 0);
	assert_int_equal(records.count, 1);
	assert_true(records.items[0].gflops == 2);
	record.cores = 3;
	assert_int_equal(records_put(&records, &record), 1);
	assert_int_equal(records.count, 2);
}

static void test_each_thing_is_found_among_many_and_after_a_removal(void **state)
{
	_cleanup_(records_clear) Records records = {};

	for (int round = 1; round <= 3; round++) {
		for (unsigned i = 0; i < 3000; i++) {
			Record record = { .cores = i / 2,
					  .fingerprint = { i % 2 ? 'a' : 'b' },
					  .gflops = round };

			assert_int_equal(records_put(&records, &record), 1);
		}
		assert_int_equal(records.count, 3000);
		ARRAY_FOREACH(record, records.items, records.count)
			assert_true(record->gflops == round);
		if (round == 2)
			assert_int_equal(records_remove(&records, &(RecordFilter){ "b" }), 1500);
	}
}

static void test_hand_written_fields_are_completed(void **state)
{
	static const char text[] = "[{\"workload\": \"Decode\", \"shape\": \"1x1000x1000\","
				   " \"cpus\": \"1-2,5-6\", \"threads\": 4, \"gflops\": 20}]";
	_cleanup_(records_clear) Records plain = {}, placed = {};
	Core cores[] = { { .node = 0 }, { .node = 0 }, { .node = 1 }, { .node = 1 } };
	Node nodes[] = { { .id = 0 }, { .id = 1 } };
	Topology topology = { .cores = cores,
			      .nodes = nodes,
			      .core_count = 4,
			      .cpus = set_of("0-7"),
			      .core_of_cpu = { 0, 1, 2, 3, 0, 1, 2, 3 },
			      .fingerprint = "here" };

	assert_int_equal(read_on(NULL, text, &plain, NULL), 0);
	assert_int_equal(plain.items[0].workload, WORKLOAD_DECODE);
	assert_int_equal(plain.items[0].dtype, DTYPE_FP32);
	assert_int_equal(plain.items[0].cores, 4);
	assert_int_equal(plain.items[0].checked_node, -1);
	assert_float_equal(plain.items[0].median_us, 100, 1e-3);

	assert_int_equal(read_on(&topology, text, &placed, NULL), 0);
	assert_int_equal(placed.items[0].cores, 2);
	assert_int_equal(placed.items[0].threads, 4);
	assert_int_equal(placed.items[0].nodes, 2);
	assert_string_equal(placed.items[0].fingerprint, "here");
}

static void test_a_bad_field_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "\"dtype\": \"auto\"", "\"dtype\" must be one of fp32, bf16," },
		{ "\"workload\": \"llm\"", "\"workload\" must be one of" },
		{ "\"shape\": \"1x2\"", "\"shape\" must be MxNxK" },
		{ "\"cpus\": \"3-1\"", "\"cpus\" must be a list" },
		{ "\"cpus\": \"\"", "both missing" },
		{ "\"instances\": 0", "\"instances\" must be" },
		{ "\"gflops\": 0", "\"gflops\" must be above 0" },
		{ "\"spread\": -1", "\"spread\" must be" },
		{ "\"fingerprint\": \"0123456789abcdef0\"", "\"fingerprint\" is longer" },
	};

	for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
		_cleanup_(records_clear) Records records = {};
		Error error = {};
		char text[256];

		snprintf(text, sizeof(text),
			 "[{\"shape\": \"8x8x8\", \"cpus\": \"0\", \"gflops\": 1, %s}]",
			 cases[i][0]);
		assert_int_equal(read_on(NULL, text, &records, &error), -EINVAL);
		assert_contains(error.message, "measurement 1: ");
		assert_contains(error.message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_clean_records_yield_only_to_clean_ones),
		cmocka_unit_test(test_each_thing_is_found_among_many_and_after_a_removal),
		cmocka_unit_test(test_hand_written_fields_are_completed),
		cmocka_unit_test(test_a_bad_field_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
