/* The nodes that a device is on. */
#include "daemon/topology/load.h"

/* Of PCI devices. */
#define CLASS_DISPLAY 0x03
#define CLASS_ACCELERATOR 0x12

static int add_device(hwloc_topology_t tree, hwloc_obj_t object, const char *kind, const char *name,
		      Topology *topology)
{
	Device device = { .cpus = id_set_of_bitmap(
				  hwloc_get_non_io_ancestor_obj(tree, object)->cpuset) };

	snprintf(device.name, sizeof(device.name), "%s:%s", kind, name);
	return ARRAY_APPEND(topology->devices, topology->device_count, device);
}

/* Skips a management controller's display, and Intel's integrated graphics. */
static int add_if_gpu(hwloc_topology_t tree, hwloc_obj_t object, Topology *topology)
{
	static const unsigned vendor_ids[GPU_VENDOR_COUNT] = { 0x10de, 0x1002, 0x8086 };
	const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
	Gpu gpu = {
		.address = (uint64_t)pci->domain << 16 | pci->bus << 8 | pci->dev << 3 | pci->func,
		.model = pci->device_id,
		.cpus = id_set_of_bitmap(hwloc_get_non_io_ancestor_obj(tree, object)->cpuset),
	};

	while (gpu.vendor < GPU_VENDOR_COUNT && vendor_ids[gpu.vendor] != pci->vendor_id)
		gpu.vendor++;
	if (gpu.vendor == GPU_VENDOR_COUNT || (gpu.vendor == GPU_INTEL && pci->bus == 0) ||
	    !(pci->class_id >> 8 == CLASS_DISPLAY ||
	      (pci->class_id >> 8 == CLASS_ACCELERATOR && gpu.vendor == GPU_AMD)))
		return 0;
	return ARRAY_APPEND(topology->gpus, topology->gpu_count, gpu);
}

static int by_address(const void *a, const void *b)
{
	uint64_t first = ((const Gpu *)a)->address, second = ((const Gpu *)b)->address;

	return (first > second) - (first < second);
}

int devices_load(hwloc_topology_t tree, Topology *topology)
{
	hwloc_obj_t object = NULL;
	int r = 0;

	while (r >= 0 && (object = hwloc_get_next_pcidev(tree, object))) {
		const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
		char address[32];

		snprintf(address, sizeof(address), "%04x:%02x:%02x.%x", pci->domain, pci->bus,
			 pci->dev, pci->func);
		r = add_device(tree, object, "pci", address, topology);
		if (r >= 0)
			r = add_if_gpu(tree, object, topology);
	}
	if (topology->gpu_count)
		qsort(topology->gpus, topology->gpu_count, sizeof(Gpu), by_address);
	while (r >= 0 && (object = hwloc_get_next_osdev(tree, object)))
		if (object->name && object->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK)
			r = add_device(tree, object, "netdev", object->name, topology);
		else if (object->name && object->attr->osdev.type == HWLOC_OBJ_OSDEV_BLOCK)
			r = add_device(tree, object, "block", object->name, topology);
	return r;
}

/* CPUs that the caller looked up come first, since it may be in another network namespace. */
static int find_local_cpus(const Topology *topology, const char *name, IdSet *cpus)
{
	const char *number = startswith(name, GPU_PREFIX);

	if (number && strtoul(number, NULL, 10) >= topology->gpu_count)
		return -ENODEV;
	if (number) {
		*cpus = topology->gpus[strtoul(number, NULL, 10)].cpus;
		return 0;
	}
	if (!topology->simulated)
		return id_set_is_empty(cpus) ? device_local_cpus("", name, cpus) : 0;
	ARRAY_FOREACH(device, topology->devices, topology->device_count)
		if (streq(device->name, name)) {
			*cpus = device->cpus;
			return 0;
		}
	return -ENODEV;
}

int topology_apply_near(const Topology *topology, Request *request, Error *error)
{
	IdSet cores, nodes;
	DeviceName name;

	if (!request->near[0])
		return 0;
	if (device_parse(request->near, name, error) < 0)
		return -EINVAL;
	if (find_local_cpus(topology, name, &request->near_cpus) < 0)
		return error_set(error, -ERANGE, "--near names %s, but there is no such device",
				 name);
	cores = topology_cores_of(topology, &request->near_cpus);
	nodes = topology_nodes_of(topology, &cores);
	if (id_set_is_empty(&nodes) || id_set_count(&cores) == topology->core_count) {
		request->near_cpus = (IdSet){};
		return 0;
	}
	if (id_set_is_empty(&request->on_nodes))
		request->on_nodes = nodes;
	if (!id_set_overlaps(&request->on_nodes, &nodes))
		return error_set(error, -ERANGE,
				 "%s is on node %.200s, which --on-nodes leaves out", name,
				 ID_SET_TEXT(&nodes));
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		if (!id_set_has(&nodes, topology->nodes[node->beside].id))
			id_set_remove(&request->on_nodes, node->id);
	return 0;
}
