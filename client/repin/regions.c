#include "client/repin/regions.h"

#include "lib/file.h"
#include "lib/text.h"

void regions_clear(Regions *regions)
{
	free(regions->items);
	regions->items = NULL;
	regions->count = 0;
}

/* "bind=static:0-1 ...", "prefer (many):0,2 ..." or "default ...". */
static void read_policy(const char *text, const IdSet *nodes, Regions *regions)
{
	static const char *const names[][2] = {
		{ "bind", "bind" },
		{ "prefer", "preferred" },
		{ "interleave", "interleave" },
		{ "weighted interleave", "weighted interleave" },
	};
	const char *colon = strchr(text, ':');
	_cleanup_(freep) char *list = NULL;
	IdSet named;

	ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
		if (regions->policy[0] || !colon || !startswith(text, (*name)[0]))
			continue;
		list = strndup(colon + 1, strcspn(colon + 1, " \n"));
		if (list && id_set_parse(list, &named) == 0 && !id_set_contains(nodes, &named)) {
			snprintf(regions->policy, sizeof(regions->policy), "%s", (*name)[1]);
			regions->policy_nodes = named;
		}
		return;
	}
}

/* In a file's name, spaces and equals signs are escaped. */
static Region read_line(const char *line, const IdSet *nodes, Regions *regions)
{
	bool shared = text_number_after(line, " mapmax=") > 1;
	char *rest;
	Region region = { .start = strtoull(line, &rest, 16),
			  .page_size = text_number_after(line, " kernelpagesize_kB=") << 10 };

	read_policy(rest + (*rest == ' '), nodes, regions);
	while ((rest = strstr(rest, " N"))) {
		unsigned long node = strtoul(rest + 2, &rest, 10);
		uint64_t bytes =
			*rest == '=' ? strtoull(rest + 1, &rest, 10) * region.page_size : 0;

		if (node >= NODE_LIMIT)
			continue;
		if (!shared)
			regions->private_bytes[node] += bytes;
		if (!id_set_has(nodes, (int)node))
			region.away += bytes;
	}
	return region;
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
		Region region = read_line(line, nodes, regions);

		if (region.away == 0)
			continue;
		if (!ARRAY_GROW(regions->items, regions->count))
			return -ENOMEM;
		regions->items[regions->count++] = region;
		regions->away += region.away;
	}
	if (ferror(numa_maps))
		return -errno;
	read_ends(maps, regions);
	return 0;
}

static FILE *open_of(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

int regions_read(pid_t pid, const IdSet *nodes, Regions *regions)
{
	_cleanup_(fclosep) FILE *numa_maps = open_of(pid, "numa_maps");
	_cleanup_(fclosep) FILE *maps = numa_maps ? open_of(pid, "maps") : NULL;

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
