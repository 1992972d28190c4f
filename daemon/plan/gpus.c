#include "daemon/plan/gpus.h"

/*
 * Adds the CPUs beside those GPUs of one vendor that `list` names. CUDA numbers the fastest GPU
 * first, so the numbers follow PCI order only if all GPUs are of one model. Otherwise all of the
 * vendor's GPUs count.
 */
static void add_visible(const Topology *topology, GpuVendor vendor, const char *list, IdSet *cpus)
{
	bool is_known = isdigit((unsigned char)list[0]);
	const Gpu *first = NULL;
	IdSet numbers = {};
	int number = 0;

	/* Intel's "1.0" is a tile of GPU 1. */
	for (const char *entry = list; *entry; entry = strchrnul(entry, ',')) {
		entry += *entry == ',';
		id_set_add(&numbers, (int)MIN(strtoul(entry, NULL, 10), ID_SET_SIZE - 1));
	}
	ARRAY_FOREACH(gpu, topology->gpus, topology->gpu_count)
		if (gpu->vendor == vendor) {
			first = first ?: gpu;
			is_known &= gpu->model == first->model;
		}
	ARRAY_FOREACH(gpu, topology->gpus, streq(list, GPUS_NONE) ? 0 : topology->gpu_count)
		if (gpu->vendor == vendor && (id_set_has(&numbers, number++) || !is_known))
			id_set_unite(cpus, &gpu->cpus);
}

JobGpus job_gpus(const Topology *topology, const Request *request, const Guess *guess)
{
	const char *lists[GPU_VENDOR_COUNT] = { guess->nvidia, guess->amd, guess->intel };
	IdSet named = {}, all = {}, cores;
	JobGpus gpus = { guess->gpu };

	for (GpuVendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
		add_visible(topology, vendor, lists[vendor], lists[vendor][0] ? &named : &all);
	if (!id_set_is_empty(&named))
		all = named;
	if (id_set_is_empty(&all) || guess->gpu == GPU_USE_NO)
		return (JobGpus){ GPU_USE_NO };
	if (!id_set_is_empty(&named) || startswith(request->near, GPU_PREFIX))
		gpus.use = GPU_USE_YES;
	cores = topology_cores_of(topology, &all);
	gpus.nodes = topology_nodes_of(topology, &cores);
	return gpus;
}
