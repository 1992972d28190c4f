#include "daemon/topology/topology.h"

void topology_free(Topology *topology)
{
	if (!topology)
		return;
	free(topology->cores);
	free(topology->nodes);
	free(topology->l3s);
	free(topology->distances);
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

IdSet topology_nodes_of(const Topology *topology, const IdSet *cores)
{
	IdSet nodes = {};

	ID_SET_FOREACH(index, cores)
		id_set_add(&nodes, topology->nodes[topology->cores[index].node].id);
	return nodes;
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
		json_array_append_new(array, json_pack("{so si si si si sI}", "cpus",
						       json_id_set(&cpus), "package", core->package,
						       "node", topology->nodes[core->node].id, "l3",
						       core->l3, "kind", core->kind, "l2_bytes",
						       (json_int_t)core->l2_bytes));
	}
	return array;
}

static json_t *nodes_to_json(const Topology *topology)
{
	json_t *array = json_array();

	for (unsigned i = 0; i < topology->node_count; i++) {
		const Node *node = &topology->nodes[i];
		json_t *distances = json_array();
		IdSet cores = {}, cpus;

		for (unsigned j = 0; j < topology->node_count; j++)
			json_array_append_new(distances,
					      json_integer(topology_distance(topology, i, j)));
		for (unsigned j = 0; j < topology->core_count; j++)
			if (topology->cores[j].node == i)
				id_set_add(&cores, (int)j);
		cpus = topology_cpus_of(topology, &cores, NULL, true);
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
	const struct {
		const char *name;
		json_t *value;
	} fields[] = {
		{ "cpu_model", json_text(identity->model) },
		{ "cpu_target", json_text(identity->target) },
		{ "isa", json_text(identity->isa) },
		{ "bf16", json_string(bf16_names[identity->bf16]) },
		{ "bf16_reason", json_text(identity->bf16_reason) },
		{ "has_amx", json_boolean(identity->has_amx) },
		{ "amx_allowed", json_boolean(identity->amx_allowed) },
		{ "fingerprint", json_string(topology->fingerprint) },
		{ "simulated", json_boolean(topology->simulated) },
		{ "package_count", json_integer(topology->package_count) },
		{ "node_count", json_integer(topology->node_count) },
		{ "l3_count", json_integer(topology->l3_count) },
		{ "core_count", json_integer(topology->core_count) },
		{ "cpu_count", json_integer(id_set_count(&topology->cpus)) },
		{ "kind_count", json_integer(topology->kind_count) },
		{ "cpus", json_id_set(&topology->cpus) },
		{ "isolated_cpus", json_id_set(&topology->isolated_cpus) },
		{ "nodes", nodes_to_json(topology) },
		{ "l3s", l3s_to_json(topology) },
		{ "cores", cores_to_json(topology) },
	};
	json_t *object = json_object();

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
		json_object_set_new(object, field->name, field->value);
	return object;
}
