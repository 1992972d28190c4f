/* The cores and the memory of the nodes. The letters alone say everything, without colour. */

#include "client/commands/status/view.h"
#include "client/output/drawing.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/node-memory.h"
#include "lib/text.h"

#define BAR_WIDTH 20
#define BUSY_LOAD 0.75

typedef enum Shade {
	SHADE_IDLE,
	SHADE_SOME,
	SHADE_BUSY,
	SHADE_COUNT,
} Shade;

/* Only the eight colours and the attributes that watch -c passes on. */
#define SHADES(colour) "\033[" colour "m", "\033[1m\033[" colour "m", "\033[7m\033[" colour "m"

static const char *const palette[][SHADE_COUNT] = {
	{ SHADES("32") }, { SHADES("36") }, { SHADES("35") },
	{ SHADES("33") }, { SHADES("34") }, { SHADES("31") },
};

/* Who holds a CPU. */
typedef struct Holder {
	size_t lease;
	unsigned count;
} Holder;

typedef struct CoreMap {
	const StatusView *view;
	IdSet reserved, borrowed, in_background;
	Holder holders[ID_SET_SIZE]; /* by CPU */
} CoreMap;

char view_letter(size_t index)
{
	return (char)('A' + index % 26);
}

const char *view_colour(size_t index)
{
	return palette[index % ELEMENTSOF(palette)][SHADE_SOME];
}

/* A nested lease is listed after its parent, and hides it. Any other overlap is sharing. */
static void find_holders(CoreMap *map)
{
	const json_t *leases = map->view->leases, *lease;
	size_t i;

	json_array_foreach(leases, i, lease) {
		IdSet cpus = json_get_id_set(lease, "cpus"),
		      borrowed = json_get_id_set(lease, "borrowed_cpus");

		id_set_unite(&map->borrowed, &borrowed);
		if (json_has_text(lease, "kind", "background"))
			id_set_unite(&map->in_background, &borrowed);
		ID_SET_FOREACH(cpu, &cpus) {
			Holder *holder = &map->holders[cpu];
			const json_t *other = json_array_get(leases, holder->lease);

			if (!holder->count ||
			    !json_has_text(lease, "parent", json_get_string(other, "lease")))
				holder->count++;
			holder->lease = i;
		}
	}
}

static Holder core_holder(const CoreMap *map, const IdSet *cpus)
{
	Holder found = {};

	ID_SET_FOREACH(cpu, cpus) {
		Holder holder = map->holders[cpu];

		if (holder.count && (holder.count > found.count || holder.lease > found.lease))
			found = (Holder){ holder.lease, MAX(holder.count, found.count) };
	}
	return found;
}

/* By the load of its busiest CPU. */
static Shade core_shade(const Sample *sample, const IdSet *cpus)
{
	double load = 0;

	ID_SET_FOREACH(cpu, cpus)
		load = MAX(load, sample->cpus[cpu].load);
	return load >= BUSY_LOAD ? SHADE_BUSY : load > IDLE_LOAD ? SHADE_SOME : SHADE_IDLE;
}

static Mark mark_core(const json_t *core, const void *userdata)
{
	static const Mark unleased[] = { { '.', STYLE_DIM }, { ':' }, { '#', STYLE_BOLD } };
	static const Mark shared[] = { { '+' }, { '*', STYLE_BOLD }, { '*', "\033[7m" } };
	const CoreMap *map = userdata;
	IdSet cpus = json_get_id_set(core, "cpus");
	Holder holder = core_holder(map, &cpus);
	Shade shade = map->view->sample ? core_shade(map->view->sample, &cpus) : SHADE_IDLE;
	char letter = view_letter(holder.lease);
	bool by_others =
		holder.count == 1 && shade != SHADE_IDLE &&
		is_intruded_on(map->view, json_array_get(map->view->leases, holder.lease), &cpus);

	/* Elastic jobs have each other's cores in their masks, whether or not they run there. */
	if (id_set_overlaps(&cpus,
			    by_others || !holder.count ? &map->borrowed : &map->in_background))
		return (Mark){ '~', holder.count
					    ? palette[holder.lease % ELEMENTSOF(palette)][shade]
					    : unleased[shade].style };
	if (by_others)
		return (Mark){ '!', palette[holder.lease % ELEMENTSOF(palette)][shade] };
	if (holder.count > 1)
		return shared[shade];
	if (holder.count == 1)
		return (Mark){ (char)(shade == SHADE_IDLE ? tolower(letter) : letter),
			       palette[holder.lease % ELEMENTSOF(palette)][shade] };
	if (id_set_overlaps(&cpus, &map->reserved))
		return (Mark){ '-', unleased[shade].style };
	return unleased[shade];
}

/* The legend names only the marks that the drawing has. */
static void print_legend(const CoreMap *map)
{
	static const struct {
		const char *letters, *text;
	} entries[] = {
		{ "A", "A working" },  { "a", "a leased, idle" },
		{ "*", "* shared" },   { "+", "+ shared, idle" },
		{ ".", ". free" },     { "#:", ":# no lease, in use" },
		{ "~", "~ borrowed" }, { "!", "! leased, used by others" },
		{ "-", "- reserved" },
	};
	const json_t *core;
	char seen[UCHAR_MAX + 1] = "";
	size_t i, column = 0;

	json_array_foreach(json_get(map->view->topology, "cores"), i, core) {
		char letter = mark_core(core, map).letter;

		letter = isupper(letter) ? 'A' : islower(letter) ? 'a' : letter;
		if (!strchr(seen, letter))
			seen[strlen(seen)] = letter;
	}
	fputs(style(STYLE_DIM), stdout);
	ARRAY_FOREACH(entry, entries, ELEMENTSOF(entries)) {
		if (!strpbrk(seen, entry->letters))
			continue;
		if (column + 2 + strlen(entry->text) > SCREEN_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("  %s", entry->text);
	}
	printf("%s\n", style(STYLE_RESET));
}

void print_cores(const StatusView *view)
{
	CoreMap map = { view, json_get_id_set(view->status, "reserved_cpus") };

	find_holders(&map);
	draw_machine(view->topology, mark_core, &map);
	print_legend(&map);
	if (view->sample)
		print_intruders(view);
}

/* A nested lease's memory is part of its parent's. */
static uint64_t booked_on(const StatusView *view, int node)
{
	const json_t *lease;
	uint64_t bytes = 0;
	size_t i;

	json_array_foreach(view->leases, i, lease) {
		IdSet mems = json_get_id_set(lease, "mems");

		if (id_set_has(&mems, node) && !json_get(lease, "parent"))
			bytes += json_get_integer(lease, "memory") / id_set_count(&mems);
	}
	return bytes;
}

void print_memory(const StatusView *view)
{
	_cleanup_(table_clear) Table table = { "NODE\tMEMORY\t>USED\t>AVAILABLE\t>BOOKED" };
	const json_t *node;
	size_t i;

	json_array_foreach(json_get(view->topology, "nodes"), i, node) {
		int id = (int)json_get_integer(node, "node");
		uint64_t booked = booked_on(view, id), used = booked;
		NodeMemory memory = { json_get_integer(node, "bytes") };
		IdSet one = {};
		bool measured;

		id_set_add(&one, id);
		measured = view->sample && node_memory_read(&one, &memory) == 0;
		if (measured)
			used = memory.bytes - memory.available;
		table_add(&table, "%d", id);
		table_add(&table, "[%s]",
			  BAR_TEXT((double)used / (double)MAX(memory.bytes, 1), BAR_WIDTH));
		table_add(&table, "%s", measured ? SIZE_TEXT(used) : "-");
		table_add(&table, "%s", measured ? SIZE_TEXT(memory.available) : "-");
		table_add(&table, "%s", booked ? SIZE_TEXT(booked) : "-");
	}
	putchar('\n');
	table_print(&table);
}
