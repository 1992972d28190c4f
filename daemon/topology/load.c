/* Puts a Topology together, and gives it its identity and fingerprint. */
#include "daemon/topology/load.h"

#include <inttypes.h>

#include "daemon/topology/identity.h"
#include "lib/file.h"

#define SYSFS "/sys/devices/system"

/* FNV-1a. Records are stored under its result, so what goes into it must not change. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

static _printf_(2) void hash_add(uint64_t *hash, const char *format, ...)
{
	char text[ID_SET_TEXT_MAX];

	FORMAT_INTO(text, format);
	for (size_t i = 0, length = strlen(text); i <= length; i++)
		*hash = (*hash ^ (unsigned char)text[i]) * HASH_PRIME;
}

/* Where hwloc notes a fact depends on its version and on whether it found packages. */
static const char *cpu_info(hwloc_topology_t tree, const char *name)
{
	hwloc_obj_t package = hwloc_get_obj_by_type(tree, HWLOC_OBJ_PACKAGE, 0);

	return (package ? hwloc_obj_get_info_by_name(package, name) : NULL)
		       ?: hwloc_obj_get_info_by_name(hwloc_get_root_obj(tree), name)
		       ?: "";
}

static void describe_model(hwloc_topology_t tree, char *buffer, size_t size)
{
	const char *model = cpu_info(tree, "CPUModel"), *part = cpu_info(tree, "CPUPart");
	int length = (int)strlen(model);

	while (length > 0 && model[length - 1] == ' ')
		length--;
	if (length > 0)
		snprintf(buffer, size, "%.*s", length, model);
	else if (part[0])
		snprintf(buffer, size, "Arm part %s of implementer %s", part,
			 cpu_info(tree, "CPUImplementer"));
	else
		snprintf(buffer, size, "unknown CPU");
}

static uint64_t identify_simulated(hwloc_topology_t tree, Topology *topology)
{
	CpuIdentity *identity = &topology->identity;
	X86Cpu cpu = {
		.family = strtoul(cpu_info(tree, "CPUFamilyNumber"), NULL, 10),
		.model = strtoul(cpu_info(tree, "CPUModelNumber"), NULL, 10),
		.stepping = strtoul(cpu_info(tree, "CPUStepping"), NULL, 10),
		.features = UINT_MAX,
	};
	uint64_t hash = HASH_START;

	*identity = (CpuIdentity){ .isa = "unknown",
				   .bf16 = BF16_UNKNOWN,
				   .bf16_reason = "the machine is simulated" };
	snprintf(cpu.vendor, sizeof(cpu.vendor), "%s", cpu_info(tree, "CPUVendor"));
	snprintf(identity->target, sizeof(identity->target), "%s", x86_target(&cpu) ?: "unknown");
	describe_model(tree, identity->model, sizeof(identity->model));

	hash_add(&hash, "simulated %s", identity->model);
	ARRAY_FOREACH(core, topology->cores, topology->core_count)
		hash_add(&hash, "%u %u %u %u %u %u", core->cpus[0], core->cpu_count, core->package,
			 core->node, core->l3, core->kind);
	return hash;
}

/*
 * hwloc sees only what is online, so the host's shape is taken from what stays when CPUs go: the
 * CPUs that are plugged in, the nodes, and how CPUID divides a package.
 */
static uint64_t identify_host(hwloc_topology_t tree, const X86Cpu *cpu, Topology *topology)
{
	CpuIdentity *identity = &topology->identity;
	IdSet present = topology->cpus;
	uint64_t hash = HASH_START;

	if (cpu) {
		*identity = x86_identity(cpu, getenv("ONEDNN_MAX_CPU_ISA")
						      ?: getenv("DNNL_MAX_CPU_ISA"));
		hash_add(&hash, "%u %u %u %u", cpu->family, cpu->model, cpu->thread_bits,
			 cpu->package_bits);
	} else {
		*identity = other_identity();
		describe_model(tree, identity->model, sizeof(identity->model));
	}
	file_read_id_set(SYSFS "/cpu/present", &present);
	hash_add(&hash, "%s %s", identity->model, identity->isa);
	hash_add(&hash, "%s", ID_SET_TEXT(&present));
	return hash;
}

IdSet id_set_of_bitmap(hwloc_const_bitmap_t bitmap)
{
	IdSet set;

	hwloc_bitmap_to_ulongs(bitmap, ELEMENTSOF(set.words), set.words);
	return set;
}

int topology_load(const char *source, Topology **ret_topology, Error *error)
{
	_cleanup_(hwloc_topology_destroyp) hwloc_topology_t tree = NULL;
	_cleanup_(topology_freep) Topology *topology = calloc(1, sizeof(Topology));
	X86Cpu cpu = {};
	bool x86 = !source && x86_read(&cpu);
	uint64_t hash;
	int r;

	if (!topology)
		return -ENOMEM;
	r = source_load(source, !x86 || cpu.hybrid, &tree, error);
	if (r < 0)
		return r;
	r = nodes_load(tree, topology, error);
	if (r < 0)
		return r;
	r = cores_load(tree, topology, error);
	if (r < 0)
		return r;
	r = nodes_relate(tree, topology);
	if (r < 0)
		return r;
	r = devices_load(tree, topology);
	if (r < 0)
		return r;

	topology->simulated = source != NULL;
	if (source) {
		hash = identify_simulated(tree, topology);
		topology->budget.cpus = id_set_of_bitmap(hwloc_topology_get_allowed_cpuset(tree));
		topology->budget.mems = id_set_of_bitmap(hwloc_topology_get_allowed_nodeset(tree));
	} else {
		hash = identify_host(tree, x86 ? &cpu : NULL, topology);
		file_read_id_set(SYSFS "/cpu/isolated", &topology->isolated_cpus);
		id_set_intersect(&topology->isolated_cpus, &topology->cpus);
	}
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		hash_add(&hash, "%d", node->id);
	snprintf(topology->fingerprint, sizeof(topology->fingerprint), "%016" PRIx64, hash);
	*ret_topology = TAKE_PTR(topology);
	return 0;
}
