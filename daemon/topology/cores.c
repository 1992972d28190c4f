/* The cores, with their packages, caches and kinds. */
#include "daemon/topology/load.h"

/* Turbo bins make hwloc see several kinds among cores of one design. They differ by less. */
#define SAME_KIND_RATIO 0.88
/* No server has fewer cores in a socket. Hypervisors often make a package of each virtual core. */
#define SOCKET_CORES_MIN 4

static unsigned count_cores_under(hwloc_topology_t tree, hwloc_obj_t object)
{
	int count = hwloc_get_nbobjs_inside_cpuset_by_type(tree, object->cpuset, HWLOC_OBJ_CORE);

	return count > 0 ? count : MAX(hwloc_bitmap_weight(object->cpuset), 1);
}

/* Package and L3 group are hwloc's numbers at first; a missing L3 is numbered after them all. */
static Core core_new(hwloc_topology_t tree, hwloc_obj_t cpu, unsigned node)
{
	hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_PACKAGE, cpu);
	hwloc_obj_t l3 = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_L3CACHE, cpu);
	hwloc_obj_t l2 = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_L2CACHE, cpu);

	return (Core){
		.package = package ? package->logical_index : 0,
		.node = node,
		.l3 = l3 ? l3->logical_index : ID_SET_SIZE + node,
		.l2_bytes = l2 ? l2->attr->cache.size / count_cores_under(tree, l2) : 0,
	};
}

static int check_cpus(hwloc_topology_t tree, Topology *topology, Error *error)
{
	hwloc_obj_t cpu = NULL;

	while ((cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu))) {
		int id = (int)cpu->os_index;

		if (cpu->os_index >= ID_SET_SIZE || id_set_has(&topology->cpus, id))
			return error_set(error, -EINVAL,
					 "the topology has CPU %d twice, or past Linux's last, %d",
					 id, ID_SET_SIZE - 1);
		id_set_add(&topology->cpus, id);
	}
	if (id_set_is_empty(&topology->cpus))
		return error_set(error, -EINVAL, "the topology has no CPUs");
	return 0;
}

static void core_add_cpu(Core *core, unsigned cpu)
{
	unsigned i = core->cpu_count++;

	for (; i > 0 && core->cpus[i - 1] > cpu; i--)
		core->cpus[i] = core->cpus[i - 1];
	core->cpus[i] = cpu;
}

/* A CPU with no Core above it is a core by itself. */
static int collect_cores(hwloc_topology_t tree, Topology *topology, Error *error)
{
	hwloc_obj_t cpu = NULL, previous = NULL;
	uint16_t homes[ID_SET_SIZE];
	Core *core = NULL;

	topology->cores = calloc(id_set_count(&topology->cpus), sizeof(Core));
	if (!topology->cores)
		return -ENOMEM;
	nodes_find_homes(tree, topology, homes);
	while ((cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu))) {
		hwloc_obj_t owner = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_CORE, cpu);

		if (!owner || owner != previous) {
			core = &topology->cores[topology->core_count++];
			*core = core_new(tree, cpu, homes[cpu->os_index]);
		}
		if (core->cpu_count == CORE_CPUS_MAX)
			return error_set(error, -EINVAL,
					 "the topology has a core with more than %d CPUs",
					 CORE_CPUS_MAX);
		core_add_cpu(core, cpu->os_index);
		previous = owner;
	}
	return 0;
}

static int compare_cores(const void *left, const void *right)
{
	const Core *a = left, *b = right;

	return ((int)a->package - (int)b->package) ?: ((int)a->node - (int)b->node)
		       ?: ((int)a->l3 - (int)b->l3)
		       ?: a->cpus[0] - b->cpus[0];
}

/* Numbers the packages and L3 groups from 0 in the cores' order, and counts their cores. */
static int number_groups(hwloc_topology_t tree, Topology *topology)
{
	_cleanup_(freep) unsigned *old_l3s = calloc(topology->core_count, sizeof(unsigned));
	unsigned old_package = UINT_MAX;

	topology->l3s = calloc(topology->core_count, sizeof(L3Group));
	if (!old_l3s || !topology->l3s)
		return -ENOMEM;
	ARRAY_FOREACH(core, topology->cores, topology->core_count) {
		unsigned l3 = 0;

		topology->package_count += core->package != old_package;
		old_package = core->package;
		core->package = topology->package_count - 1;

		while (l3 < topology->l3_count && old_l3s[l3] != core->l3)
			l3++;
		if (l3 == topology->l3_count) {
			hwloc_obj_t cache =
				hwloc_get_obj_by_type(tree, HWLOC_OBJ_L3CACHE, core->l3);

			old_l3s[topology->l3_count++] = core->l3;
			topology->l3s[l3].bytes = cache ? cache->attr->cache.size : 0;
		}
		core->l3 = l3;
		topology->l3s[l3].core_count++;
		topology->nodes[core->node].core_count++;
		for (unsigned i = 0; i < core->cpu_count; i++)
			topology->core_of_cpu[core->cpus[i]] = (int16_t)(core - topology->cores);
	}
	return 0;
}

/* Packages that are too small to be real, and have their memory in common, are one socket. */
static void number_sockets(Topology *topology)
{
	Core *cores = topology->cores;
	bool was_tiny = false;

	for (unsigned first = 0, end = 0; first < topology->core_count; first = end) {
		bool tiny;

		while (end < topology->core_count && cores[end].package == cores[first].package)
			end++;
		tiny = end - first < SOCKET_CORES_MIN;
		topology->socket_count +=
			!tiny || !was_tiny || cores[first].node != cores[first - 1].node;
		was_tiny = tiny;
		for (unsigned i = first; i < end; i++)
			cores[i].socket = topology->socket_count - 1;
	}
}

typedef struct Kind {
	int efficiency; /* higher is faster; -1 where hwloc cannot tell */
	const char *type;
	double speed;
} Kind;

static Kind kind_read(hwloc_topology_t tree, unsigned index)
{
	Kind kind = { .efficiency = -1, .type = "" };
	struct hwloc_info_s *infos = NULL;
	double capacity = 0;
	unsigned count = 0;

	hwloc_cpukinds_get_info(tree, index, NULL, &kind.efficiency, &count, &infos, 0);
	ARRAY_FOREACH(info, infos, count) {
		if (streq(info->name, "CoreType"))
			kind.type = info->value;
		else if (streq(info->name, "FrequencyMaxMHz"))
			kind.speed = strtod(info->value, NULL);
		else if (streq(info->name, "LinuxCapacity"))
			capacity = strtod(info->value, NULL);
	}
	/* x86 kernels give every core the full capacity, so neither figure is enough alone. */
	kind.speed = (kind.speed > 0 ? kind.speed : 1) * (capacity > 0 ? capacity : 1);
	return kind;
}

static bool kinds_differ(const Kind *faster, const Kind *slower)
{
	if (faster->efficiency < 0 || slower->efficiency < 0)
		return false;
	if (faster->type[0] && slower->type[0])
		return !streq(faster->type, slower->type);
	return slower->speed < SAME_KIND_RATIO * faster->speed;
}

static void assign_kinds(hwloc_topology_t tree, Topology *topology)
{
	hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
	Kind leader = {};

	/* hwloc lists the slowest first. */
	for (int i = hwloc_cpukinds_get_nr(tree, 0) - 1; cpus && i >= 0; i--) {
		Kind kind = kind_read(tree, i);

		hwloc_cpukinds_get_info(tree, i, cpus, NULL, NULL, NULL, 0);
		ARRAY_FOREACH(core, topology->cores, topology->core_count) {
			if (!hwloc_bitmap_isset(cpus, core->cpus[0]))
				continue;
			if (topology->kind_count == 0 || kinds_differ(&leader, &kind)) {
				topology->kind_count++;
				leader = kind;
			}
			core->kind = topology->kind_count - 1;
		}
	}
	topology->kind_count = MAX(topology->kind_count, 1);
	hwloc_bitmap_free(cpus);
}

int cores_load(hwloc_topology_t tree, Topology *topology, Error *error)
{
	int r;

	r = check_cpus(tree, topology, error);
	if (r < 0)
		return r;
	r = collect_cores(tree, topology, error);
	if (r < 0)
		return r;
	qsort(topology->cores, topology->core_count, sizeof(Core), compare_cores);
	assign_kinds(tree, topology);
	memset(topology->core_of_cpu, -1, sizeof(topology->core_of_cpu));
	r = number_groups(tree, topology);
	if (r >= 0)
		number_sockets(topology);
	return r;
}
