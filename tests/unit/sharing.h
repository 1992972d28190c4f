/* A scene whose jobs work and rest, and what the monitor would do about that. */
#pragma once

#include "daemon/plan/bounds.h"
#include "tests/unit/scene.h"

#define XEON "pack:2 numa:1 l3:1 core:56 pu:2"
#define SOCKET "pack:1 numa:1 l3:1 core:56 pu:2"

static inline Scene *shared_scene_new(const char *source, bool follows)
{
	Scene *scene = scene_new(source);

	scene->input.has_monitor = true;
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

/* The cores of its mask. */
static inline unsigned width(const Scene *scene, const Lease *lease)
{
	IdSet cores = placement_mask_cores(scene->topology, &lease->placement);

	return id_set_count(&cores);
}

/* As "20 18 18". */
static inline const char *shares(const Scene *scene)
{
	static char text[256];
	size_t used = 0;

	LEASES_FOREACH(lease, &scene->leases)
		used += snprintf(text + used, sizeof(text) - used, " %u",
				 lease->placement.kind == LEASE_SHARED ? 0 : owned(lease));
	return text + 1;
}

/* The job has had so many busy threads for long enough, without a break. */
static inline void set_busy(Lease *lease, unsigned threads)
{
	IdSet mask = placement_mask(&lease->placement);

	lease->use = (Use){ .known = true,
			    .settled = true,
			    .steady = threads > 0,
			    .is_claimed = threads > 0 && lease->following.claims,
			    .counted = threads > 0,
			    .peak = MIN(threads, id_set_count(&mask)),
			    .average = MIN(threads, id_set_count(&mask)),
			    .busy_threads = threads ?: lease->use.busy_threads };
}

static inline void set_bursty(Lease *lease, unsigned threads)
{
	set_busy(lease, threads);
	lease->use.steady = false;
	lease->use.average /= 4;
}

static int seats_by_number(const void *a, const void *b)
{
	return (int)((const Seat *)a)->number - (int)((const Seat *)b)->number;
}

/* Returns whether any lease has changed. `roster` may be NULL. */
static inline bool scene_reconcile_onto(Scene *scene, Roster *roster)
{
	_cleanup_(allocation_clear) Allocation allocation = {};
	const PlanInput *given = &scene->input;
	AllocationInput input = { scene->topology,      &scene->leases,
				  given->reserved_cpus, given->busy_cpus,
				  given->resting_cpus,  { given->user_limit, given->user_limit } };

	assert_int_equal(allocate(&input, NULL, &allocation), 0);
	LEASES_FOREACH(lease, &scene->leases)
		if (leases_find_child(&scene->leases, lease))
			assert_int_equal(allocate(&input, lease, &allocation), 0);
	ARRAY_FOREACH(change, allocation.changes, allocation.change_count)
		lease_set_placement((Lease *)change->lease, &change->placement);
	if (roster) {
		for (roster->count = 0; roster->count < allocation.seat_count; roster->count++)
			roster->seats[roster->count] = allocation.seats[roster->count];
		qsort(roster->seats, roster->count, sizeof(Seat), seats_by_number);
	}
	return allocation.change_count > 0;
}

static inline bool scene_reconcile(Scene *scene)
{
	return scene_reconcile_onto(scene, NULL);
}

/* Launches a job that then has so many busy threads. */
static inline Lease *scene_run(Scene *scene, const char *options, unsigned threads)
{
	Lease *lease;

	scene_take(scene, options);
	lease = (Lease *)scene->leases.items[scene->leases.count - 1];
	set_busy(lease, threads);
	scene_reconcile(scene);
	return lease;
}
