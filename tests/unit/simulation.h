/* Simulated commands for tune's search. */
#pragma once

#include <math.h>

#include "client/commands/tune/search.h"
#include "tests/unit/unit.h"

#define SEEDS 400

typedef struct Simulation Simulation;

struct Simulation {
	double (*speed)(const Simulation *simulation, const TuneSetting *setting);
	double shape[2]; /* for each precision: where the curve bends */
	double height;   /* of the second precision */
	double noise;
	/* Alters the outcome of trial number `trials`; may be NULL. */
	void (*alter)(Simulation *simulation, const TuneSetting *setting, TrialOutcome *outcome);
	unsigned from, to; /* the trials that a spell of load lasts for */
	unsigned short random[3];
	unsigned max_trials, trials, fresh_trials;
	TuneSearch search;
};

static inline double true_speed(const Simulation *simulation, TuneSetting setting)
{
	setting.size = setting.size ?: simulation->search.space.size_max;
	return simulation->speed(simulation, &setting) *
	       (setting.choice[0] ? simulation->height : 1);
}

static inline int measure(const TuneSetting *setting, bool confirming, TrialOutcome *ret_outcome,
			  void *userdata)
{
	Simulation *simulation = userdata;
	double normal = sqrt(-2 * log(1 - erand48(simulation->random))) *
			cos(2 * M_PI * erand48(simulation->random));

	assert_true(simulation->trials++ < simulation->max_trials);
	simulation->fresh_trials += confirming;
	*ret_outcome = (TrialOutcome){ true_speed(simulation, *setting) *
				       (1 + simulation->noise * normal) };
	if (simulation->alter)
		simulation->alter(simulation, setting, ret_outcome);
	return 0;
}

static inline unsigned trials_left(void *userdata)
{
	const Simulation *simulation = userdata;

	return simulation->max_trials - simulation->trials;
}

static inline unsigned cost(const TuneSetting *setting, void *userdata)
{
	return setting->size ?: ((Simulation *)userdata)->search.space.size_max;
}

static inline int simulate(Simulation *simulation, SearchSpace space, unsigned seed)
{
	simulation->random[1] = seed * 40503;
	simulation->random[2] = seed;
	simulation->max_trials = simulation->max_trials ?: 1000;
	simulation->height = simulation->height ?: 1;
	simulation->search = (TuneSearch){ space, { measure, trials_left, cost, simulation } };
	return search_run(&simulation->search);
}

static inline void simulation_clear(Simulation *simulation)
{
	search_clear(&simulation->search);
}

static inline double bend(const Simulation *simulation, const TuneSetting *setting)
{
	return simulation->shape[setting->choice[0]];
}

/* Work that divides, and a cost for each thread. */
static inline double peak(const Simulation *simulation, const TuneSetting *setting)
{
	double x = setting->size / bend(simulation, setting);

	return 2 / (1 / x + x);
}

/* Bound by memory from some size on. */
static inline double plateau(const Simulation *simulation, const TuneSetting *setting)
{
	return fmin(setting->size / bend(simulation, setting), 1);
}

static inline double flat(const Simulation *simulation, const TuneSetting *setting)
{
	return 1;
}

static const SearchSpace two_cores = { 1, 2, .values = { 1, 2 } };
static const SearchSpace two_sockets = { 1, 112, { 56 }, { 2 }, { 28, 28 } };
