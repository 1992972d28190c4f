#include "daemon/api/variables.h"

#include "lib/runtime.h"
#include "lib/text.h"

/* At most `most` of the CPUs, with no two of one core while another core is unused. */
static IdSet spread_cpus(const Topology *topology, const IdSet *cpus, unsigned most)
{
	IdSet cores, chosen = {};

	if (id_set_count(cpus) <= most)
		return *cpus;
	cores = topology_cores_of(topology, cpus);
	for (int smt = 0; smt <= 1; smt++) {
		IdSet offered = topology_cpus_of(topology, &cores, cpus, smt);

		ID_SET_FOREACH(cpu, &offered)
			if (id_set_count(&chosen) < most)
				id_set_add(&chosen, cpu);
	}
	return chosen;
}

/*
 * A runtime binds its memory strictly to the nodes of its CPU list. Narrow the list to one socket
 * only if that socket's nodes can hold `memory`.
 */
static IdSet in_one_socket(const Topology *topology, const IdSet *cpus, uint64_t memory)
{
	IdSet cores = topology_cores_of(topology, cpus);
	IdSet fullest = topology_fullest(topology, &cores, DOMAIN_SOCKET);
	IdSet nodes = topology_nodes_of(topology, &fullest);

	return memory > topology_bytes_of(topology, &nodes)
		       ? *cpus
		       : topology_cpus_of(topology, &fullest, cpus, true);
}

static json_t *worker_lists(const Topology *topology, const Placement *placement, bool for_runtime)
{
	_cleanup_(freep) char *text = NULL;
	IdSet first = placement_worker_reach(topology, placement, 0);
	char list[ID_SET_TEXT_MAX];
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet cpus = placement_worker_reach(topology, placement, worker);

		/*
		 * List each distinct CPU set once, or hundreds of workers could overflow the
		 * variable.
		 */
		if (placement->spread && worker && id_set_equal(&cpus, &first))
			break;
		if (for_runtime) {
			cpus = in_one_socket(topology, &cpus,
					     placement->memory / placement->workers);
			cpus = spread_cpus(topology, &cpus, placement->threads);
		}
		fprintf(stream, "%s%s", worker ? "|" : "", id_set_format(&cpus, list));
	}
	return fclose(stream) == 0 ? json_string(text) : NULL;
}

/* All nodes, with the job's own first. NULL if the job has the host's first node. */
static json_t *nodes_in_order(const Topology *topology, const Placement *placement)
{
	IdSet own = topology_nodes_of(topology, &placement->cores), others = {};
	char text[ID_SET_SIZE * sizeof(",8191")] = "";

	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		id_set_add(&others, node->id);
	if (id_set_has(&own, id_set_first(&others)))
		return NULL;
	id_set_subtract(&others, &own);
	ID_SET_FOREACH(node, &own)
		text_append(text, sizeof(text), ",%d", node);
	ID_SET_FOREACH(node, &others)
		text_append(text, sizeof(text), ",%d", node);
	return json_string(text + 1);
}

static json_t *number_text(unsigned number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	return json_string_nocheck(text);
}

static void add_runtime_variables(json_t *env, const Topology *topology, const Placement *placement,
				  const Request *request)
{
	/* A server fails on a list for another number of ranks, or with CPUs that it has lost. */
	bool takes_lists =
		placement->kind == LEASE_FIRM && (request->workers || placement->workers > 1);
	json_t *threads = json_object_get(env, "NUMAPIN_THREADS");
	_cleanup_(json_decrefp) json_t *lists = worker_lists(topology, placement, true);
	_cleanup_(json_decrefp) json_t *nodes = nodes_in_order(topology, placement);
	IdSet part = placement_worker_cpus(topology, placement, 0);
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (placement->for_gpus && variable->role != VARIABLE_SPIN_BOUND)
			continue;
		else if (variable->role == VARIABLE_THREADS)
			json_put(env, variable->name,
				 variable->most && variable->most < placement->threads
					 ? number_text(variable->most)
					 : json_incref(threads));
		else if (variable->role == VARIABLE_WORKER_CPUS && takes_lists)
			json_put(env, variable->name, json_incref(lists));
		else if (variable->role == VARIABLE_NODES && nodes)
			json_put(env, variable->name, json_incref(nodes));
		else if (variable->role == VARIABLE_CPUS)
			json_put(env, variable->name,
				 number_text(variable->of_job
						     ? MIN(id_set_count(&part) * placement->workers,
							   id_set_count(&placement->cpus))
						     : id_set_count(&part)));
		else if (variable->role == VARIABLE_SPIN_BOUND && placement->kind != LEASE_FIRM)
			json_put(env, variable->name, json_string(variable->value));
}

json_t *describe_placement(const Topology *topology, const Placement *leased,
			   const Request *request, const char *lease, unsigned instance,
			   unsigned instances)
{
	Placement used = placement_in_use(topology, leased), *placement = &used;
	json_t *object = placement_to_json(placement), *env = json_object();

	if (lease) {
		json_put(object, "lease", json_string(lease));
		json_put(env, "NUMAPIN_LEASE", json_string(lease));
	}
	json_put(env, "NUMAPIN_CPUS", json_incref(json_object_get(object, "cpus")));
	json_put(env, "NUMAPIN_MEMS", json_incref(json_object_get(object, "mems")));
	json_put(env, "NUMAPIN_THREADS", number_text(placement->threads));
	json_put(env, MAX_THREADS_VARIABLE,
		 number_text(placement_most_threads(topology, placement)));
	json_put(env, "NUMAPIN_DTYPE", json_incref(json_object_get(object, "dtype")));
	json_put(env, "NUMAPIN_INSTANCE", number_text(instance));
	json_put(env, "NUMAPIN_INSTANCES", number_text(instances));
	json_put(env, "NUMAPIN_WORKER_CPUS", worker_lists(topology, placement, false));
	add_runtime_variables(env, topology, placement, request);
	json_put(object, "env", env);
	return object;
}
