/* Which nodes have memory, which of them is a CPU's own, and how far apart they are. */
#include "daemon/topology/load.h"

#define DISTANCE_LOCAL 10
#define DISTANCE_SAME_PACKAGE 12
#define DISTANCE_REMOTE 21

#define NODE_FOREACH(node, tree)                                                                   \
	for (hwloc_obj_t node = NULL;                                                              \
	     (node = hwloc_get_next_obj_by_type((tree), HWLOC_OBJ_NUMANODE, node));)

static int compare_nodes(const void *a, const void *b)
{
	return ((const Node *)a)->id - ((const Node *)b)->id;
}

int nodes_load(hwloc_topology_t tree, Topology *topology, Error *error)
{
	bool sizes_known = hwloc_get_root_obj(tree)->total_memory > 0;
	IdSet seen = {};

	NODE_FOREACH(node, tree) {
		int id = (int)node->os_index;
		uint64_t bytes = node->attr->numanode.local_memory;

		if (node->os_index >= NODES_MAX || id_set_has(&seen, id))
			return error_set(error, -EINVAL,
					 "the topology has node %d twice, or past Linux's last, %d",
					 id, NODES_MAX - 1);
		id_set_add(&seen, id);
		if (sizes_known && bytes == 0)
			continue;
		if (ARRAY_APPEND(topology->nodes, topology->node_count, (Node){ id, bytes }) < 0)
			return -ENOMEM;
	}
	if (topology->node_count == 0)
		return error_set(error, -EINVAL, "the topology has no node with memory");
	qsort(topology->nodes, topology->node_count, sizeof(Node), compare_nodes);
	return 0;
}

/* The firmware's table, or NULL. */
static struct hwloc_distances_s *distances_get(hwloc_topology_t tree)
{
	struct hwloc_distances_s *distances = NULL;
	unsigned count = 1;

	hwloc_distances_get_by_type(tree, HWLOC_OBJ_NUMANODE, &count, &distances,
				    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
	return distances;
}

static hwloc_obj_t package_of(hwloc_topology_t tree, hwloc_obj_t object)
{
	return hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_PACKAGE, object);
}

/* `from` is a node, or a CPU that has none. */
static unsigned distance(hwloc_topology_t tree, struct hwloc_distances_s *distances,
			 hwloc_obj_t from, hwloc_obj_t to)
{
	hwloc_uint64_t there, back;

	if (from == to)
		return DISTANCE_LOCAL;
	if (distances && hwloc_distances_obj_pair_values(distances, from, to, &there, &back) == 0)
		return MIN(there, UINT16_MAX);
	return package_of(tree, from) == package_of(tree, to) ? DISTANCE_SAME_PACKAGE
							      : DISTANCE_REMOTE;
}

static bool is_marked_special(hwloc_obj_t node)
{
	return (node->subtype && !streq(node->subtype, "DRAM")) ||
	       hwloc_obj_get_info_by_name(node, "DAXDevice");
}

/*
 * The node that the kernel lists the CPU under, or NULL. HBM, PMEM and CXL nodes claim the CPUs
 * near them too, often unmarked, but the kernel numbers them after the nodes that have CPUs.
 */
static hwloc_obj_t listed_node(hwloc_topology_t tree, hwloc_obj_t cpu)
{
	for (hwloc_obj_t above = cpu; above; above = above->parent) {
		hwloc_obj_t best = NULL;

		for (hwloc_obj_t node = above->memory_first_child; node; node = node->next_sibling)
			if (node->type == HWLOC_OBJ_NUMANODE && !is_marked_special(node) &&
			    (!best || node->os_index < best->os_index))
				best = node;
		if (best)
			return best;
	}
	return NULL;
}

/* The index of the nearest memory: among the `ordinary` nodes, unless there are none. */
static unsigned nearest_node(hwloc_topology_t tree, const Topology *topology,
			     struct hwloc_distances_s *distances, const IdSet *ordinary,
			     hwloc_obj_t from)
{
	unsigned best = 0, best_rank = UINT_MAX;

	NODE_FOREACH(node, tree) {
		int index = topology_node_index(topology, (int)node->os_index);
		unsigned rank = 2 * distance(tree, distances, from, node) +
				!hwloc_bitmap_intersects(from->cpuset, node->cpuset);

		if (!id_set_has(ordinary, (int)node->os_index))
			rank += 4 * UINT16_MAX;
		if (index >= 0 && rank < best_rank) {
			best = index;
			best_rank = rank;
		}
	}
	return best;
}

void nodes_find_homes(hwloc_topology_t tree, const Topology *topology,
		      uint16_t homes[static ID_SET_SIZE])
{
	struct hwloc_distances_s *distances = distances_get(tree);
	hwloc_obj_t cpu = NULL, node;
	IdSet ordinary = {};

	while ((cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu)))
		if ((node = listed_node(tree, cpu)))
			id_set_add(&ordinary, (int)node->os_index);
	while ((cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu))) {
		int index;

		node = listed_node(tree, cpu);
		index = node ? topology_node_index(topology, (int)node->os_index) : -1;
		if (index < 0)
			index = (int)nearest_node(tree, topology, distances, &ordinary,
						  node ?: cpu);
		homes[cpu->os_index] = index;
	}
	if (distances)
		hwloc_distances_release(tree, distances);
}

/* Its first core; for a node without any, the core that it is attached beside or nearest. */
static const Core *nearest_core(const Topology *topology, unsigned index, hwloc_obj_t node)
{
	const Core *best = topology->cores;
	unsigned best_rank = UINT_MAX;

	ARRAY_FOREACH(core, topology->cores, topology->core_count) {
		unsigned rank = 2 * topology_distance(topology, core->node, index) +
				!hwloc_bitmap_isset(node->cpuset, core->cpus[0]);

		if (core->node == index)
			return core;
		if (rank < best_rank) {
			best = core;
			best_rank = rank;
		}
	}
	return best;
}

int nodes_relate(hwloc_topology_t tree, Topology *topology)
{
	size_t count = topology->node_count;
	_cleanup_(freep) hwloc_obj_t *objects = calloc(count, sizeof(hwloc_obj_t));
	struct hwloc_distances_s *distances;

	topology->distances = calloc(count * count, sizeof(*topology->distances));
	if (!objects || !topology->distances)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		objects[i] = hwloc_get_numanode_obj_by_os_index(tree, topology->nodes[i].id);

	distances = distances_get(tree);
	for (size_t i = 0; i < count * count; i++)
		topology->distances[i] =
			distance(tree, distances, objects[i / count], objects[i % count]);
	if (distances)
		hwloc_distances_release(tree, distances);

	for (size_t i = 0; i < count; i++) {
		const Core *core = nearest_core(topology, i, objects[i]);

		topology->nodes[i].package = core->package;
		topology->nodes[i].socket = core->socket;
		topology->nodes[i].beside = core->node;
	}
	return 0;
}
