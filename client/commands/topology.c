/* numapin topology: the machine, its CPU, and what the caller may use of it. */

#include "client/calls/client.h"
#include "client/calls/query.h"
#include "client/output/drawing.h"
#include "client/output/output.h"
#include "lib/text.h"

static _printf_(2) void print_fact(const char *name, const char *format, ...)
{
	char text[512];

	FORMAT_INTO(text, format);
	printf("%s%-9s%s", style(STYLE_BOLD), name, style(STYLE_RESET));
	text_print(stdout, text);
	putchar('\n');
}

static unsigned count_of(const json_t *object, const char *name)
{
	return (unsigned)json_get_integer(object, name);
}

static void print_cpu(const json_t *topology)
{
	print_fact("CPU", "%s%s", json_get_string(topology, "cpu_model"),
		   json_get_boolean(topology, "simulated") ? " (simulated)" : "");
	print_fact("Target", "%s, ISA %s, fingerprint %s", json_get_string(topology, "cpu_target"),
		   json_get_string(topology, "isa"), json_get_string(topology, "fingerprint"));
	print_fact("bf16", "%s: %s", json_get_string(topology, "bf16"),
		   json_get_string(topology, "bf16_reason"));
	if (json_get_boolean(topology, "has_amx"))
		print_fact("AMX", "present, and %s by the kernel",
			   json_get_boolean(topology, "amx_allowed") ? "allowed" : "not allowed");
}

static void print_shape(const json_t *topology)
{
	static const char *const parts[][2] = { { "package_count", "socket" },
						{ "node_count", "node" },
						{ "core_count", "core" },
						{ "cpu_count", "CPU" } };
	const json_t *core;
	char text[256] = "";
	size_t i;

	for (i = 0; i < ELEMENTSOF(parts); i++) {
		unsigned count = count_of(topology, parts[i][0]);

		text_append(text, sizeof(text), "%s%u %s%s", i ? ", " : "", count, parts[i][1],
			    plural(count));
	}
	json_array_foreach(json_get(topology, "cores"), i, core) {
		IdSet cpus = json_get_id_set(core, "cpus");

		if (id_set_count(&cpus) > 1) {
			print_fact("Shape", "%s; CPUs %s share a core", text, SHORT_LIST(&cpus));
			return;
		}
	}
	print_fact("Shape", "%s; no SMT", text);
}

/* Upper case for a core with SMT. Slower kinds go on from "e", as in Intel's E-cores. */
static Mark mark_core(const json_t *core, const void *userdata)
{
	const Budget *budget = userdata;
	IdSet cpus = json_get_id_set(core, "cpus");
	unsigned kind = count_of(core, "kind");
	int letter = kind == 0 ? 'o' : 'e' + (int)MIN(kind - 1, 9);

	if (!id_set_is_empty(&budget->cpus) && !id_set_overlaps(&cpus, &budget->cpus))
		return (Mark){ '.', STYLE_DIM };
	return (Mark){ (char)(id_set_count(&cpus) > 1 ? toupper(letter) : letter),
		       kind ? STYLE_YELLOW : STYLE_GREEN };
}

static void describe_caches(const json_t *topology, char *text, size_t size)
{
	uint64_t least = UINT64_MAX, most = 0;
	const json_t *l3;
	size_t i;

	json_array_foreach(json_get(topology, "l3s"), i, l3) {
		uint64_t bytes = json_get_integer(l3, "bytes");

		least = bytes ? MIN(least, bytes) : least;
		most = MAX(most, bytes);
	}
	if (most == 0)
		return;
	text_append(text, size, "  [ ] L3 of %s", SIZE_TEXT(least));
	if (most > least)
		text_append(text, size, " to %s", SIZE_TEXT(most));
}

/* The legend names only the marks that the drawing has. */
static void print_legend(const json_t *topology, const Budget *budget)
{
	bool hybrid = count_of(topology, "kind_count") > 1;
	char text[1024] = "";
	const json_t *core;
	IdSet seen = {};
	size_t i;

	json_array_foreach(json_get(topology, "cores"), i, core) {
		char letter = mark_core(core, budget).letter;
		const char *kind = !hybrid ? "" : count_of(core, "kind") ? "slower " : "fast ";

		if (id_set_has(&seen, letter))
			continue;
		id_set_add(&seen, letter);
		if (letter == '.')
			text_append(text, sizeof(text), "  . outside your budget");
		else
			text_append(text, sizeof(text), "  %c %score%s", letter, kind,
				    isupper(letter) ? " with SMT" : "");
	}
	describe_caches(topology, text, sizeof(text));
	printf("%s%s%s\n", style(STYLE_DIM), text, style(STYLE_RESET));
}

static void print_budget(const json_t *topology, const Budget *budget)
{
	unsigned cores = count_of(json_get(topology, "budget"), "cores");
	char rest[128] = "";

	if (!id_set_is_empty(&budget->mems))
		text_append(rest, sizeof(rest), ", memory of %s", NODES_TEXT(&budget->mems));
	if (budget->quota > 0)
		text_append(rest, sizeof(rest), ", a quota of %g CPUs", budget->quota);
	print_fact("Budget", "%u core%s: CPUs %s%s", cores, plural(cores),
		   SHORT_LIST(&budget->cpus), rest);
}

static void print_topology(const json_t *topology, const Budget *budget)
{
	IdSet isolated = json_get_id_set(topology, "isolated_cpus");
	IdSet reserved = json_get_id_set(topology, "reserved_cpus");

	print_cpu(topology);
	print_shape(topology);
	if (!id_set_is_empty(&isolated))
		print_fact("Isolated", "CPUs %s, by isolcpus", SHORT_LIST(&isolated));
	if (!id_set_is_empty(&reserved))
		print_fact("Reserved", "CPUs %s, by numapind.conf", SHORT_LIST(&reserved));
	if (!id_set_is_empty(&budget->cpus))
		print_budget(topology, budget);
	putchar('\n');
	draw_machine(topology, mark_core, budget);
	putchar('\n');
	print_legend(topology, budget);
}

static int run_topology(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close)
		Client client = { .topology = arguments_get(arguments, "topology") };
	_cleanup_(json_decrefp) json_t *topology = NULL;
	Budget budget = {};
	int r;

	r = client_call(&client, "GetTopology", NULL, &topology, error);
	if (r < 0)
		return r;
	if (!json_get_boolean(topology, "simulated")) {
		json_t *object;

		r = caller_budget(0, &budget, error);
		if (r < 0)
			return r;
		object = budget_to_json(&budget);
		json_object_set_new(object, "cores",
				    json_integer(MIN(cores_with_cpus(topology, &budget.cpus),
						     budget_cpu_limit(&budget))));
		json_object_set_new(topology, "budget", object);
	}
	if (arguments_get(arguments, "json"))
		print_json(topology);
	else
		print_topology(topology, &budget);
	return EXIT_SUCCESS;
}

static const Option options[] = {
	{ "topology", "T", "an hwloc XML file or synthetic string, in place of this host" },
	{ OPTION_JSON },
	{},
};

const Command command_topology = {
	.name = "topology",
	.summary = "draw the host, and say what its CPU can do",
	.options = options,
	.run = run_topology,
};
