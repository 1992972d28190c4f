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

static const char *chosen(const Space *space, const TuneSetting *setting, size_t axis)
{
	return space->axes[axis].values[setting->choice[axis]];
}

static bool is_chosen(const Space *space, const TuneSetting *setting, size_t axis,
		      const char *value)
{
	return streq(chosen(space, setting, axis) ?: "", value);
}

static bool is_per_domain(const Request *request)
{
	return request->layout == LAYOUT_PER_NODE || request->layout == LAYOUT_PER_SOCKET;
}

static Domains domains_of(const Request *request, const TuneLease *lease)
{
	return request->layout == LAYOUT_PER_NODE ? lease->nodes : lease->sockets;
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
	const TuneLease *lease = space->lease;
	unsigned given = request->cores / request_workers(&space->request);

	search->size_max = size_within(space, is_per_domain(request)
						      ? domains_of(request, lease).fewest
						      : lease->cores / MAX(space->instances, 1U));
	if (request->all_cores)
		given = search->size_max;
	else if (!given)
		given = howmany(request->threads, request->smt ? lease->siblings : 1);
	if (given)
		search->size_max = MIN(search->size_max, given);
	search->size_min = given && !request->elastic ? search->size_max : 1;
	search->boundaries[0] = size_within(space, lease->nodes.most);
	search->boundaries[1] = size_within(space, lease->sockets.most);
}

static void add_placement_axes(Space *space, const SearchSpace *search)
{
	const Request *request = &space->request;
	Axis *axes = space->axes;

	DTYPE_FOREACH(dtype, request->dtype ?: DTYPE_FP32)
		axis_add(&axes[AXIS_DTYPE], dtype_names[dtype]);
	for (size_t axis = AXIS_THREADS; axis <= AXIS_MEM_POLICY; axis++)
		axis_add(&axes[axis], NULL);
	if (!request->threads && !request->smt && space->lease->siblings > 1)
		axis_add(&axes[AXIS_THREADS], "smt");
	/* One thread fewer leaves a core to the threads outside the pool. */
	if (!request->threads && search->size_max > 1)
		axis_add(&axes[AXIS_THREADS], "one fewer");
	if (!request->threads && search->size_min > 3)
		axis_add(&axes[AXIS_THREADS], "half");
	if (!space->instances && request->layout != LAYOUT_FILL)
		axis_add(&axes[AXIS_INSTANCES], "half");
	if (space->lease->nodes.count > 1 && space->instances == 1 &&
	    request_workers(&space->request) == 1)
		axis_add(&axes[AXIS_NODES], "all");
	if (space->lease->nodes.count > 1 && request->mem_policy <= MEM_POLICY_AUTO &&
	    id_set_is_empty(&request->mem_nodes))
		axis_add(&axes[AXIS_MEM_POLICY], "local");
}

SearchSpace space_complete(Space *space, const Request *request, const TuneLease *lease)
{
	SearchSpace search = {};

	space->request = *request;
	space->lease = lease;
	space->instances =
		is_per_domain(request) ? domains_of(request, lease).count : request->instances;
	if (!space->instances && !request->layout && request->goal != GOAL_THROUGHPUT)
		space->instances = 1;
	find_sizes(space, &search);
	add_placement_axes(space, &search);
	for (size_t axis = 0; axis < AXES_MAX; axis++)
		search.values[axis] = space->axes[axis].count;
	return search;
}

/* Counts per node: the leftover cores of several nodes are not combined into an instance. */
static unsigned instances_that_fit(const TuneLease *lease, unsigned cores)
{
	if (cores <= lease->nodes.fewest)
		return lease->nodes.most / cores +
		       (lease->nodes.count - 1) * (lease->nodes.fewest / cores);
	return cores <= lease->nodes.most ? lease->nodes.most / cores : lease->cores / cores;
}

static unsigned threads_of(const Space *space, const TuneSetting *setting, bool smt)
{
	unsigned cpus = setting->size * (smt ? space->lease->siblings : 1);

	if (space->request.threads)
		return space->request.elastic ? MIN(space->request.threads, cpus)
					      : space->request.threads;
	if (is_chosen(space, setting, AXIS_THREADS, "half"))
		return cpus / 2;
	return cpus - is_chosen(space, setting, AXIS_THREADS, "one fewer");
}

static RunConfig plain_config(const Space *space)
{
	return (RunConfig){
		.plain = true,
		.cores = space->lease->cores,
		.threads = space->lease->cores,
		.instances = MAX(space->instances, 1U),
		.smt = space->lease->siblings > 1,
		.dtype = dtype_first(space->request.dtype),
	};
}

RunConfig space_config(const Space *space, const TuneSetting *setting)
{
	const TuneLease *lease = space->lease;
	RunConfig config = {
		.cores = setting->size * request_workers(&space->request),
		.smt = space->request.smt || is_chosen(space, setting, AXIS_THREADS, "smt"),
		.dtype = dtype_of_name(chosen(space, setting, AXIS_DTYPE) ?: ""),
		.mem_policy = space->request.mem_policy,
	};

	if (setting->size == 0)
		return plain_config(space);
	config.threads = threads_of(space, setting, config.smt);
	config.instances =
		space->instances ?: instances_that_fit(lease, config.cores + space->request.spare);
	if (is_chosen(space, setting, AXIS_INSTANCES, "half"))
		config.instances /= 2;
	if (is_chosen(space, setting, AXIS_NODES, "all")) {
		config.nodes = lease->nodes.count;
		if (config.cores < config.nodes ||
		    config.cores > lease->cores - lease->nodes.fewest)
			return (RunConfig){};
	}
	/* Local memory is the default inside one node, and interleaving across nodes. */
	if (is_chosen(space, setting, AXIS_MEM_POLICY, "local")) {
		config.mem_policy = MEM_POLICY_LOCAL;
		if (!config.nodes && setting->size <= lease->nodes.most)
			return (RunConfig){};
	}
	return config.threads && config.instances ? config : (RunConfig){};
}

Request space_request(const Space *space, const RunConfig *config)
{
	const Request *given = &space->request;

	return (Request){
		.cores = config->cores,
		.threads = config->threads,
		.smt = config->smt,
		.instances = is_per_domain(given) ? 0 : config->instances,
		.layout = is_per_domain(given) ? given->layout : LAYOUT_UNSET,
		.workers = given->workers,
		.spare = given->spare,
		.on_nodes = given->on_nodes,
		.distribute = request_spreads(given) ? DISTRIBUTION_SPREAD : given->distribute,
		.memory = given->memory,
		.mem_nodes = given->mem_nodes,
		.mem_policy = config->mem_policy,
		.dtype = config->dtype,
	};
}

json_t *space_describe(const Space *space, const TuneSetting *setting)
{
	RunConfig config = space_config(space, setting);
	json_t *object =
		json_pack("{si si si sb ss s{} sb}", "cores", config.cores, "threads",
			  config.threads, "instances", config.instances, "smt", config.smt, "dtype",
			  dtype_names[config.dtype], "env", "plain", config.plain);

	if (config.plain)
		return object;
	json_set_count(object, "nodes", config.nodes);
	json_set_count(object, "workers", space->request.workers);
	json_set_count(object, "spare", space->request.spare);
	if (config.mem_policy > MEM_POLICY_AUTO)
		json_set_text(object, "mem_policy", mem_policy_names[config.mem_policy]);
	json_set_text(object, "allocator", chosen(space, setting, AXIS_ALLOCATOR));
	json_set_text(object, "openmp", chosen(space, setting, AXIS_OPENMP));
	for (size_t axis = AXIS_VARIABLES; axis < AXIS_VARIABLES + space->variable_count; axis++)
		json_set_text(json_get(object, "env"), space->axes[axis].variable,
			      chosen(space, setting, axis));
	return object;
}
