/* A machine with leases on it, for the planner's tests. */
#pragma once

#include <glob.h>

#include "daemon/plan/plan.h"
#include "tests/unit/unit.h"

#define SCENE_LEASES_MAX 2048

typedef struct Scene {
	Topology *topology;
	Records records;
	Leases leases;
	PlanInput input;
	Plan plan;
	Error error;
	unsigned serial;
	bool follows; /* the jobs from now on */
} Scene;

static inline bool find_recorded_hosts(glob_t *files)
{
	char pattern[4096];

	snprintf(pattern, sizeof(pattern), "%s/../shared/topologies/*.xml",
		 getenv("NUMAPIN_SOURCE_DIR") ?: ".");
	return glob(pattern, 0, NULL, files) == 0;
}

static inline void scene_free(Scene *scene)
{
	LEASES_FOREACH(lease, &scene->leases)
		lease_free(lease);
	free(scene->leases.items);
	plan_clear(&scene->plan);
	records_clear(&scene->records);
	topology_free(scene->topology);
	free(scene);
}
DEFINE_CLEANUP(Scene *, scene_free)

#define SCENE(source) _cleanup_(scene_freep) Scene *scene = scene_new(source)

static inline Scene *scene_new(const char *source)
{
	Scene *scene = calloc(1, sizeof(*scene));

	assert_non_null(scene);
	scene->leases.items = calloc(SCENE_LEASES_MAX, sizeof(Lease *));
	if (topology_load(source, &scene->topology, &scene->error) < 0)
		fail_msg("%s", scene->error.message);
	scene->input = (PlanInput){
		.topology = scene->topology,
		.records = &scene->records,
		.leases = &scene->leases,
		.tolerance = 0.05,
		.current_cpu = -1,
	};
	return scene;
}

/* Plans a request that is written as "cores=2 smt", and claims nothing. */
static inline int scene_plan(Scene *scene, const char *options)
{
	_cleanup_(freep) char *copy = strdup(options);
	Request *request = &scene->input.request;
	char *rest = copy;

	*request = (Request){ .workload = WORKLOAD_ENCODER,
			      .dtype = DTYPE_FP32,
			      .goal = GOAL_LATENCY,
			      .mem_policy = MEM_POLICY_AUTO };
	for (char *value, *name; (value = strsep(&rest, " "));)
		if (*(name = strsep(&value, "=")))
			assert_int_equal(request_set(request, name, value, NULL), 0);
	plan_clear(&scene->plan);
	scene->input.limits = (CoreLimits){ scene->input.user_limit, scene->input.user_limit };
	return request_check(request, NULL)
		       ?: plan_place(&scene->input, &scene->plan, &scene->error);
}

static inline void scene_commit(Scene *scene)
{
	ARRAY_FOREACH(shrink, scene->plan.shrinks, scene->plan.shrink_count)
		lease_set_placement((Lease *)shrink->lease, &shrink->placement);
	for (size_t i = 0; i < scene->plan.placement_count; i++) {
		Lease *lease = calloc(1, sizeof(*lease));

		assert_non_null(lease);
		assert_in_range(scene->leases.count, 0, SCENE_LEASES_MAX - 1);
		lease->uid = scene->input.uid;
		if (lease->uid == CONTAINERS_ACCOUNT)
			*lease = (Lease){ .exempt = true, .container = "box" };
		lease->budget = scene->input.budget;
		lease->priority = scene->input.priority;
		lease->weight_by_admin = scene->input.weight_by_admin;
		if (scene->follows)
			lease->following = (Following){
				.hooks = 1, .grows = true, .claims = true, .counted = true
			};
		plan_apply(&scene->plan, i, lease);
		assert_int_equal(process_ids_add(&lease->members, (ProcessId){ 1 }), 0);
		snprintf(lease->id, sizeof(lease->id), "%u", ++scene->serial);
		scene->leases.items[scene->leases.count++] = lease;
	}
}

/* Plans and claims. The placement lasts until the next plan. */
static inline const Placement *scene_take(Scene *scene, const char *options)
{
	if (scene_plan(scene, options) < 0)
		fail_msg("%s: %s", options, scene->error.message);
	scene_commit(scene);
	return &scene->plan.placements[0];
}

static inline void scene_release(Scene *scene, size_t index)
{
	const Lease **item = &scene->leases.items[index];

	lease_free(*item);
	memmove(item, item + 1, (--scene->leases.count - index) * sizeof(Lease *));
}
