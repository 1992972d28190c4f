#include "daemon/plan/choose.h"
#include "tests/unit/unit.h"

typedef struct Fixture {
	Record items[32];
	Records records;
} Fixture;

static int setup(void **state)
{
	Fixture *fixture = calloc(1, sizeof(*fixture));

	if (!fixture)
		return -1;
	fixture->records.items = fixture->items;
	*state = fixture;
	return 0;
}

static int teardown(void **state)
{
	free(*state);
	return 0;
}

static Record *add(Fixture *fixture, unsigned cores, double gflops)
{
	Record *record = &fixture->items[fixture->records.count++];

	*record = (Record){ .workload = WORKLOAD_ENCODER,
			    .dtype = DTYPE_FP32,
			    .cores = cores,
			    .threads = cores,
			    .instances = 1,
			    .nodes = 1,
			    .checked_node = -1,
			    .gflops = gflops };
	return record;
}

static Choice ask(Fixture *fixture, Question question)
{
	Choice choice = {};

	question.workload = question.workload ?: WORKLOAD_ENCODER;
	question.tolerance = 0.05;
	assert_int_equal(choose(&fixture->records, &question, &choice), 0);
	return choice;
}

#define ASK(...) ask(*state, (Question){ __VA_ARGS__ })

static void test_no_answer(void **state)
{
	Fixture *fixture = *state;
	Question question = { .workload = WORKLOAD_CUSTOM, .shape = { 1, 2, 3 }, .max_cores = 4 };
	Record *record = add(fixture, 1, 100);
	Choice choice;

	assert_int_equal(choose(&fixture->records, &question, &choice), -ENODATA);
	record->workload = WORKLOAD_CUSTOM;
	assert_int_equal(choose(&fixture->records, &question, &choice), -ENODATA);
	record->shape = question.shape;
	assert_int_equal(choose(&fixture->records, &question, &choice), 0);
	record->status = RECORD_FAILED;
	assert_int_equal(choose(&fixture->records, &question, &choice), -ENODATA);
}

static void test_fewest_within_noise(void **state)
{
	Record *fastest;

	add(*state, 8, 850);
	add(*state, 12, 960);
	fastest = add(*state, 13, 1000);
	add(*state, 48, 400);
	assert_int_equal(ASK(.max_cores = 48).cores, 12);
	fastest->spread = 0.2;
	assert_int_equal(ASK(.max_cores = 48).cores, 8);
}

static void test_each_class_has_its_winner(void **state)
{
	add(*state, 56, 100)->workload = WORKLOAD_DECODE;
	add(*state, 112, 50)->workload = WORKLOAD_DECODE;
	add(*state, 56, 3000)->workload = WORKLOAD_BATCH;
	add(*state, 112, 5500)->workload = WORKLOAD_BATCH;
	assert_int_equal(ASK(.workload = WORKLOAD_DECODE, .max_cores = 112).cores, 56);
	assert_int_equal(ASK(.workload = WORKLOAD_BATCH, .max_cores = 112).cores, 112);
}

static void test_between_and_beyond_rungs(void **state)
{
	add(*state, 4, 400);
	add(*state, 8, 800);
	assert_int_equal(ASK(.max_cores = 7).cores, 7);
	assert_float_equal(ASK(.max_cores = 7).gflops, 700, 0.01);
	assert_int_equal(ASK(.max_cores = 2).cores, 2);
	assert_float_equal(ASK(.cores = 5, .max_cores = 8).gflops, 500, 0.01);
	assert_float_equal(ASK(.cores = 9, .max_cores = 9).gflops, 0, 0);
	assert_false(ASK(.max_cores = 8).open_ended);
	assert_true(ASK(.max_cores = 9).open_ended);
	add(*state, 16, 700);
	assert_false(ASK(.max_cores = 56).open_ended);
}

static void test_clean_and_fast_kind_first(void **state)
{
	add(*state, 4, 900)->status = RECORD_DISTURBED;
	assert_int_equal(ASK(.max_cores = 4).cores, 4);
	add(*state, 3, 800)->core_kind = 1;
	assert_int_equal(ASK(.max_cores = 4).cores, 3);
	add(*state, 2, 200);
	add(*state, 1, 999)->threads = 2;
	assert_int_equal(ASK(.max_cores = 4).cores, 2);
	assert_true(ASK(.max_cores = 4).open_ended);
	assert_int_equal(ASK(.max_cores = 4, .smt = true).cores, 1);
}

static void test_disturbed_records_set_no_limit(void **state)
{
	Record *one = add(*state, 1, 100), *four = add(*state, 4, 60);

	assert_false(ASK(.max_cores = 4).open_ended);
	one->status = four->status = RECORD_DISTURBED;
	assert_true(ASK(.max_cores = 4).open_ended);
	assert_true(ASK(.max_cores = 4).disturbed);
	assert_false(ASK(.max_cores = 1).open_ended);
}

static void test_precision(void **state)
{
	add(*state, 1, 100);
	add(*state, 2, 200);
	add(*state, 1, 150)->dtype = DTYPE_BF16;
	add(*state, 2, 205)->dtype = DTYPE_BF16;
	assert_int_equal(ASK(.dtype = DTYPE_AUTO, .max_cores = 2).dtype, DTYPE_FP32);
	assert_int_equal(ASK(.dtype = DTYPE_AUTO, .cores = 1, .max_cores = 2).dtype, DTYPE_BF16);
	assert_int_equal(ASK(.dtype = DTYPE_FP32, .max_cores = 1).dtype, DTYPE_FP32);
}

static void test_precisions_are_compared_alike(void **state)
{
	Question question = { .workload = WORKLOAD_ENCODER, .dtype = DTYPE_AUTO, .max_cores = 2 };
	Fixture *fixture = *state;
	Record *one = add(fixture, 1, 173), *two = add(fixture, 2, 73);
	Choice choice;

	one->dtype = two->dtype = DTYPE_BF16;
	assert_true(ask(fixture, question).unopposed);
	question.doubts_bf16 = true;
	assert_int_equal(choose(&fixture->records, &question, &choice), -ENODATA);

	add(fixture, 1, 94);
	question.cores = 2;
	assert_int_equal(ask(fixture, question).dtype, DTYPE_BF16);
	add(fixture, 2, 180);
	assert_int_equal(ask(fixture, question).dtype, DTYPE_FP32);
	one->status = two->status = RECORD_DISTURBED;
	choice = ask(fixture, question);
	assert_true(choice.dtype == DTYPE_BF16 && !choice.unopposed);
}

static void test_throughput(void **state)
{
	Choice choice;

	add(*state, 2, 190);
	add(*state, 8, 500);
	add(*state, 1, 600)->instances = 8;
	add(*state, 2, 720)->instances = 4;
	assert_int_equal(ASK(.max_cores = 8).cores, 8);
	choice = ASK(.goal = GOAL_THROUGHPUT, .max_cores = 8);
	assert_true(choice.cores == 2 && choice.instances == 4 && !choice.open_ended);
	choice = ASK(.goal = GOAL_THROUGHPUT, .max_cores = 6);
	assert_true(choice.cores == 2 && choice.instances == 3);
	assert_int_equal(ASK(.goal = GOAL_THROUGHPUT, .cores = 1, .max_cores = 8).instances, 8);
	assert_int_equal(ASK(.goal = GOAL_THROUGHPUT, .cores = 4, .max_cores = 8).instances, 2);
	assert_true(ASK(.goal = GOAL_THROUGHPUT, .max_cores = 16).open_ended);
}

static void test_slow_nodes(void **state)
{
	Fixture *fixture = *state;
	IdSet slow;

	add(fixture, 4, 100)->checked_node = 0;
	add(fixture, 4, 94)->checked_node = 1;
	add(fixture, 4, 60)->checked_node = 5;
	add(fixture, 2, 50)->checked_node = 6;
	slow = choose_slow_nodes(&fixture->records, 0.05);
	assert_set(&slow, "5");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_no_answer),
		TEST(test_fewest_within_noise),
		TEST(test_each_class_has_its_winner),
		TEST(test_between_and_beyond_rungs),
		TEST(test_clean_and_fast_kind_first),
		TEST(test_disturbed_records_set_no_limit),
		TEST(test_precision),
		TEST(test_precisions_are_compared_alike),
		TEST(test_throughput),
		TEST(test_slow_nodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
