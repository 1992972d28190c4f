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
		split_update(&workers[i].split, &(Uses){ uses[i], others, count - 1, sum > cores },
			     cores, now);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_busy_workers_go_even_shares_on_any_cores),
		cmocka_unit_test(test_a_worker_that_wakes_gets_its_half_and_gives_it_back),
		cmocka_unit_test(test_data_loaders_cost_what_they_use),
		cmocka_unit_test(test_workers_that_take_turns_keep_all_the_cores),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
