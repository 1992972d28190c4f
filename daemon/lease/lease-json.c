#include "daemon/lease/lease-json.h"

#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/runtime.h"

const char *const lease_kind_names[] = { "firm", "elastic", "shared" };
const char *const lease_state_names[] = { "running", "reserved", "pool", "waiting" };
const char *const basis_names[] = { "topology", "probe", "profile" };

void lease_free(Lease *lease)
{
	if (!lease)
		return;
	closep(&lease->pidfd);
	free(lease->descendants);
	pid_list_clear(&lease->care.threads);
	thread_masks_clear(&lease->first_masks);
	free(lease);
}

static void put(json_t *object, const char *name, json_t *value)
{
	json_object_set_new_nocheck(object, name, value);
}

static void put_integer(json_t *object, const char *name, uint64_t value)
{
	put(object, name, json_integer((json_int_t)value));
}

static json_t *describe(const Placement *placement)
{
	json_t *object = json_object();

	put(object, "kind", json_string(lease_kind_names[placement->kind]));
	put(object, "cpus", json_id_set(&placement->cpus));
	put(object, "mems", json_id_set(&placement->mems));
	put_integer(object, "cores", id_set_count(&placement->cores));
	put_integer(object, "threads", placement->threads);
	put_integer(object, "workers", placement->workers);
	put_integer(object, "memory", placement->memory);
	put(object, "dtype", json_string(dtype_names[placement->dtype]));
	put(object, "mem_policy", json_string(mem_policy_names[placement->mem_policy]));
	return object;
}

static json_t *describe_lease(const Lease *lease)
{
	json_t *object = describe(&lease->placement);

	put(object, "lease", json_string(lease->id));
	put(object, "state", json_string(lease_state_names[lease->state]));
	put(object, "parent", json_text(lease->parent[0] ? lease->parent : NULL));
	put_integer(object, "uid", lease->uid);
	put(object, "pid", lease->process.pid ? json_integer(lease->process.pid) : json_null());
	put(object, "name", json_text(lease->name));
	put_integer(object, "repairs", lease->repairs);
	return object;
}

json_t *lease_to_json(const Lease *lease)
{
	uint64_t now = clock_usec(CLOCK_BOOTTIME);
	json_t *object = describe_lease(lease), *pids = json_array();

	if (lease->state == LEASE_RUNNING && !lease->foreign) {
		if (!lease->care.root_is_elsewhere)
			json_array_append_new(pids, json_integer(lease->process.pid));
		ARRAY_FOREACH(process, lease->descendants, lease->descendant_count)
			json_array_append_new(pids, json_integer(process->pid));
	}
	put(object, "pids", pids);
	put(object, "contested", json_boolean(lease_is_contested(lease)));
	put(object, "basis", json_string(basis_names[lease->basis]));
	if (lease->request.shape.m)
		put(object, "shape", json_string(SHAPE_TEXT(lease->request.shape)));
	else if (lease->request.workload)
		put(object, "workload", json_string(workload_names[lease->request.workload]));
	put_integer(object, "age", now - MIN(now, lease->created));
	if (lease->expires)
		put_integer(object, "expires_in", lease->expires - MIN(now, lease->expires));
	return object;
}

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

static json_t *worker_lists(const Topology *topology, const Placement *placement, unsigned most)
{
	_cleanup_(freep) char *text = NULL;
	char list[ID_SET_TEXT_MAX];
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet part = placement_worker_cpus(topology, placement, worker);
		IdSet cpus = spread_cpus(topology, &part, most);

		fprintf(stream, "%s%s", worker ? "|" : "", id_set_format(&cpus, list));
	}
	return fclose(stream) == 0 ? json_string(text) : NULL;
}

static json_t *number_text(unsigned number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	return json_string_nocheck(text);
}

static void add_runtime_variables(json_t *env, const Topology *topology, const Placement *placement)
{
	json_t *threads = json_object_get(env, "NUMAPIN_THREADS");
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == VARIABLE_THREADS)
			put(env, variable->name,
			    variable->most && variable->most < placement->threads
				    ? number_text(variable->most)
				    : json_incref(threads));
		else if (variable->role == VARIABLE_WORKER_CPUS)
			put(env, variable->name,
			    worker_lists(topology, placement, placement->threads));
		else if (variable->role == VARIABLE_SPIN_BOUND && placement->kind != LEASE_FIRM)
			put(env, variable->name, json_string(variable->value));
}

json_t *placement_to_json(const Topology *topology, const Placement *placement, const char *lease,
			  unsigned instance, unsigned instances)
{
	json_t *object = describe(placement), *env = json_object();

	if (lease) {
		put(object, "lease", json_string(lease));
		put(env, "NUMAPIN_LEASE", json_string(lease));
	}
	put(env, "NUMAPIN_CPUS", json_incref(json_object_get(object, "cpus")));
	put(env, "NUMAPIN_MEMS", json_incref(json_object_get(object, "mems")));
	put(env, "NUMAPIN_THREADS", number_text(placement->threads));
	put(env, "NUMAPIN_DTYPE", json_incref(json_object_get(object, "dtype")));
	put(env, "NUMAPIN_INSTANCE", number_text(instance));
	put(env, "NUMAPIN_INSTANCES", number_text(instances));
	put(env, "NUMAPIN_WORKER_CPUS", worker_lists(topology, placement, ID_SET_SIZE));
	add_runtime_variables(env, topology, placement);
	put(object, "env", env);
	return object;
}

json_t *lease_to_stored(const Lease *lease)
{
	json_t *object = describe_lease(lease), *descendants = json_array();

	put(object, "spare_cpus", json_id_set(&lease->placement.spare_cpus));
	put(object, "smt", json_boolean(lease->placement.smt));
	put(object, "basis", json_string(basis_names[lease->basis]));
	put(object, "key", json_text(lease->key));
	put_integer(object, "max_cores", lease->max_cores);
	put_integer(object, "instance", lease->instance);
	put_integer(object, "instances", lease->instances);
	put(object, "request", request_to_json(&lease->request));
	put(object, "budget", budget_to_json(&lease->budget));
	put_integer(object, "created", lease->created);
	put_integer(object, "expires", lease->expires);
	put_integer(object, "start_time", lease->process.start_time);
	put_integer(object, "pid_namespace", lease->pid_namespace);
	ARRAY_FOREACH(process, lease->descendants, lease->descendant_count)
		json_array_append_new(descendants, json_pack("[i,I]", process->pid,
							     (json_int_t)process->start_time));
	put(object, "descendants", descendants);
	put(object, "adopted", json_boolean(lease->adopted));
	put(object, "first_masks", thread_masks_to_json(&lease->first_masks));
	put_integer(object, "migrated_bytes", lease->migrated_bytes);
	return object;
}

#define GET_WORD(object, name, words)                                                              \
	parse_word(json_get_string((object), (name)), (words), ELEMENTSOF(words))
#define GET_TEXT(object, name, buffer)                                                             \
	snprintf((buffer), sizeof(buffer), "%s", json_get_string((object), (name)))

static int read_placement(const json_t *object, const Topology *topology, Placement *placement)
{
	int kind = GET_WORD(object, "kind", lease_kind_names);
	int policy = GET_WORD(object, "mem_policy", mem_policy_names);

	if (kind < 0)
		return -EINVAL;
	*placement = (Placement){
		.kind = kind,
		.cpus = json_get_id_set(object, "cpus"),
		.mems = json_get_id_set(object, "mems"),
		.spare_cpus = json_get_id_set(object, "spare_cpus"),
		.threads = json_get_integer(object, "threads"),
		.workers = MIN(MAX(json_get_integer(object, "workers"), 1), ID_SET_SIZE),
		.memory = json_get_integer(object, "memory"),
		.smt = json_get_boolean(object, "smt"),
		.dtype = dtype_of_name(json_get_string(object, "dtype")),
		.mem_policy = policy < 0 ? MEM_POLICY_LOCAL : policy,
	};
	placement->cores = topology_cores_of(topology, &placement->cpus);
	return 0;
}

static int read_descendants(const json_t *array, Lease *lease)
{
	const json_t *pair;
	size_t i;

	json_array_foreach(array, i, pair) {
		if (!ARRAY_GROW(lease->descendants, lease->descendant_count))
			return -ENOMEM;
		lease->descendants[lease->descendant_count++] =
			(ProcessId){ (pid_t)json_integer_value(json_array_get(pair, 0)),
				     json_integer_value(json_array_get(pair, 1)) };
	}
	return 0;
}

int lease_from_stored(const json_t *object, const Topology *topology, Lease **ret_lease)
{
	_cleanup_(lease_freep) Lease *lease = malloc(sizeof(*lease));
	int state = GET_WORD(object, "state", lease_state_names);
	int basis = GET_WORD(object, "basis", basis_names);

	if (!lease)
		return -ENOMEM;
	*lease = (Lease){
		.state = state,
		.basis = basis < 0 ? BASIS_TOPOLOGY : basis,
		.uid = json_get_integer(object, "uid"),
		.max_cores = json_get_integer(object, "max_cores"),
		.instance = json_get_integer(object, "instance"),
		.instances = json_get_integer(object, "instances"),
		.created = json_get_integer(object, "created"),
		.expires = json_get_integer(object, "expires"),
		.process = { (pid_t)json_get_integer(object, "pid"),
			     json_get_integer(object, "start_time") },
		.pid_namespace = json_get_integer(object, "pid_namespace"),
		.adopted = json_get_boolean(object, "adopted"),
		.repairs = json_get_integer(object, "repairs"),
		.migrated_bytes = json_get_integer(object, "migrated_bytes"),
		.pidfd = -1,
	};
	if (state < 0 || read_placement(object, topology, &lease->placement) < 0)
		return -EINVAL;
	GET_TEXT(object, "lease", lease->id);
	GET_TEXT(object, "parent", lease->parent);
	GET_TEXT(object, "name", lease->name);
	GET_TEXT(object, "key", lease->key);
	/* A request from a later version costs the lease nothing but its details. */
	(void)request_from_json(json_get(object, "request"), &lease->request, NULL);
	(void)budget_from_json(json_get(object, "budget"), &lease->budget, NULL);
	if (read_descendants(json_get(object, "descendants"), lease) < 0 ||
	    thread_masks_from_json(json_get(object, "first_masks"), &lease->first_masks) < 0)
		return -ENOMEM;
	*ret_lease = TAKE_PTR(lease);
	return 0;
}
