#include "client/observe/memory.h"

#include "lib/file.h"
#include "lib/proc.h"
#include "lib/text.h"

/* One line of numa_maps. */
typedef struct Mapping {
	uintptr_t start;
	size_t page_size;
	const char *file;      /* points into the line; may be NULL */
	uint64_t copied_bytes; /* private copies of a file's pages */
	Spread spread;
	const char *policy; /* such as "bind"; empty for one that names no nodes */
	IdSet policy_nodes;
} Mapping;

static void spread_add(Spread *sum, const Spread *part)
{
	sum->bytes += part->bytes;
	sum->remote_bytes += part->remote_bytes;
	id_set_unite(&sum->remote_nodes, &part->remote_nodes);
}

/* "bind=static:0-1 ...", "prefer (many):0,2 ..." or "default ...". */
static const char *policy_name(const char *text)
{
	static const char *const names[][2] = {
		{ " bind", "bind" },
		{ " prefer", "preferred" },
		{ " interleave", "interleave" },
		{ " weighted interleave", "weighted interleave" },
	};

	ARRAY_FOREACH(name, names, ELEMENTSOF(names))
		if (startswith(text, (*name)[0]))
			return (*name)[1];
	return "";
}

/* "N1=512" counts pages. */
static void count_node(Mapping *mapping, const char *field, const IdSet *local_nodes,
		       uint64_t *bytes_by_node)
{
	char *rest;
	unsigned long node = strtoul(field + 1, &rest, 10);
	uint64_t bytes = *rest == '=' ? strtoull(rest + 1, NULL, 10) * mapping->page_size : 0;

	if (node >= NODE_LIMIT || bytes == 0)
		return;
	mapping->spread.bytes += bytes;
	if (bytes_by_node)
		bytes_by_node[node] += bytes;
	if (!id_set_has(local_nodes, (int)node)) {
		mapping->spread.remote_bytes += bytes;
		id_set_add(&mapping->spread.remote_nodes, (int)node);
	}
}

/* Unless it is NULL, `private_bytes` gains by node what no other process maps. */
static Mapping mapping_parse(char *line, const IdSet *local_nodes, uint64_t *private_bytes)
{
	Mapping mapping = { .page_size = text_number_after(line, " kernelpagesize_kB=") << 10 };
	bool shared = text_number_after(line, " mapmax=") > 1;

	mapping.copied_bytes = text_number_after(line, " anon=") * mapping.page_size;
	mapping.start = strtoull(line, &line, 16);
	mapping.policy = policy_name(line);
	/* In a file's name, spaces and equals signs are escaped. */
	for (char *field; (field = strsep(&line, " \n"));)
		if (startswith(field, "file="))
			mapping.file = text_unescape_octal(field + strlen("file="));
		else if (field[0] == 'N')
			count_node(&mapping, field, local_nodes, shared ? NULL : private_bytes);
		else if (strchr(field, ':'))
			(void)id_set_parse(strchr(field, ':') + 1, &mapping.policy_nodes);
	return mapping;
}

bool path_is_shared_memory(const char *path)
{
	static const char *const nameless[] = { "/dev/zero", "/SYSV", "/memfd:", "/anon_hugepage" };

	ARRAY_FOREACH(prefix, nameless, ELEMENTSOF(nameless))
		if (startswith(path, *prefix))
			return true;
	return false;
}

/* A file that is mostly private copies is no longer the file. */
static bool is_own_memory(const Mapping *mapping)
{
	return 2 * mapping->copied_bytes > mapping->spread.bytes ||
	       path_is_shared_memory(mapping->file);
}

bool path_is_library(const char *path)
{
	for (const char *dot = strrchr(path, '/'); dot && (dot = strstr(dot, ".so")); dot++)
		if (!dot[3] || dot[3] == '.' || dot[3] == ' ')
			return true;
	return false;
}

static int add_file(Pages *pages, pid_t pid, const Mapping *mapping)
{
	char *path;

	ARRAY_FOREACH(file, pages->files, pages->file_count)
		if (streq(file->path, mapping->file)) {
			/* Processes that map one file share its pages. */
			if (file->pid == pid)
				spread_add(&file->spread, &mapping->spread);
			return 0;
		}
	if (!ARRAY_GROW(pages->files, pages->file_count) || !(path = strdup(mapping->file)))
		return -ENOMEM;
	pages->files[pages->file_count++] = (MappedFile){ path, pid, mapping->spread };
	return 0;
}

static void add_own(Pages *pages, const Mapping *mapping)
{
	spread_add(&pages->own, &mapping->spread);
	if (!id_set_is_empty(&mapping->policy_nodes))
		pages->remote_by_policy += mapping->spread.remote_bytes;
	if (streq(mapping->policy, "bind")) {
		id_set_unite(&pages->bound_nodes, &mapping->policy_nodes);
		pages->bound_bytes += mapping->spread.bytes;
	}
}

int pages_add_stream(Pages *pages, FILE *stream, pid_t pid, const char *program,
		     const IdSet *local_nodes)
{
	_cleanup_(freep) char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stream) > 0) {
		Mapping mapping = mapping_parse(line, local_nodes, NULL);

		if (!mapping.file || is_own_memory(&mapping))
			add_own(pages, &mapping);
		else if (mapping.spread.bytes >= LARGE_FILE && !path_is_library(mapping.file) &&
			 !streq(mapping.file, program) && add_file(pages, pid, &mapping) < 0)
			return -ENOMEM;
	}
	return ferror(stream) ? -errno : 0;
}

int pages_add(Pages *pages, pid_t pid, const IdSet *local_nodes)
{
	_cleanup_(fclosep) FILE *stream = NULL;
	char path[64], program[PATH_MAX] = "";

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (readlink(path, program, sizeof(program) - 1) < 0)
		program[0] = '\0';
	stream = proc_open(pid, "numa_maps");
	return stream ? pages_add_stream(pages, stream, pid, program, local_nodes) : -errno;
}

void pages_clear(Pages *pages)
{
	ARRAY_FOREACH(file, pages->files, pages->file_count)
		free(file->path);
	free(pages->files);
	*pages = (Pages){};
}

Spread pages_total(const Pages *pages)
{
	Spread total = pages->own;

	ARRAY_FOREACH(file, pages->files, pages->file_count)
		spread_add(&total, &file->spread);
	return total;
}

void regions_clear(Regions *regions)
{
	free(TAKE_PTR(regions->items));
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
