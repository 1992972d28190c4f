#include "client/observe/memory.h"

#include <limits.h>

#include "lib/text.h"

#define LARGE_FILE (4 << 20)

/* One line of numa_maps. */
typedef struct Mapping {
	const char *file;
	uint64_t copied_bytes; /* private copies of a file's pages */
	Spread spread;
	IdSet policy_nodes;
	bool strict;
} Mapping;

static void spread_add(Spread *sum, const Spread *part)
{
	sum->bytes += part->bytes;
	sum->remote_bytes += part->remote_bytes;
	id_set_unite(&sum->remote_nodes, &part->remote_nodes);
}

static void count_node(Mapping *mapping, const char *field, const IdSet *local_nodes)
{
	char *rest;
	int node = (int)strtol(field, &rest, 10);
	uint64_t count = *rest == '=' ? strtoull(rest + 1, NULL, 10) : 0;

	mapping->spread.bytes += count;
	if (count && !id_set_has(local_nodes, node)) {
		mapping->spread.remote_bytes += count;
		id_set_add(&mapping->spread.remote_nodes, node);
	}
}

static void parse_mapping(char *line, const IdSet *local_nodes, Mapping *mapping)
{
	uint64_t page_size = 0;
	const char *rest;

	/* It counts pages until the last field has said how large they are. */
	for (char *field; (field = strsep(&line, " \n"));)
		if (startswith(field, "file="))
			mapping->file = text_unescape_octal(field + strlen("file="));
		else if (field[0] == 'N')
			count_node(mapping, field + 1, local_nodes);
		else if ((rest = startswith(field, "anon=")))
			mapping->copied_bytes = strtoull(rest, NULL, 10);
		else if ((rest = startswith(field, "kernelpagesize_kB=")))
			page_size = strtoull(rest, NULL, 10) << 10;
		else if ((rest = strchr(field, ':')) &&
			 id_set_parse(rest + 1, &mapping->policy_nodes) == 0)
			mapping->strict = startswith(field, "bind");
	mapping->spread.bytes *= page_size;
	mapping->spread.remote_bytes *= page_size;
	mapping->copied_bytes *= page_size;
}

static bool is_own_memory(const Mapping *mapping)
{
	static const char *const nameless[] = { "/dev/zero", "/SYSV", "/memfd:", "/anon_hugepage" };

	if (!mapping->file || 2 * mapping->copied_bytes > mapping->spread.bytes)
		return true;
	ARRAY_FOREACH(prefix, nameless, ELEMENTSOF(nameless))
		if (startswith(mapping->file, *prefix))
			return true;
	return false;
}

static bool is_library(const char *path)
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
		pages->steered_away += mapping->spread.remote_bytes;
	if (mapping->strict) {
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
		Mapping mapping = {};

		parse_mapping(line, local_nodes, &mapping);
		if (is_own_memory(&mapping))
			add_own(pages, &mapping);
		else if (mapping.spread.bytes >= LARGE_FILE && !is_library(mapping.file) &&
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
	snprintf(path, sizeof(path), "/proc/%d/numa_maps", pid);
	stream = fopen(path, "re");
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
