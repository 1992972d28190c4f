/* Workers on simulated cores, of which each busy thread gets an even part. */
#include "follow/split.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

#define WORKERS_MAX 64
#define LOOKS 100
#define ANY 1000

typedef struct Worker {
	unsigned wanted; /* the threads that it can keep busy */
	Split split;
} Worker;

static unsigned threads_of(const Worker *worker, unsigned cores)
{
	return MIN(worker->wanted, split_share(&worker->split, cores));
}

static void look(Worker *workers, size_t count, unsigned cores, bool take_turns)
{
	static uint64_t now;
	static const Report no_teams[WORKERS_MAX];
	double uses[WORKERS_MAX], sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += uses[i] = threads_of(&workers[i], cores) / (take_turns ? (double)count : 1);
	for (size_t i = 0; i < count; i++)
		uses[i] *= MIN(cores / sum, 1);
	now += 50 * USEC_PER_MSEC;
	for (size_t i = 0; i < count; i++) {
		double others[WORKERS_MAX];

		memcpy(others, uses, sizeof(others));
		others[i] = others[count - 1];
		split_update(&workers[i].split,
			     &(Uses){ uses[i], others, no_teams, count - 1, sum > cores }, cores,
			     now);
	}
}

/* The threads of the first three, which must then stay. */
static const char *settle(Worker *workers, size_t count, unsigned cores, bool take_turns)
{
	static char first[64];

	for (int i = 0; i < 2 * LOOKS; i++) {
		char text[sizeof(first)] = "";

		look(workers, count, cores, take_turns);
		ARRAY_FOREACH(worker, workers, MIN(count, 3))
			text_append(text, sizeof(text), text[0] ? " %u" : "%u",
				    threads_of(worker, cores));
		if (i > LOOKS)
			assert_string_equal(text, first);
		strcpy(first, text);
	}
	return first;
}

static void test_busy_workers_go_even_shares_on_any_cores(void **state)
{
	for (unsigned cores = 1; cores <= 56; cores++)
		for (size_t count = 1; count <= WORKERS_MAX; count += 1 + count / 4) {
			Worker workers[WORKERS_MAX] = {};

			ARRAY_FOREACH(worker, workers, count)
				worker->wanted = ANY;
			(void)settle(workers, count, cores, false);
			assert_int_equal(threads_of(&workers[0], cores), MAX(cores / count, 1));
		}
}

static void test_a_worker_that_wakes_gets_its_half_and_gives_it_back(void **state)
{
	Worker workers[] = { { ANY }, { 0 } };

	assert_string_equal(settle(workers, 2, 56, false), "56 0");
	workers[1].wanted = ANY;
	assert_string_equal(settle(workers, 2, 56, false), "28 28");
	workers[1].wanted = 0;
	assert_string_equal(settle(workers, 2, 56, false), "56 0");
}

static void test_data_loaders_cost_what_they_use(void **state)
{
	Worker workers[] = { { ANY }, { 1 }, { 1 }, { 1 }, { 1 } };

	assert_string_equal(settle(workers, 5, 56, false), "52 1 1");
}

static void test_workers_that_take_turns_keep_all_the_cores(void **state)
{
	Worker workers[] = { { ANY }, { ANY } };

	assert_string_equal(settle(workers, 2, 56, false), "28 28");
	assert_string_equal(settle(workers, 2, 56, true), "56 56");
}

/* Beside one other worker with this report and use, on 56 crowded cores, at second 100. */
static Split beside(Report report, double use)
{
	Split split = {};

	report.pid = 7;
	split_update(&split, &(Uses){ 28, &use, &report, 1, true }, 56, 100 * USEC_PER_SEC);
	return split;
}

static void test_a_team_costs_cores_only_while_it_claims_them(void **state)
{
	Split split = beside((Report){ .threads = 56, .second = 100 }, 28);
	Claims claims = { .pids = { 9, 7, 7 } };

	assert_int_equal(split_share(&split, 56), 56);
	assert_false(split.others_are_busy);
	for (claims.count = 0; claims.count <= 3; claims.count++)
		assert_int_equal(teams_at_work(&split.teams, &claims), claims.count > 1);
	assert_int_equal(teams_at_work(&split.teams, &(Claims){ .incomplete = true }), 1);
	split = beside((Report){ .threads = 1, .grows = true, .second = 95 }, 0);
	assert_int_equal(teams_at_work(&split.teams, &claims), 1);
	assert_int_equal(teams_at_work(&split.teams, &(Claims){ .incomplete = true }), 0);
}

static void test_a_process_whose_claims_misstate_its_work_is_judged_by_its_use(void **state)
{
	const Report long_operation = { .threads = 56, .second = 98 };
	const Report stopped = { .threads = 56, .second = 100, .stopped = true };
	const Report loader = { .threads = 1, .second = 100 };
	const Report serial = { .threads = 56, .second = 100 };
	Split splits[] = { beside(long_operation, 28), beside(stopped, 28), beside(loader, 1),
			   beside(serial, 1) };

	for (size_t i = 0; i < ELEMENTSOF(splits); i++) {
		assert_int_equal(splits[i].teams.count, 0);
		assert_true(splits[i].teams.needs_claims);
		assert_int_equal(split_share(&splits[i], 56), i < 2 ? 28 : 55);
	}
}

static void test_a_job_of_many_workers_stays_off_the_board(void **state)
{
	Report reports[200];
	double uses[200];
	Split split = {};

	for (size_t i = 0; i < ELEMENTSOF(reports); i++) {
		reports[i] = (Report){ .pid = 7, .threads = 1, .grows = true, .second = 100 };
		uses[i] = 0.28;
	}
	split_update(&split, &(Uses){ 0.28, uses, reports, 200, true }, 56, 100 * USEC_PER_SEC);
	assert_false(split.teams.needs_claims);
	assert_int_equal(split_share(&split, 56), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_busy_workers_go_even_shares_on_any_cores),
		cmocka_unit_test(test_a_worker_that_wakes_gets_its_half_and_gives_it_back),
		cmocka_unit_test(test_data_loaders_cost_what_they_use),
		cmocka_unit_test(test_workers_that_take_turns_keep_all_the_cores),
		cmocka_unit_test(test_a_team_costs_cores_only_while_it_claims_them),
		cmocka_unit_test(
			test_a_process_whose_claims_misstate_its_work_is_judged_by_its_use),
		cmocka_unit_test(test_a_job_of_many_workers_stays_off_the_board),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
