/* How tune tells disturbed trials, and what the search does about them. */
#include "client/commands/tune/rivals.h"
#include "tests/unit/simulation.h"

/* Of `SEEDS` searches, how many store a setting within 7% of the best, and how many nothing. */
static void count_outcomes(Simulation model, SearchSpace space, unsigned *ret_right,
			   unsigned *ret_refused)
{
	*ret_right = *ret_refused = 0;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		_cleanup_(simulation_clear) Simulation simulation = model;
		const TuneSearch *search = &simulation.search;
		double best = 0;
		int r = simulate(&simulation, space, seed);

		assert_in_range(simulation.trials, 1, 100);
		if (r == -ENODATA) {
			assert_null(search->winner);
			assert_in_range(search->verdict, VERDICT_DISTURBED, VERDICT_REFUTED);
			++*ret_refused;
			continue;
		}
		for (unsigned size = 1; size <= space.size_max; size++)
			best = fmax(best, true_speed(&simulation, (TuneSetting){ size }));
		*ret_right += true_speed(&simulation, search->winner->setting) >= 0.93 * best;
	}
}

static void slow_spell(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	if (simulation->trials >= simulation->from && simulation->trials < simulation->to)
		outcome->speed /= 4.6;
}

static void seen_spell(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->crowded =
		simulation->trials >= simulation->from && simulation->trials < simulation->to;
	slow_spell(simulation, setting, outcome);
}

static void test_a_spell_that_the_kernel_shows_is_waited_out_wherever_it_falls(void **state)
{
	Simulation model = {
		.speed = peak, .shape = { 20, 20 }, .noise = 0.02, .alter = seen_spell
	};
	unsigned right, refused;

	for (model.from = 1; model.from < 24; model.from += 3) {
		model.to = model.from + 5;
		count_outcomes(model, two_sockets, &right, &refused);
		assert_in_range(right, SEEDS * 98 / 100, SEEDS);
	}
	model.to = UINT_MAX;
	for (model.from = 1; model.from < 12; model.from += 5) {
		count_outcomes(model, two_sockets, &right, &refused);
		assert_int_equal(refused, SEEDS);
	}
}

/* The spell covers the only run of the best setting, and the first of the plain command. */
static void test_a_setting_that_ran_only_in_a_spell_runs_again(void **state)
{
	Simulation model = { .speed = peak, .shape = { 4 }, .noise = 0.02, .alter = slow_spell };
	unsigned right, refused;

	for (model.to = 2; model.to < 9; model.to++) {
		count_outcomes(model, two_cores, &right, &refused);
		assert_in_range(right, SEEDS * 99 / 100, SEEDS);
	}
}

static void swing(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed /= erand48(simulation->random) < 0.5 ? 4.6 : 1;
}

static void wander(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed *= 10 + 36 * erand48(simulation->random);
}

static void alternate(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed /= simulation->trials / simulation->to % 2 ? 4.6 : 1;
}

static void test_trials_that_keep_swinging_give_no_winner(void **state)
{
	Simulation model = { .speed = flat, .noise = 0.03 };
	unsigned right, refused;

	model.alter = swing;
	count_outcomes(model, two_cores, &right, &refused);
	assert_in_range(refused, SEEDS * 95 / 100, SEEDS);
	count_outcomes(model, two_sockets, &right, &refused);
	assert_in_range(refused, SEEDS * 95 / 100, SEEDS);
	model.alter = wander;
	count_outcomes(model, two_cores, &right, &refused);
	assert_in_range(refused, SEEDS * 95 / 100, SEEDS);
	model.alter = alternate;
	for (model.to = 1; model.to <= 3; model.to++) {
		count_outcomes(model, two_cores, &right, &refused);
		assert_in_range(refused, SEEDS * 95 / 100, SEEDS);
	}
}

/* No calm run may ever have calm neighbours. */
static void periodic(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed /= simulation->from >> simulation->trials % simulation->to & 1 ? 4.6 : 1;
}

static void test_every_rhythm_of_slow_trials_ends_soon_and_misleads_no_search(void **state)
{
	for (unsigned period = 2; period <= 6; period++)
		for (unsigned slow = 1; slow + 1 < 1U << period; slow++)
			for (unsigned best = 1; best <= 2; best++) {
				_cleanup_(simulation_clear)
					Simulation simulation = { .speed = peak,
								  .shape = { best },
								  .alter = periodic,
								  .from = slow,
								  .to = period };

				if (simulate(&simulation, two_cores, 1) == 0)
					assert_int_equal(cost(&simulation.search.winner->setting,
							      &simulation),
							 best);
				assert_in_range(simulation.trials, 1, 100);
			}
}

static void test_a_host_that_slows_for_good_is_called_disturbed(void **state)
{
	for (unsigned from = 2; from <= 10; from++) {
		_cleanup_(simulation_clear) Simulation simulation = { .speed = peak,
								      .shape = { 2 },
								      .alter = slow_spell,
								      .from = from,
								      .to = UINT_MAX };

		assert_int_equal(simulate(&simulation, two_cores, 1), -ENODATA);
		assert_int_equal(simulation.search.verdict, VERDICT_DISTURBED);
	}
}

static void swing_if_plain(Simulation *simulation, const TuneSetting *setting,
			   TrialOutcome *outcome)
{
	if (!setting->size)
		swing(simulation, setting, outcome);
}

static void test_a_short_search_tells_swings_from_an_erratic_plain_command(void **state)
{
	Simulation model = { .speed = flat, .noise = 0.03 };
	unsigned right, refused;

	for (model.max_trials = 8; model.max_trials <= 16; model.max_trials += 2) {
		model.alter = swing_if_plain;
		count_outcomes(model, two_cores, &right, &refused);
		assert_in_range(refused, 0, SEEDS * 3 / 100);
		model.alter = alternate;
		model.to = 1;
		count_outcomes(model, two_cores, &right, &refused);
		/* Fewer trials show a single swing, which a repeat makes good. */
		if (model.max_trials >= 12)
			assert_int_equal(refused, SEEDS);
	}
}

static void drift(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed /= simulation->fresh_trials ? 1.3 : 1;
}

static void test_noise_drift_and_an_erratic_plain_command_leave_a_winner(void **state)
{
	const Simulation models[] = {
		{ .speed = flat, .noise = 0.1 },
		{ .speed = flat, .noise = 0.03, .alter = drift },
		{ .speed = flat, .noise = 0.03, .alter = swing_if_plain },
	};
	unsigned right, refused;

	ARRAY_FOREACH(model, models, ELEMENTSOF(models)) {
		count_outcomes(*model, two_cores, &right, &refused);
		assert_in_range(refused, 0, SEEDS * 3 / 100);
		count_outcomes(*model, two_sockets, &right, &refused);
		assert_in_range(refused, 0, SEEDS * 3 / 100);
	}
}

static void test_noise_of_a_fifth_is_seldom_taken_for_disturbance(void **state)
{
	Simulation model = { .speed = flat };
	unsigned right, refused;

	for (unsigned percent = 15; percent <= 20; percent += 5)
		for (model.max_trials = 12; model.max_trials < 200; model.max_trials *= 10) {
			unsigned most = SEEDS * (percent < 20 ? 3 : 8) / 100;

			model.noise = percent / 100.0;
			count_outcomes(model, two_cores, &right, &refused);
			assert_in_range(refused, 0, most);
			count_outcomes(model, two_sockets, &right, &refused);
			assert_in_range(refused, 0, most);
		}
}

static void test_a_short_search_on_a_host_that_slows_a_little_has_a_winner(void **state)
{
	Simulation model = { .speed = flat, .noise = 0.02, .alter = drift };
	unsigned right, refused;

	for (model.max_trials = 8; model.max_trials <= 16; model.max_trials += 4) {
		count_outcomes(model, two_sockets, &right, &refused);
		assert_in_range(refused, 0, SEEDS / 100);
	}
}

static void fluke(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	outcome->speed *= simulation->trials == simulation->from ? 3 : 1;
}

static void test_one_fast_run_does_not_outweigh_the_others(void **state)
{
	for (unsigned at = 4; at <= 9; at++) {
		_cleanup_(simulation_clear) Simulation simulation = {
			.speed = peak, .shape = { 4 }, .alter = fluke, .from = at
		};

		assert_int_equal(simulate(&simulation, (SearchSpace){ 1, 2 }, 1), 0);
		assert_int_equal(simulation.search.winner->setting.size, 2);
		assert_int_equal(simulation.search.verdict, VERDICT_NO_DIFFERENCE);
		assert_int_equal(search_disturbed(&simulation.search), 1);
		assert_true(simulation.search.runs[at - 1].disturbed);
	}
}

/* One core is ahead in the search, and `to` percent as fast as the others in fresh runs. */
static void flatter(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome)
{
	if (setting->size == 1)
		outcome->speed *= simulation->fresh_trials ? simulation->to / 100.0 : 1.15;
}

static void test_fresh_runs_refute_a_lucky_winner(void **state)
{
	for (unsigned percent = 20; percent <= 80; percent += 30)
		for (unsigned limit = 8; limit < 100; limit *= 3) {
			_cleanup_(simulation_clear) Simulation simulation = {
				.speed = flat, .alter = flatter, .to = percent, .max_trials = limit
			};

			assert_int_equal(simulate(&simulation, (SearchSpace){ 1, 2 }, 1), -ENODATA);
			assert_int_equal(simulation.search.verdict, VERDICT_REFUTED);
			assert_int_equal(simulation.search.refuted->setting.size, 1);
		}
}

static void test_only_what_others_took_from_a_trial_is_its_loss(void **state)
{
	/* Each trial lasts ten seconds. The times are in CPUs. */
	static const struct {
		unsigned cpus;
		double own, others, stolen;
		unsigned preemptions;
		bool disturbed;
	} cases[] = {
		{ 1, 0.5, 0.5, 0, 1200, true },    { 1, 0.6, 0, 0.4, 10, true },
		{ 2, 2, 0, 0, 5000, false },       /* it fights itself */
		{ 2, 1, 1, 0, 10, false },         /* the other runs where it does not */
		{ 2, 0.01, 1.99, 0, 1200, false }, /* it hardly computes */
		{ 112, 110, 2, 0, 9000, false },   /* a large host's own work */
		{ 112, 100, 12, 0, 30000, true },
	};

	ARRAY_FOREACH(one, cases, ELEMENTSOF(cases)) {
		uint64_t own = (uint64_t)(1e7 * one->own);
		CpuAccount after = { 10000000,
				     own + (uint64_t)(1e7 * one->others),
				     (uint64_t)(1e7 * one->stolen),
				     own,
				     own,
				     one->preemptions };

		assert_int_equal(cpu_account_loss(&(CpuAccount){}, &after, one->cpus) > 0,
				 one->disturbed);
	}
}

static void test_load_that_ends_with_each_trial_is_the_commands_own(void **state)
{
	/* For ten seconds others take half of the trial's CPU, or the hypervisor does. */
	const CpuAccount start = {}, shared = { 10000000, 10000000, 0, 5000000, 5000000, 1200 };
	const CpuAccount robbed = { 10000000, 5000000, 5000000, 5000000, 5000000, 1200 };
	CpuAccount later = shared;
	/* Trials that are calm, or whose load ended or lasted; capitals are excused. */
	static const char *const tunes[] = { "eEE.E", "e.e.e", "lleE", "eEleE", "elel" };

	later.time += 200000;
	later.tasks += 10000;
	assert_true(cpu_account_load_ended(&start, &shared, &later, 1));
	later.tasks += 190000;
	assert_false(cpu_account_load_ended(&start, &shared, &later, 1));
	later.tasks = robbed.tasks;
	assert_false(cpu_account_load_ended(&start, &robbed, &later, 1));
	ARRAY_FOREACH(trials, tunes, ELEMENTSOF(tunes)) {
		unsigned streak = 0;

		for (const char *trial = *trials; *trial; trial++)
			assert_int_equal(load_is_own(&streak, *trial != '.', strchr("eE", *trial)),
					 *trial == 'E');
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_a_spell_that_the_kernel_shows_is_waited_out_wherever_it_falls),
		cmocka_unit_test(test_a_setting_that_ran_only_in_a_spell_runs_again),
		cmocka_unit_test(test_trials_that_keep_swinging_give_no_winner),
		cmocka_unit_test(test_every_rhythm_of_slow_trials_ends_soon_and_misleads_no_search),
		cmocka_unit_test(test_a_host_that_slows_for_good_is_called_disturbed),
		cmocka_unit_test(test_a_short_search_tells_swings_from_an_erratic_plain_command),
		cmocka_unit_test(test_noise_drift_and_an_erratic_plain_command_leave_a_winner),
		cmocka_unit_test(test_noise_of_a_fifth_is_seldom_taken_for_disturbance),
		cmocka_unit_test(test_a_short_search_on_a_host_that_slows_a_little_has_a_winner),
		cmocka_unit_test(test_one_fast_run_does_not_outweigh_the_others),
		cmocka_unit_test(test_fresh_runs_refute_a_lucky_winner),
		cmocka_unit_test(test_only_what_others_took_from_a_trial_is_its_loss),
		cmocka_unit_test(test_load_that_ends_with_each_trial_is_the_commands_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
