#include "client/output/drawing.h"

#include "client/output/output.h"
#include "lib/text.h"

#define WRAP_INDENT 4

/* The cores of one node in one socket. */
typedef struct Row {
	size_t first, end;
	int package, node;
	IdSet cpus;
} Row;

typedef struct Drawing {
	const json_t *cores, *nodes, *l3s;
	MarkCore mark_core;
	const void *userdata;
	int node_width, label_width, marks_width;
	unsigned drawn_of_l3[ID_SET_SIZE];
} Drawing;

char *named_list_format(const char *noun, const IdSet *set, char buffer[static NAMED_LIST_MAX])
{
	snprintf(buffer, NAMED_LIST_MAX, "%s%s %s", noun, plural(id_set_count(set)),
		 SHORT_LIST(set));
	return buffer;
}

static int core_field(const Drawing *drawing, size_t index, const char *name)
{
	return (int)json_get_integer(json_array_get(drawing->cores, index), name);
}

/* Start from a zeroed row. */
static bool row_next(const Drawing *drawing, Row *row)
{
	size_t first = row->end, count = json_array_size(drawing->cores);

	*row = (Row){ first, first, core_field(drawing, first, "package"),
		      core_field(drawing, first, "node") };
	while (row->end < count && core_field(drawing, row->end, "package") == row->package &&
	       core_field(drawing, row->end, "node") == row->node) {
		IdSet cpus = json_get_id_set(json_array_get(drawing->cores, row->end++), "cpus");

		id_set_unite(&row->cpus, &cpus);
	}
	return first < count;
}

static const json_t *find_node(const Drawing *drawing, int id)
{
	const json_t *node;
	size_t i;

	json_array_foreach(drawing->nodes, i, node)
		if (json_get_integer(node, "node") == id)
			return node;
	return NULL;
}

static void format_node(const Drawing *drawing, const json_t *node, int package,
			char buffer[static SCREEN_WIDTH])
{
	uint64_t bytes = json_get_integer(node, "bytes");

	snprintf(buffer, SCREEN_WIDTH, "  node %-*d %9s", drawing->node_width,
		 (int)json_get_integer(node, "node"),
		 json_get_integer(node, "package") != package ? "shared"
		 : bytes                                      ? SIZE_TEXT(bytes)
							      : "unknown");
}

static int format_label(const Drawing *drawing, const Row *row, char buffer[static SCREEN_WIDTH])
{
	format_node(drawing, find_node(drawing, row->node), row->package, buffer);
	text_append(buffer, SCREEN_WIDTH, "  CPUs %s", SHORT_LIST(&row->cpus));
	return (int)strlen(buffer);
}

static void measure(Drawing *drawing)
{
	const json_t *last = json_array_get(drawing->nodes, json_array_size(drawing->nodes) - 1);
	char label[SCREEN_WIDTH];

	drawing->node_width = snprintf(NULL, 0, "%d", (int)json_get_integer(last, "node"));
	for (Row row = {}; row_next(drawing, &row);) {
		int label_width = format_label(drawing, &row, label);
		int width = (int)(row.end - row.first) + 2;

		for (size_t i = row.first + 1; i < row.end; i++)
			if (core_field(drawing, i, "l3") != core_field(drawing, i - 1, "l3"))
				width += 2;
		drawing->label_width = MAX(drawing->label_width, label_width);
		drawing->marks_width = MAX(drawing->marks_width, width);
	}
}

/* A cache that several nodes share opens in one row and closes in another. */
static int draw_core(Drawing *drawing, size_t index, bool starts_line)
{
	unsigned group = (unsigned)core_field(drawing, index, "l3") % ID_SET_SIZE;
	const json_t *l3 = json_array_get(drawing->l3s, group);
	Mark mark = drawing->mark_core(json_array_get(drawing->cores, index), drawing->userdata);
	bool real = json_get_integer(l3, "bytes") > 0;
	bool opens = real && drawing->drawn_of_l3[group]++ == 0;
	bool closes = real && drawing->drawn_of_l3[group] == json_get_integer(l3, "core_count");

	if (opens || starts_line)
		putchar(opens ? '[' : ' ');
	if (mark.style)
		printf("%s%c%s", style(mark.style), mark.letter, style(STYLE_RESET));
	else
		putchar(mark.letter);
	if (closes)
		putchar(']');
	return 1 + (opens || starts_line) + closes;
}

static void draw_row(Drawing *drawing, const Row *row)
{
	char label[SCREEN_WIDTH];
	bool beside = drawing->label_width + 2 + drawing->marks_width <= SCREEN_WIDTH;
	int column = SCREEN_WIDTH;

	format_label(drawing, row, label);
	if (beside)
		column = printf("%-*s  ", drawing->label_width, label);
	else
		fputs(label, stdout);
	for (size_t i = row->first; i < row->end; i++) {
		bool wraps = !beside && column + 3 > SCREEN_WIDTH;

		if (wraps)
			column = printf("\n%*s", WRAP_INDENT, "") - 1;
		column += draw_core(drawing, i, wraps || i == row->first);
	}
	putchar('\n');
}

/* Among the nodes with cores, where one is nearer than the rest. Else -1. */
static int nearest_node(const Drawing *drawing, const json_t *from)
{
	json_int_t least = INT_MAX;
	const json_t *node;
	int nearest = -1;
	size_t i;

	json_array_foreach(drawing->nodes, i, node) {
		json_int_t distance =
			json_integer_value(json_array_get(json_get(from, "distances"), i));

		if (json_get_integer(node, "core_count") == 0 || distance > least)
			continue;
		nearest = distance < least ? (int)json_get_integer(node, "node") : -1;
		least = distance;
	}
	return nearest;
}

static void draw_memory_nodes(const Drawing *drawing, int package)
{
	char label[SCREEN_WIDTH];
	const json_t *node;
	size_t i;

	json_array_foreach(drawing->nodes, i, node) {
		int nearest;

		if (json_get_integer(node, "core_count") > 0 ||
		    json_get_integer(node, "package") != package)
			continue;
		format_node(drawing, node, package, label);
		nearest = nearest_node(drawing, node);
		printf(nearest < 0 ? "%s  memory only\n" : "%s  memory only, nearest to node %d\n",
		       label, nearest);
	}
}

void draw_machine(const json_t *topology, MarkCore mark_core, const void *userdata)
{
	Drawing drawing = { json_get(topology, "cores"), json_get(topology, "nodes"),
			    json_get(topology, "l3s"), mark_core, userdata };

	measure(&drawing);
	for (Row row = {}; row_next(&drawing, &row);) {
		if (row.first == 0 || core_field(&drawing, row.first - 1, "package") != row.package)
			printf("%ssocket %d%s\n", style(STYLE_BOLD), row.package,
			       style(STYLE_RESET));
		draw_row(&drawing, &row);
		if (row.end == json_array_size(drawing.cores) ||
		    core_field(&drawing, row.end, "package") != row.package)
			draw_memory_nodes(&drawing, row.package);
	}
}

unsigned cores_with_cpus(const json_t *topology, const IdSet *cpus)
{
	const json_t *core;
	unsigned count = 0;
	size_t i;

	json_array_foreach(json_get(topology, "cores"), i, core) {
		IdSet own = json_get_id_set(core, "cpus");

		count += id_set_overlaps(&own, cpus);
	}
	return count;
}
