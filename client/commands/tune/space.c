#include "client/commands/tune/space.h"

void axis_add(Axis *axis, const char *value)
{
	axis->values[axis->count++] = value;
}

Axis *space_add_variable(Space *space, const char *name)
{
	Axis *axis = &space->axes[AXIS_VARIABLES + space->variable_count];

	if (axis == space->axes + AXES_MAX)
		return NULL;
	space->variable_count++;
	axis->variable = name;
	return axis;
}

static const char *chosen(const Space *space, const Setting *setting, size_t axis)
{
	return space->axes[axis].values[setting->choice[axis]];
}

static bool is_chosen(const Space *space, const Setting *setting, size_t axis, const char *value)
{
	return streq(chosen(space, setting, axis) ?: "", value);
}

static bool is_per_domain(const Request *request)
{
	return request->layout == LAYOUT_PER_NODE || request->layout == LAYOUT_PER_SOCKET;
}

static Domains domains_of(const Request *request, const Arena *arena)
{
	return request->layout == LAYOUT_PER_NODE ? arena->nodes : arena->packages;
}

/* A size is the cores of one worker. */
static unsigned size_within(const Space *space, unsigned cores)
{
	return MAX((cores - MIN(cores, space->request.spare)) / request_workers(&space->request),
		   1U);
}

static void find_sizes(const Space *space, SearchSpace *search)
{
	const Request *request = &space->request;
	const Arena *arena = space->arena;
	unsigned given = request->cores / request_workers(&space->request);

	search->size_max = size_within(space, is_per_domain(request)
						      ? domains_of(request, arena).fewest
						      : arena->cores / MAX(space->instances, 1U));
	if (request->all_cores)
		given = search->size_max;
	else if (!given)
		given = howmany(request->threads, request->smt ? arena->siblings : 1);
	if (given)
		search->size_max = MIN(search->size_max, given);
	search->size_min = given && !request->elastic ? search->size_max : 1;
	search->landmarks[0] = size_within(space, arena->nodes.most);
	search->landmarks[1] = size_within(space, arena->packages.most);
}

static void add_placement_axes(Space *space, const SearchSpace *search)
{
	const Request *request = &space->request;
	Axis *axes = space->axes;

	axis_add(&axes[AXIS_DTYPE], dtype_names[dtype_or_fp32(request->dtype)]);
	if (request->dtype == DTYPE_AUTO)
		axis_add(&axes[AXIS_DTYPE], dtype_names[DTYPE_BF16]);
	for (size_t axis = AXIS_THREADS; axis <= AXIS_MEM_POLICY; axis++)
		axis_add(&axes[axis], NULL);
	if (!request->threads && !request->smt && space->arena->siblings > 1)
		axis_add(&axes[AXIS_THREADS], "smt");
	/* That leaves a core to the threads outside the pool. */
	if (!request->threads && search->size_max > 1)
		axis_add(&axes[AXIS_THREADS], "one fewer");
	if (!request->threads && search->size_min > 3)
		axis_add(&axes[AXIS_THREADS], "half");
	if (!space->instances && request->layout != LAYOUT_FILL)
		axis_add(&axes[AXIS_INSTANCES], "half");
	if (space->arena->nodes.count > 1 && space->instances == 1 &&
	    request_workers(&space->request) == 1)
		axis_add(&axes[AXIS_NODES], "all");
	if (space->arena->nodes.count > 1 && request->mem_policy <= MEM_POLICY_AUTO)
		axis_add(&axes[AXIS_MEM_POLICY], "local");
}

SearchSpace space_complete(Space *space, const Request *request, const Arena *arena)
{
	SearchSpace search = {};

	space->request = *request;
	space->arena = arena;
	space->instances =
		is_per_domain(request) ? domains_of(request, arena).count : request->instances;
	if (!space->instances && !request->layout && request->goal != GOAL_THROUGHPUT)
		space->instances = 1;
	find_sizes(space, &search);
	add_placement_axes(space, &search);
	for (size_t axis = 0; axis < AXES_MAX; axis++)
		search.values[axis] = space->axes[axis].count;
	return search;
}

/* What is left over on each node makes no instance worth having. */
static unsigned instances_that_fit(const Arena *arena, unsigned cores)
{
	if (cores <= arena->nodes.fewest)
		return arena->nodes.most / cores +
		       (arena->nodes.count - 1) * (arena->nodes.fewest / cores);
	return cores <= arena->nodes.most ? arena->nodes.most / cores : arena->cores / cores;
}

static unsigned threads_of(const Space *space, const Setting *setting, bool smt)
{
	unsigned cpus = setting->size * (smt ? space->arena->siblings : 1);

	if (space->request.threads)
		return space->request.elastic ? MIN(space->request.threads, cpus)
					      : space->request.threads;
	if (is_chosen(space, setting, AXIS_THREADS, "half"))
		return cpus / 2;
	return cpus - is_chosen(space, setting, AXIS_THREADS, "one fewer");
}

static Recipe plain_recipe(const Space *space)
{
	return (Recipe){
		.plain = true,
		.cores = space->arena->cores,
		.threads = space->arena->cores,
		.instances = MAX(space->instances, 1U),
		.smt = space->arena->siblings > 1,
		.dtype = dtype_or_fp32(space->request.dtype),
	};
}

Recipe space_recipe(const Space *space, const Setting *setting)
{
	const Arena *arena = space->arena;
	Recipe recipe = {
		.cores = setting->size * request_workers(&space->request),
		.smt = space->request.smt || is_chosen(space, setting, AXIS_THREADS, "smt"),
		.dtype = dtype_of_name(chosen(space, setting, AXIS_DTYPE) ?: ""),
		.mem_policy = space->request.mem_policy,
	};

	if (setting->size == 0)
		return plain_recipe(space);
	recipe.threads = threads_of(space, setting, recipe.smt);
	recipe.instances =
		space->instances ?: instances_that_fit(arena, recipe.cores + space->request.spare);
	if (is_chosen(space, setting, AXIS_INSTANCES, "half"))
		recipe.instances /= 2;
	if (is_chosen(space, setting, AXIS_NODES, "all")) {
		recipe.nodes = arena->nodes.count;
		if (recipe.cores < recipe.nodes ||
		    recipe.cores > arena->cores - arena->nodes.fewest)
			return (Recipe){};
	}
	/* Inside one node it is the default, and across nodes interleaving is. */
	if (is_chosen(space, setting, AXIS_MEM_POLICY, "local")) {
		recipe.mem_policy = MEM_POLICY_LOCAL;
		if (!recipe.nodes && setting->size <= arena->nodes.most)
			return (Recipe){};
	}
	return recipe.threads && recipe.instances ? recipe : (Recipe){};
}

Request space_request(const Space *space, const Recipe *recipe)
{
	const Request *given = &space->request;

	return (Request){
		.cores = recipe->cores,
		.threads = recipe->threads,
		.smt = recipe->smt,
		.instances = is_per_domain(given) ? 0 : recipe->instances,
		.layout = is_per_domain(given) ? given->layout : LAYOUT_UNSET,
		.workers = given->workers,
		.spare = given->spare,
		.on_nodes = given->on_nodes,
		.memory = given->memory,
		.mem_policy = recipe->mem_policy,
		.dtype = recipe->dtype,
	};
}

json_t *space_describe(const Space *space, const Setting *setting)
{
	Recipe recipe = space_recipe(space, setting);
	json_t *object =
		json_pack("{si si si sb ss s{} sb}", "cores", recipe.cores, "threads",
			  recipe.threads, "instances", recipe.instances, "smt", recipe.smt, "dtype",
			  dtype_names[recipe.dtype], "env", "plain", recipe.plain);

	if (recipe.plain)
		return object;
	json_set_count(object, "nodes", recipe.nodes);
	json_set_count(object, "workers", space->request.workers);
	json_set_count(object, "spare", space->request.spare);
	if (recipe.mem_policy > MEM_POLICY_AUTO)
		json_set_text(object, "mem_policy", mem_policy_names[recipe.mem_policy]);
	json_set_text(object, "allocator", chosen(space, setting, AXIS_ALLOCATOR));
	json_set_text(object, "openmp", chosen(space, setting, AXIS_OPENMP));
	for (size_t axis = AXIS_VARIABLES; axis < AXIS_VARIABLES + space->variable_count; axis++)
		json_set_text(json_get(object, "env"), space->axes[axis].variable,
			      chosen(space, setting, axis));
	return object;
}
