/* The settings that tune tries on two sockets of 56 cores. */
#include <math.h>

#include "client/commands/tune/space.h"
#include "tests/unit/unit.h"

#define SEEDS 200

static const TuneLease xeon = {
	.cores = 112, .siblings = 2, .nodes = { 2, 56, 56 }, .sockets = { 2, 56, 56 }
};

typedef struct Simulation {
	Space space;
	TuneSearch search;
	double (*speed)(const RunConfig *config, double bend);
	double bend;
	unsigned limit;
	unsigned short random[3];
} Simulation;

static int measure(const TuneSetting *setting, bool confirming, TrialOutcome *ret_outcome,
		   void *userdata)
{
	Simulation *simulation = userdata;
	RunConfig config = space_config(&simulation->space, setting);
	double normal = sqrt(-2 * log(1 - erand48(simulation->random))) *
			cos(2 * M_PI * erand48(simulation->random));

	assert_in_range(config.cores * config.instances, 1, xeon.cores);
	assert_in_range(config.threads, 1, config.cores * (config.smt ? 2 : 1));
	*ret_outcome = (TrialOutcome){ simulation->speed(&config, simulation->bend) *
				       (1 + 0.03 * normal) };
	return 0;
}

static unsigned trials_left(void *userdata)
{
	const Simulation *simulation = userdata;

	return simulation->limit - simulation->search.trials;
}

static unsigned cost(const TuneSetting *setting, void *userdata)
{
	RunConfig config = space_config(&((Simulation *)userdata)->space, setting);

	return config.cores * config.instances;
}

static RunConfig winner_of(Simulation simulation, Request request, unsigned seed)
{
	RunConfig winner;

	simulation.random[1] = seed * 40503;
	simulation.random[2] = seed;
	simulation.search.space = space_complete(&simulation.space, &request, &xeon);
	simulation.search.space.seeds[0] = simulation.search.space.seeds[1] = 7U << seed % 4;
	simulation.search.driver = (SearchDriver){ measure, trials_left, cost, &simulation };
	assert_int_equal(search_run(&simulation.search), 0);
	assert_in_range(simulation.search.trials, 1, simulation.limit);
	winner = space_config(&simulation.space, &simulation.search.winner->setting);
	search_clear(&simulation.search);
	return winner;
}

static double cores_at_work(const RunConfig *config)
{
	return MIN(config->threads, config->cores);
}

static double peak(const RunConfig *config, double bend)
{
	double x = cores_at_work(config) / bend;

	return (config->dtype == DTYPE_BF16 ? 1.5 : 1) * 2 / (1 / x + x);
}

static double plateau(const RunConfig *config, double bend)
{
	return (config->dtype == DTYPE_BF16 ? 0.3 : 1) * fmin(cores_at_work(config) / bend, 1);
}

static double cliff(const RunConfig *config, double bend)
{
	return peak(config, bend) * (config->cores > 56 || config->nodes > 1 ? 0.55 : 1);
}

static void test_25_trials_do_with_every_axis_open(void **state)
{
	typeof(peak) *const curves[] = { peak, plateau, cliff };

	ARRAY_FOREACH(curve, curves, ELEMENTSOF(curves)) {
		unsigned hits = 0;

		for (unsigned seed = 0; seed < SEEDS; seed++) {
			double bend = 3 * pow(50, (double)seed / SEEDS), best = 0;
			RunConfig winner = winner_of((Simulation){ .speed = *curve, bend, 25 },
						     (Request){ .dtype = DTYPE_AUTO }, seed);

			for (unsigned i = 0; i < 224; i++) {
				RunConfig other = { .cores = i / 2 + 1,
						    .threads = i / 2 + 1,
						    .dtype = DTYPE_FP32 + i % 2 };

				best = fmax(best, (*curve)(&other, bend));
			}
			hits += (*curve)(&winner, bend) >= 0.95 * best;
		}
		assert_in_range(hits, SEEDS * 19 / 20, SEEDS);
	}
}

/* Each node's memory feeds so many cores, and only local pages are fast. */
static double bandwidth(const RunConfig *config, double bend)
{
	bool both = config->nodes > 1 || config->cores > 56;

	return fmin(cores_at_work(config), bend * (1 + both)) *
	       (both && config->mem_policy != MEM_POLICY_LOCAL ? 0.8 : 1);
}

static void test_a_job_that_memory_bounds_gets_both_nodes(void **state)
{
	unsigned hits = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		RunConfig winner =
			winner_of((Simulation){ .speed = bandwidth, 12, 100 }, (Request){}, seed);

		hits += bandwidth(&winner, 12) >= 0.95 * 24;
	}
	assert_in_range(hits, SEEDS * 19 / 20, SEEDS);
}

static void test_instances_fill_each_node_apart(void **state)
{
	static const unsigned expected[][2] = { { 1, 112 }, { 16, 6 }, { 29, 2 }, { 57, 1 } };
	Space space = {};

	space_complete(&space, &(Request){ .goal = GOAL_THROUGHPUT }, &xeon);
	ARRAY_FOREACH(pair, expected, ELEMENTSOF(expected))
		assert_int_equal(space_config(&space, &(TuneSetting){ (*pair)[0] }).instances,
				 (*pair)[1]);
}

static void test_what_is_given_bounds_the_size(void **state)
{
	static const struct {
		Request request;
		unsigned least, most;
	} cases[] = {
		{ {}, 1, 112 },
		{ { .cores = 8 }, 8, 8 },
		{ { .cores = 8, .elastic = true }, 1, 8 },
		{ { .threads = 8, .smt = true }, 4, 4 },
		{ { .all_cores = true, .instances = 4 }, 28, 28 },
		{ { .workers = 4, .spare = 1 }, 1, 27 },
		{ { .layout = LAYOUT_PER_NODE }, 1, 56 },
	};

	ARRAY_FOREACH(one, cases, ELEMENTSOF(cases)) {
		SearchSpace search = space_complete(&(Space){}, &one->request, &xeon);

		assert_int_equal(search.size_min, one->least);
		assert_int_equal(search.size_max, one->most);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_25_trials_do_with_every_axis_open),
		cmocka_unit_test(test_a_job_that_memory_bounds_gets_both_nodes),
		cmocka_unit_test(test_instances_fill_each_node_apart),
		cmocka_unit_test(test_what_is_given_bounds_the_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
