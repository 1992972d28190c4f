/* A scene whose jobs work and rest, and what the monitor would do about that. */
#pragma once

#include "daemon/plan/loans.h"
#include "tests/unit/scene.h"

#define XEON "pack:2 numa:1 l3:1 core:56 pu:2"

static inline Scene *shared_scene_new(const char *source, bool follows)
{
	Scene *scene = scene_new(source);

	scene->input.lends = true;
	scene->follows = follows;
	return scene;
}

#define SHARED_SCENE(source, follows)                                                              \
	_cleanup_(scene_freep) Scene *scene = shared_scene_new((source), (follows))

static inline unsigned owned(const Lease *lease)
{
	return id_set_count(&lease->placement.cores);
}

static inline IdSet borrowed_by(const Scene *scene, const Lease *lease)
{
	return placement_borrowed_cores(scene->topology, &lease->placement);
}

static inline unsigned borrowed(const Scene *scene, const Lease *lease)
{
	IdSet cores = borrowed_by(scene, lease);

	return id_set_count(&cores);
}

/* The job has had so many busy threads for long enough. */
static inline void set_busy(Lease *lease, unsigned threads)
{
	IdSet mask = placement_mask(&lease->placement);

	lease->use = (Use){ .known = true,
			    .may_lend = true,
			    .counted = threads > 0,
			    .peak = MIN(threads, id_set_count(&mask)),
			    .busy_threads = threads ?: lease->use.busy_threads };
}

/* Returns whether any changed. */
static inline bool scene_lend(Scene *scene)
{
	_cleanup_(freep) Loan *loans = calloc(scene->leases.count + 1, sizeof(*loans));
	LoanInput input = { scene->topology, &scene->leases, scene->input.reserved_cpus,
			    scene->input.user_limit, .containers_limit = scene->input.user_limit };
	bool changed = false;
	size_t count = 0;

	LEASES_FOREACH(lease, &scene->leases)
		if (lease_may_borrow(lease))
			loans[count++] = (Loan){ lease, lease->budget };
	ARRAY_FOREACH(loan, loans, count) {
		plan_step_aside(&input, loan);
		changed |= loan->changes;
		if (loan->changes)
			((Lease *)loan->lease)->placement = loan->placement;
	}
	plan_loans(&input, loans, count);
	ARRAY_FOREACH(loan, loans, count) {
		changed |= loan->changes;
		((Lease *)loan->lease)->placement = loan->placement;
	}
	return changed;
}

static inline bool scene_grow(Scene *scene)
{
	_cleanup_(freep) Grower *growers = calloc(scene->leases.count + 1, sizeof(*growers));
	RegrowInput input = { scene->topology, &scene->leases, scene->input.reserved_cpus,
			      .user_limit = scene->input.user_limit,
			      .containers_limit = scene->input.user_limit };
	bool changed = false;
	size_t count = 0;

	LEASES_FOREACH(lease, &scene->leases)
		if (lease_wants_cores(lease))
			growers[count++] = (Grower){ lease, lease->budget };
	plan_regrow(&input, growers, count);
	ARRAY_FOREACH(grower, growers, count)
		if (grower->grows) {
			Lease *lease = (Lease *)grower->lease;

			lease->placement = grower->placement;
			lease->max_cores = MAX(lease->max_cores, owned(lease));
			changed = true;
		}
	return changed;
}

/* Launches a job that then has so many busy threads. */
static inline Lease *scene_run(Scene *scene, const char *options, unsigned threads)
{
	Lease *lease;

	scene_take(scene, options);
	lease = (Lease *)scene->leases.items[scene->leases.count - 1];
	set_busy(lease, threads);
	scene_lend(scene);
	return lease;
}
