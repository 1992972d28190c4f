/* The search, on simulated commands. */
#include "tests/unit/simulation.h"

static double sharp_peak(const Simulation *simulation, const TuneSetting *setting)
{
	double x = setting->size / bend(simulation, setting);

	return x < 1 ? pow(x, 0.8) : pow(x, -0.5);
}

static double cliff(const Simulation *simulation, const TuneSetting *setting)
{
	return peak(simulation, setting) * (setting->size > 56 ? 0.55 : 1);
}

/* How much of the best speed that any of the 224 settings has the winner gets. */
static double share_of_best(const Simulation *simulation)
{
	double best = 0;

	for (unsigned size = 1; size <= 112; size++)
		for (uint8_t precision = 0; precision < 2; precision++)
			best = fmax(best,
				    true_speed(simulation, (TuneSetting){ size, { precision } }));
	return true_speed(simulation, simulation->search.winner->setting) / best;
}

/* The probe's hint is drawn at random: the search must not depend on its being right. */
static unsigned hits_on_two_sockets(typeof(peak) *curve, double noise)
{
	unsigned hits = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		static const double heights[] = { 0.25, 0.8, 1, 1.25, 3 };
		static const unsigned hints[] = { 4, 8, 14, 28, 56, 112 };
		unsigned short random[3] = { 1, seed * 25173, seed };
		double size = 3 * pow(50, erand48(random));
		_cleanup_(simulation_clear) Simulation simulation = {
			.speed = curve,
			.shape = { size, size * (0.5 + erand48(random) / 2) },
			.height = heights[seed % ELEMENTSOF(heights)],
			.noise = noise,
			.max_trials = 25,
		};
		unsigned hint = hints[seed % ELEMENTSOF(hints)];

		assert_int_equal(simulate(&simulation,
					  (SearchSpace){ 1, 112, { 56 }, { 2 }, { hint, hint } },
					  seed),
				 0);
		assert_in_range(simulation.fresh_trials, 6, 16);
		hits += share_of_best(&simulation) >= 0.95;
	}
	return hits;
}

static void test_25_trials_do_for_a_grid_of_224(void **state)
{
	typeof(peak) *const curves[] = { peak, sharp_peak, plateau, cliff };

	ARRAY_FOREACH(curve, curves, ELEMENTSOF(curves)) {
		assert_int_equal(hits_on_two_sockets(*curve, 0), SEEDS);
		assert_in_range(hits_on_two_sockets(*curve, 0.03), SEEDS * 98 / 100, SEEDS);
	}
}

static void test_no_difference_is_called_that(void **state)
{
	unsigned ties = 0, fewest = 0, precisions = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		_cleanup_(simulation_clear)
			Simulation simulation = { .speed = flat, .noise = 0.03 };
		const TuneSearch *search = &simulation.search;

		assert_int_equal(
			simulate(&simulation, (SearchSpace){ 1, 2, .values = { 2 } }, seed), 0);
		ties += search->verdict == VERDICT_NO_DIFFERENCE;
		fewest +=
			search->winner->setting.size == 1 && search->winner->setting.choice[0] == 0;
		precisions += search_precisions_tie(search);
	}
	assert_in_range(ties, SEEDS * 19 / 20, SEEDS);
	assert_in_range(fewest, SEEDS * 19 / 20, SEEDS);
	assert_in_range(precisions, SEEDS * 19 / 20, SEEDS);
}

/* Of five axes, two matter, and one value of a third crashes. */
static double with_options(const Simulation *simulation, const TuneSetting *setting)
{
	if (setting->choice[4] == 1)
		return 0;
	return peak(simulation, setting) * (setting->choice[1] == 2 ? 1.2 : 1) *
	       (setting->choice[3] == 1 ? 1.15 : 1);
}

static void test_the_choices_that_matter_are_found(void **state)
{
	unsigned right = 0, covered = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		_cleanup_(simulation_clear) Simulation simulation = { .speed = with_options,
								      .shape = { 13 },
								      .noise = 0.03 };
		const TuneSearch *search = &simulation.search;
		double speedup;

		assert_int_equal(simulate(&simulation,
					  (SearchSpace){ 1, 48, { 24 }, { 1, 3, 3, 2, 2 }, { 24 } },
					  seed),
				 0);
		assert_int_equal(search->verdict, VERDICT_FASTER);
		speedup = true_speed(&simulation, search->winner->setting) /
			  true_speed(&simulation, (TuneSetting){});
		right += true_speed(&simulation, search->winner->setting) >= 0.95 * 1.2 * 1.15;
		covered += search->speedup_low <= speedup && speedup <= search->speedup_high;
	}
	assert_in_range(right, SEEDS * 19 / 20, SEEDS);
	assert_in_range(covered, SEEDS * 92 / 100, SEEDS);
}

static double fails_when_confirmed(const Simulation *simulation, const TuneSetting *setting)
{
	return setting->size > 1 ? 1 : simulation->fresh_trials ? 0 : 2;
}

static void test_a_setting_that_ever_failed_does_not_win(void **state)
{
	_cleanup_(simulation_clear) Simulation simulation = { .speed = fails_when_confirmed };

	assert_int_equal(simulate(&simulation, (SearchSpace){ 1, 2 }, 1), 0);
	assert_int_equal(simulation.search.winner->setting.size, 2);
	assert_int_equal(simulation.search.verdict, VERDICT_NO_DIFFERENCE);
}

static double broken(const Simulation *simulation, const TuneSetting *setting)
{
	return 0;
}

static void test_a_broken_command_is_given_up_early(void **state)
{
	_cleanup_(simulation_clear) Simulation simulation = { .speed = broken };

	assert_int_equal(simulate(&simulation, (SearchSpace){ 1, 112, .values = { 2, 9 } }, 1),
			 -ENODATA);
	assert_in_range(simulation.trials, 2, 6);
}

static void test_any_limit_leaves_a_winner(void **state)
{
	for (unsigned limit = 2; limit < 40; limit++) {
		_cleanup_(simulation_clear) Simulation simulation = {
			.speed = peak, .shape = { 9, 9 }, .noise = 0.03, .max_trials = limit
		};

		assert_int_equal(
			simulate(&simulation, (SearchSpace){ 1, 112, .values = { 2, 3 } }, 1), 0);
		assert_int_equal(simulation.search.verdict == VERDICT_UNCONFIRMED, limit < 8);
	}
}

/* Many small instances serve the most, and each answers slowly. */
static double falling(const Simulation *simulation, const TuneSetting *setting)
{
	return pow(setting->size, -0.5);
}

static void limit_sizes(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->excess = setting->size < simulation->from || setting->size > simulation->to;
}

static void test_the_winner_is_the_fastest_inside_a_limit(void **state)
{
	for (unsigned least = 2; least <= 50; least++) {
		_cleanup_(simulation_clear) Simulation simulation = {
			.speed = falling, .alter = limit_sizes, .from = least, .to = 2 * least
		};

		assert_int_equal(
			simulate(&simulation, (SearchSpace){ 1, 112, { 56 }, .seeds = { 1 } }, 1),
			0);
		assert_in_range(simulation.search.winner->setting.size, least, least * 111 / 100);
	}
}

static void test_a_limit_that_all_break_is_the_verdict(void **state)
{
	_cleanup_(simulation_clear)
		Simulation simulation = { .speed = falling, .alter = limit_sizes, .from = 200 };

	assert_int_equal(simulate(&simulation, two_sockets, 1), -ENODATA);
	assert_int_equal(simulation.search.verdict, VERDICT_OVER_LIMIT);
}

static void test_the_margin_of_a_difference_is_welchs(void **state)
{
	Statistics a = {}, b = {};

	for (int i = 0; i < 3; i++) {
		statistics_add(&a, i);
		statistics_add(&b, 10 + i);
	}
	assert_float_equal(statistics_margin(&a, &b), 2.776 * sqrt(2.0 / 3), 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_25_trials_do_for_a_grid_of_224),
		cmocka_unit_test(test_no_difference_is_called_that),
		cmocka_unit_test(test_the_choices_that_matter_are_found),
		cmocka_unit_test(test_a_setting_that_ever_failed_does_not_win),
		cmocka_unit_test(test_a_broken_command_is_given_up_early),
		cmocka_unit_test(test_any_limit_leaves_a_winner),
		cmocka_unit_test(test_the_winner_is_the_fastest_inside_a_limit),
		cmocka_unit_test(test_a_limit_that_all_break_is_the_verdict),
		cmocka_unit_test(test_the_margin_of_a_difference_is_welchs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
