/* What the search's sizes and numbered choices mean. Pure. */
#pragma once

#include "client/commands/tune/lease.h"
#include "client/commands/tune/search.h"

typedef enum AxisKind {
	AXIS_DTYPE,
	AXIS_THREADS,
	AXIS_INSTANCES,
	AXIS_NODES,
	AXIS_MEM_POLICY,
	AXIS_OPENMP,
	AXIS_ALLOCATOR,
	AXIS_VARIABLES, /* the first axis that sets an environment variable */
} AxisKind;

typedef struct Axis {
	const char *variable;
	const char *values[AXIS_VALUES_MAX]; /* NULL leaves things as they are */
	unsigned count;
} Axis;

/* To initialise a Space, zero it, add the variable and library axes, and call space_complete(). */
typedef struct Space {
	Request request; /* what is given here is not searched */
	const TuneLease *lease;
	Axis axes[AXES_MAX];
	size_t variable_count;
	unsigned instances; /* 0: as many as fit */
} Space;

/* One way to run the command. */
typedef struct RunConfig {
	bool plain;
	unsigned cores, threads, instances;
	unsigned nodes; /* to spread each instance over; 0 packs it */
	bool smt;
	Dtype dtype;
	MemPolicy mem_policy;
} RunConfig;

void axis_add(Axis *axis, const char *value);

/* NULL when there is no room for another. */
Axis *space_add_variable(Space *space, const char *name);

/* Adds the axes that the request leaves open and the lease allows. The caller sets the seeds. */
SearchSpace space_complete(Space *space, const Request *request, const TuneLease *lease);

/* Its `cores` is 0 where the setting makes no sense, or only repeats a simpler one. */
RunConfig space_config(const Space *space, const TuneSetting *setting);

/* What to ask the planner for. */
Request space_request(const Space *space, const RunConfig *config);

/* The setting in the fields of type Profile. */
json_t *space_describe(const Space *space, const TuneSetting *setting);
