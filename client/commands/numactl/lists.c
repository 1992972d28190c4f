#include "client/commands/numactl/lists.h"

#include "client/output/output.h"
#include "lib/file.h"
#include "lib/text.h"

DEFINE_CLEANUP(struct bitmask *, numa_bitmask_free)

/* Takes the place of libnuma's own, as numa(3) allows, which would print users' text unescaped. */
void numa_warn(int num, char *fmt, ...)
{
	int saved_errno = errno;
	char text[512];
	size_t length;

	FORMAT_INTO(text, fmt);
	length = strlen(text);
	if (length > 0 && text[length - 1] == '\n')
		text[length - 1] = '\0';
	note("libnuma: %s", text);
	errno = saved_errno;
}

IdSet list_from_bitmask(const struct bitmask *mask)
{
	IdSet set = {};

	memcpy(set.words, mask->maskp,
	       MIN(sizeof(set.words), howmany(mask->size, ID_SET_WORD_BITS) * sizeof(long)));
	return set;
}

IdSet list_cpus_of_node(int node)
{
	_cleanup_(numa_bitmask_freep) struct bitmask *cpus = numa_allocate_cpumask();

	return numa_node_to_cpus(node, cpus) < 0 ? (IdSet){} : list_from_bitmask(cpus);
}

static IdSet nodes_without_memory(void)
{
	IdSet nodes = list_from_bitmask(numa_nodes_ptr), with_memory;

	if (file_read_id_set("/sys/devices/system/node/has_memory", &with_memory) < 0)
		return (IdSet){};
	id_set_subtract(&nodes, &with_memory);
	return nodes;
}

IdSet list_nodes_to_run_on(void)
{
	IdSet nodes = list_from_bitmask(numa_all_nodes_ptr), others = nodes_without_memory();

	id_set_unite(&nodes, &others);
	return nodes;
}

void list_print(const char *label, const IdSet *set)
{
	printf("%s: ", label);
	ID_SET_FOREACH(id, set)
		printf("%d ", id);
	putchar('\n');
}

static int refuse(const ListParser *parser, const char *text, const char *kind,
		  const struct bitmask *allowed, Error *error)
{
	IdSet set = list_from_bitmask(allowed);

	putchar('<');
	text_print(stdout, text);
	puts("> is invalid");
	error_format(error, "cannot use \"%s\" as a list of %s", text, kind);
	if (strchr(text, ':'))
		error_hint(error, "the device is absent, or the kernel names no node for it");
	else if (parser->whole_host)
		error_hint(error, "--hardware lists the %s of this host", kind);
	else
		error_hint(error, "this process may use %s %s; put --all first to name others",
			   kind, ID_SET_TEXT(&set));
	return -EINVAL;
}

/* Leaves the text to parse in `previous_nodes`. */
static int resolve_same(ListParser *parser, const char *text, Error *error)
{
	if (!streq(text, "same"))
		parser->previous_nodes = text;
	if (!parser->previous_nodes)
		return error_set(error, -EINVAL, "\"same\" needs an earlier list of nodes");
	return 0;
}

int list_parse_nodes(ListParser *parser, const char *text, IdSet *ret_nodes, Error *error)
{
	_cleanup_(numa_bitmask_freep) struct bitmask *mask = NULL;
	int r = resolve_same(parser, text, error);

	if (r < 0)
		return r;
	mask = parser->whole_host ? numa_parse_nodestring_all(parser->previous_nodes)
				  : numa_parse_nodestring(parser->previous_nodes);
	if (!mask)
		return refuse(parser, text, "nodes", numa_all_nodes_ptr, error);
	*ret_nodes = list_from_bitmask(mask);
	return 0;
}

int list_parse_cpus(ListParser *parser, const char *text, IdSet *ret_cpus, Error *error)
{
	_cleanup_(numa_bitmask_freep) struct bitmask *mask =
		parser->whole_host ? numa_parse_cpustring_all(text) : numa_parse_cpustring(text);

	if (!mask)
		return refuse(parser, text, "CPUs", numa_all_cpus_ptr, error);
	*ret_cpus = list_from_bitmask(mask);
	return 0;
}

/* libnuma refuses a node without memory even where only its CPUs are wanted. */
static bool names_node_without_memory(const ListParser *parser, const char *text, IdSet *ret_nodes)
{
	IdSet nodes, usable, without_memory, in_cpuset = list_from_bitmask(numa_all_nodes_ptr);

	if (id_set_parse(text, &nodes) < 0 || id_set_contains(&in_cpuset, &nodes))
		return false;
	without_memory = nodes_without_memory();
	usable = parser->whole_host ? list_from_bitmask(numa_nodes_ptr) : list_nodes_to_run_on();
	if (!id_set_overlaps(&nodes, &without_memory) || !id_set_contains(&usable, &nodes))
		return false;
	*ret_nodes = nodes;
	return true;
}

int list_parse_cpus_of_nodes(ListParser *parser, const char *text, IdSet *ret_cpus, Error *error)
{
	IdSet nodes, cpus = {};
	int r = resolve_same(parser, text, error);

	if (r >= 0 && !names_node_without_memory(parser, parser->previous_nodes, &nodes))
		r = list_parse_nodes(parser, text, &nodes, error);
	if (r < 0)
		return r;
	ID_SET_FOREACH(node, &nodes) {
		IdSet of_node = list_cpus_of_node(node);

		id_set_unite(&cpus, &of_node);
	}
	*ret_cpus = cpus;
	return 0;
}
