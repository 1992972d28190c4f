#include "daemon/lease/stored.h"

#include "lib/parse.h"

json_t *lease_to_stored(const Lease *lease)
{
	json_t *object = lease_to_json(lease), *descendants = json_array();

	json_put(object, "spare_cpus", json_id_set(&lease->placement.spare_cpus));
	json_put(object, "smt", json_boolean(lease->placement.smt));
	json_put_integer(object, "max_threads", lease->placement.max_threads);
	json_put(object, "threads_asked", json_boolean(lease->placement.threads_asked));
	json_put_integer(object, "best_cores", lease->placement.best_cores);
	if (lease->placement.knee_cores)
		json_put_integer(object, "knee_cores", lease->placement.knee_cores);
	json_put(object, "page", json_string(lease->page));
	json_put(object, "exempt", json_boolean(lease->exempt));
	json_put(object, "key", json_text(lease->key));
	if (lease->cgroup[0])
		json_put(object, "cgroup", json_text(lease->cgroup));
	json_put_integer(object, "max_cores", lease->max_cores);
	json_put_integer(object, "instance", lease->instance);
	json_put_integer(object, "instances", lease->instances);
	json_put(object, "request", request_to_json(&lease->request));
	if (lease->weight_by_admin)
		json_put(object, "weight_by_admin", json_true());
	json_put(object, "budget", budget_to_json(&lease->budget));
	json_put_integer(object, "created", lease->created);
	json_put_integer(object, "expires", lease->expires);
	json_put_integer(object, "start_time", lease->process.start_time);
	json_put_integer(object, "pid_namespace", lease->pid_namespace);
	ARRAY_FOREACH(member, lease->members.items, lease->members.count)
		if (!process_id_equal(*member, lease->process))
			json_array_append_new(
				descendants,
				json_pack("[i,I]", member->pid, (json_int_t)member->start_time));
	json_put(object, "descendants", descendants);
	json_put(object, "marked", json_boolean(lease->marked));
	json_put(object, "adopted", json_boolean(lease->adopted));
	json_put(object, "first_masks", thread_masks_to_json(&lease->first_masks));
	json_put_integer(object, "migrated_bytes", lease->migrated_bytes);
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
	bool starved = json_get(object, "fallback_cpus");

	if (kind < 0)
		return -EINVAL;
	*placement = (Placement){
		.kind = kind,
		.cpus = json_get_id_set(object, "cpus"),
		.mems = json_get_id_set(object, "mems"),
		.borrowed_cpus =
			json_get_id_set(object, starved ? "fallback_cpus" : "borrowed_cpus"),
		.starved = starved,
		.spare_cpus = json_get_id_set(object, "spare_cpus"),
		.threads = json_get_integer(object, "threads"),
		.max_threads = json_get_integer(object, "max_threads"),
		.threads_asked = json_get_boolean(object, "threads_asked"),
		.best_cores = json_get_integer(object, "best_cores"),
		.knee_cores = MIN(json_get_integer(object, "knee_cores"), ID_SET_SIZE),
		.workers = MIN(MAX(json_get_integer(object, "workers"), 1), ID_SET_SIZE),
		.spread = MAX(GET_WORD(object, "spread", spread_names), 0),
		.for_gpus = json_get_boolean(object, "for_gpus"),
		.memory = json_get_integer(object, "memory"),
		.smt = json_get_boolean(object, "smt"),
		.dtype = dtype_of_name(json_get_string(object, "dtype")),
		.mem_policy = policy < 0 ? MEM_POLICY_LOCAL : policy,
	};
	placement->cores = topology_cores_of(topology, &placement->cpus);
	return 0;
}

static int read_members(const json_t *descendants, Lease *lease)
{
	int r = lease->state == LEASE_RUNNING ? process_ids_add(&lease->members, lease->process)
					      : 0;
	const json_t *pair;
	size_t i;

	json_array_foreach(descendants, i, pair) {
		ProcessId process = { (pid_t)json_integer_value(json_array_get(pair, 0)),
				      json_integer_value(json_array_get(pair, 1)) };

		if (r >= 0)
			r = process_ids_add(&lease->members, process);
	}
	return r;
}

int lease_from_stored(const json_t *object, const Topology *topology, Lease *lease)
{
	int state = GET_WORD(object, "state", lease_state_names);
	int basis = GET_WORD(object, "basis", basis_names);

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
		.marked = json_get_boolean(object, "marked"),
		.bare = json_get_boolean(object, "bare"),
		.adopted = json_get_boolean(object, "adopted"),
		.weight_by_admin = json_get_boolean(object, "weight_by_admin"),
		.repairs = json_get_integer(object, "repairs"),
		.migrated_bytes = json_get_integer(object, "migrated_bytes"),
	};
	if (state < 0 || read_placement(object, topology, &lease->placement) < 0)
		return -EINVAL;
	/* In a file without "exempt", only root and the daemon's user are administrators. */
	lease->exempt = json_get(object, "exempt") ? json_get_boolean(object, "exempt")
						   : lease->uid == 0 || lease->uid == geteuid();
	GET_TEXT(object, "lease", lease->id);
	GET_TEXT(object, "parent", lease->parent);
	GET_TEXT(object, "name", lease->name);
	GET_TEXT(object, "page", lease->page);
	GET_TEXT(object, "key", lease->key);
	GET_TEXT(object, "container", lease->container);
	GET_TEXT(object, "cgroup", lease->cgroup);
	/* Keep the lease even if its request, from a later version, cannot be parsed. */
	(void)request_from_json(json_get(object, "request"), &lease->request, NULL);
	(void)budget_from_json(json_get(object, "budget"), &lease->budget, NULL);
	if (read_members(json_get(object, "descendants"), lease) < 0 ||
	    thread_masks_from_json(json_get(object, "first_masks"), &lease->first_masks) < 0)
		return -ENOMEM;
	return 0;
}
