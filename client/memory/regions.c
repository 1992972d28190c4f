#include "client/memory/regions.h"

#include "lib/file.h"
#include "lib/proc.h"

void regions_clear(Regions *regions)
{
	free(regions->items);
	regions->items = NULL;
	regions->count = 0;
}

/* Only maps says where a mapping ends. One that has changed between the two reads stays empty. */
static void read_ends(FILE *maps, Regions *regions)
{
	_cleanup_(freep) char *line = NULL;
	size_t size = 0, next = 0;

	while (next < regions->count && getline(&line, &size, maps) > 0) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16);
		uintptr_t end = *rest == '-' ? strtoull(rest + 1, NULL, 16) : 0;

		for (; next < regions->count && regions->items[next].start < end; next++)
			if (regions->items[next].start >= start)
				regions->items[next].end = end;
	}
}

int regions_parse(FILE *numa_maps, FILE *maps, const IdSet *nodes, Regions *regions)
{
	_cleanup_(freep) char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, numa_maps) > 0) {
		Mapping mapping = mapping_parse(line, nodes, regions->private_bytes);
		Region region = { mapping.start, 0, mapping.page_size,
				  mapping.spread.remote_bytes };

		if (!regions->policy && !id_set_contains(nodes, &mapping.policy_nodes)) {
			regions->policy = mapping.policy;
			regions->policy_nodes = mapping.policy_nodes;
		}
		if (region.away == 0)
			continue;
		if (ARRAY_APPEND(regions->items, regions->count, region) < 0)
			return -ENOMEM;
		regions->away += region.away;
	}
	if (ferror(numa_maps))
		return -errno;
	read_ends(maps, regions);
	return 0;
}

int regions_read(pid_t pid, const IdSet *nodes, Regions *regions)
{
	_cleanup_(fclosep) FILE *numa_maps = proc_open(pid, "numa_maps");
	_cleanup_(fclosep) FILE *maps = numa_maps ? proc_open(pid, "maps") : NULL;

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	return regions_parse(numa_maps, maps, nodes, regions);
}

bool host_has_several_nodes(void)
{
	IdSet nodes;

	return file_read_id_set("/sys/devices/system/node/has_memory", &nodes) == 0 &&
	       id_set_count(&nodes) > 1;
}
