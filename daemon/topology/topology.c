#include "daemon/topology/topology.h"

void topology_free(Topology *topology)
{
	if (!topology)
		return;
	free(topology->cores);
	free(topology->nodes);
	free(topology->l3s);
	free(topology->distances);
	free(topology->devices);
	free(topology->gpus);
	free(topology);
}

IdSet topology_cores_of(const Topology *topology, const IdSet *cpus)
{
	IdSet cores = {};

	ID_SET_FOREACH(cpu, cpus)
		id_set_add(&cores, topology->core_of_cpu[cpu]);
	return cores;
}

IdSet topology_cpus_of(const Topology *topology, const IdSet *cores, const IdSet *allowed, bool smt)
{
	IdSet cpus = {};

	ID_SET_FOREACH(index, cores) {
		const Core *core = &topology->cores[index];

		for (unsigned i = 0; i < core->cpu_count; i++) {
			if (allowed && !id_set_has(allowed, core->cpus[i]))
				continue;
			id_set_add(&cpus, core->cpus[i]);
			if (!smt)
				break;
		}
	}
	return cpus;
}

unsigned topology_siblings_in(const Topology *topology, const IdSet *cpus)
{
	IdSet cores = topology_cores_of(topology, cpus);
	unsigned most = 1;

	ID_SET_FOREACH(index, &cores) {
		const Core *core = &topology->cores[index];
		unsigned count = 0;

		for (unsigned i = 0; i < core->cpu_count; i++)
			count += id_set_has(cpus, core->cpus[i]);
		most = MAX(most, count);
	}
	return most;
}

IdSet topology_nodes_of(const Topology *topology, const IdSet *cores)
{
	IdSet nodes = {};

	ID_SET_FOREACH(index, cores)
		id_set_add(&nodes, topology->nodes[topology->cores[index].node].id);
	return nodes;
}

IdSet topology_cores_on(const Topology *topology, const IdSet *cores, const IdSet *nodes)
{
	IdSet found = {};

	ID_SET_FOREACH(core, cores)
		if (id_set_has(nodes, topology->nodes[topology->cores[core].node].id))
			id_set_add(&found, core);
	return found;
}

IdSet topology_on_nodes_of(const Topology *topology, const IdSet *cpus, const IdSet *others)
{
	IdSet cores = topology_cores_of(topology, others),
	      nodes = topology_nodes_of(topology, &cores);

	cores = topology_cores_of(topology, cpus);
	cores = topology_cores_on(topology, &cores, &nodes);
	return topology_cpus_of(topology, &cores, cpus, true);
}

IdSet topology_cores_of_kind(const Topology *topology, const IdSet *cores, unsigned kind)
{
	IdSet found = {};

	ID_SET_FOREACH(core, cores)
		if (topology->cores[core].kind == kind)
			id_set_add(&found, core);
	return found;
}

unsigned topology_fastest_kind(const Topology *topology, const IdSet *cores)
{
	unsigned kind = topology->kind_count;

	ID_SET_FOREACH(core, cores)
		kind = MIN(kind, topology->cores[core].kind);
	return kind;
}

IdSet topology_cores_in(const Topology *topology, const IdSet *cores, Domain domain, unsigned index)
{
	IdSet part = {};

	for (int i = 0; i < (int)topology->core_count; i++) {
		const Core *core = &topology->cores[i];
		unsigned indexes[] = { core->l3, core->node, core->socket, 0 };

		if (indexes[domain] == index && id_set_has(cores, i))
			id_set_add(&part, i);
	}
	return part;
}

static bool share_domain(const Core *a, const Core *b, Domain domain)
{
	return (domain > DOMAIN_L3 || a->l3 == b->l3) &&
	       (domain > DOMAIN_NODE || a->node == b->node) &&
	       (domain > DOMAIN_SOCKET || a->socket == b->socket);
}

IdSet topology_take_domain(const Topology *topology, IdSet *cores, Domain domain)
{
	int first = id_set_first(cores);
	IdSet taken = {};

	ID_SET_FOREACH(core, cores) {
		if (!share_domain(&topology->cores[first], &topology->cores[core], domain))
			break;
		id_set_add(&taken, core);
	}
	id_set_subtract(cores, &taken);
	return taken;
}

unsigned topology_most_cores_in(const Topology *topology, const IdSet *cores, Domain domain)
{
	unsigned most = 0, run = 0;
	const Core *last = NULL;

	for (int index = 0; index < (int)topology->core_count; index++) {
		const Core *core = &topology->cores[index];

		if (!id_set_has(cores, index))
			continue;
		run = last && share_domain(core, last, domain) ? run + 1 : 1;
		most = MAX(most, run);
		last = core;
	}
	return most;
}

IdSet topology_fullest(const Topology *topology, const IdSet *cores, Domain domain)
{
	IdSet left = *cores, fullest = {};

	while (!id_set_is_empty(&left)) {
		IdSet part = topology_take_domain(topology, &left, domain);

		if (id_set_count(&part) > id_set_count(&fullest))
			fullest = part;
	}
	return fullest;
}

unsigned topology_parts_in(const Topology *topology, const IdSet *cores, Domain domain,
			   unsigned size)
{
	unsigned parts = 0, run = 0;
	const Core *last = NULL;

	ID_SET_FOREACH(index, cores) {
		const Core *core = &topology->cores[index];

		run = last && share_domain(core, last, domain) ? run + 1 : 1;
		parts += run % size == 0;
		last = core;
	}
	return parts;
}

uint64_t topology_bytes_of(const Topology *topology, const IdSet *nodes)
{
	uint64_t bytes = 0;

	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		bytes += id_set_has(nodes, node->id) ? node->bytes : 0;
	return bytes;
}

int topology_node_index(const Topology *topology, int id)
{
	for (unsigned i = 0; i < topology->node_count; i++)
		if (topology->nodes[i].id == id)
			return (int)i;
	return -1;
}

static json_t *cores_to_json(const Topology *topology)
{
	json_t *array = json_array();

	ARRAY_FOREACH(core, topology->cores, topology->core_count) {
		IdSet cpus = {};

		for (unsigned i = 0; i < core->cpu_count; i++)
			id_set_add(&cpus, core->cpus[i]);
		json_array_append_new(
			array, json_pack("{so si si si si si sI}", "cpus", json_id_set(&cpus),
					 "package", core->package, "socket", core->socket, "node",
					 topology->nodes[core->node].id, "l3", core->l3, "kind",
					 core->kind, "l2_bytes", (json_int_t)core->l2_bytes));
	}
	return array;
}

static json_t *nodes_to_json(const Topology *topology)
{
	IdSet all = topology_cores_of(topology, &topology->cpus);
	json_t *array = json_array();

	for (unsigned i = 0; i < topology->node_count; i++) {
		const Node *node = &topology->nodes[i];
		json_t *distances = json_array();
		IdSet cores = topology_cores_in(topology, &all, DOMAIN_NODE, i);
		IdSet cpus = topology_cpus_of(topology, &cores, NULL, true);

		for (unsigned j = 0; j < topology->node_count; j++)
			json_array_append_new(distances,
					      json_integer(topology_distance(topology, i, j)));
		json_array_append_new(array,
				      json_pack("{si si sI si so so}", "node", node->id, "package",
						node->package, "bytes", (json_int_t)node->bytes,
						"core_count", node->core_count, "cpus",
						json_id_set(&cpus), "distances", distances));
	}
	return array;
}

static json_t *l3s_to_json(const Topology *topology)
{
	json_t *array = json_array();

	ARRAY_FOREACH(l3, topology->l3s, topology->l3_count)
		json_array_append_new(array, json_pack("{sI si}", "bytes", (json_int_t)l3->bytes,
						       "core_count", l3->core_count));
	return array;
}

json_t *topology_to_json(const Topology *topology)
{
	static const char *const bf16_names[] = { "absent", "emulated", "native", "unknown" };
	const CpuIdentity *identity = &topology->identity;
	json_t *object = json_object();

	json_object_set_new(object, "cpu_model", json_text(identity->model));
	json_object_set_new(object, "cpu_target", json_text(identity->target));
	json_object_set_new(object, "isa", json_text(identity->isa));
	json_object_set_new(object, "bf16", json_string(bf16_names[identity->bf16]));
	json_object_set_new(object, "bf16_reason", json_text(identity->bf16_reason));
	json_object_set_new(object, "has_amx", json_boolean(identity->has_amx));
	json_object_set_new(object, "amx_allowed", json_boolean(identity->amx_allowed));
	json_object_set_new(object, "fingerprint", json_string(topology->fingerprint));
	json_object_set_new(object, "simulated", json_boolean(topology->simulated));
	json_object_set_new(object, "package_count", json_integer(topology->package_count));
	json_object_set_new(object, "node_count", json_integer(topology->node_count));
	json_object_set_new(object, "l3_count", json_integer(topology->l3_count));
	json_object_set_new(object, "core_count", json_integer(topology->core_count));
	json_object_set_new(object, "cpu_count", json_integer(id_set_count(&topology->cpus)));
	json_object_set_new(object, "kind_count", json_integer(topology->kind_count));
	json_object_set_new(object, "cpus", json_id_set(&topology->cpus));
	json_object_set_new(object, "isolated_cpus", json_id_set(&topology->isolated_cpus));
	json_object_set_new(object, "nodes", nodes_to_json(topology));
	json_object_set_new(object, "l3s", l3s_to_json(topology));
	json_object_set_new(object, "cores", cores_to_json(topology));
	return object;
}
