#include "client/output/placements.h"

#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/runtime.h"
#include "lib/text.h"

#define MEBIBYTE (INT64_C(1) << 20)
/* The list of CPUs goes last, as it can be long. */
#define COLUMNS "KIND\t>CORES\t>THREADS\tDTYPE\tPOLICY\tMEMS\tCPUS"

/* Returns whether its list of CPUs was cut. */
static bool add_row(Table *table, const json_t *placement)
{
	IdSet cpus = json_get_id_set(placement, "cpus"), mems = json_get_id_set(placement, "mems");
	int workers = (int)json_get_integer(placement, "workers");
	int threads = (int)json_get_integer(placement, "threads");

	if (json_get(placement, "lease"))
		table_add(table, "%s", json_get_string(placement, "lease"));
	table_add(table, "%s", json_get_string(placement, "kind"));
	table_add(table, "%d", (int)json_get_integer(placement, "cores"));
	if (workers > 1)
		table_add(table, "%d x %d", workers, threads);
	else
		table_add(table, "%d", threads);
	table_add(table, "%s", json_get_string(placement, "dtype"));
	table_add(table, "%s", json_get_string(placement, "mem_policy"));
	table_add(table, "%s", SHORT_LIST(&mems));
	table_add(table, "%s", SHORT_LIST(&cpus));
	return !json_has_text(placement, "cpus", SHORT_LIST(&cpus));
}

static void print_table(const json_t *placements)
{
	const json_t *placement;
	bool leased = json_get(json_array_get(placements, 0), "lease");
	_cleanup_(table_clear) Table table = { leased ? "LEASE\t" COLUMNS : COLUMNS };
	bool cut = false;
	size_t i;

	json_array_foreach(placements, i, placement)
		cut |= add_row(&table, placement);
	table_print(&table);
	if (cut)
		puts("(--json lists every CPU)");
}

void placements_print(const json_t *reply)
{
	print_table(json_get(reply, "placements"));
	if (json_get(reply, "others")) {
		puts("\nThe other jobs, while all work:");
		print_table(json_get(reply, "others"));
	}
	putchar('\n');
	placements_print_reason(reply);
}

void placements_print_reason(const json_t *reply)
{
	text_print(stdout, json_get_string(reply, "reason"));
	putchar('\n');
	if (!json_get(reply, "basis"))
		return;
	printf("Basis: ");
	text_print(stdout, json_get_string(reply, "basis"));
	if (json_get(reply, "records_age"))
		printf(", measured %s ago", DURATION_TEXT(json_get_integer(reply, "records_age")));
	if (json_get(reply, "expected_gflops"))
		printf("; expect %.0f GFLOP/s", json_get_number(reply, "expected_gflops"));
	puts(".");
}

void placements_note(const json_t *reply)
{
	const json_t *placement;
	size_t i;

	json_array_foreach(json_get(reply, "placements"), i, placement) {
		int threads = (int)json_get_integer(placement, "threads");
		IdSet cpus = json_get_id_set(placement, "cpus");

		note("%s lease %s: CPUs %s, %d thread%s, %s, %s memory on node %s (basis: %s)",
		     json_get_string(placement, "kind"), json_get_string(placement, "lease"),
		     SHORT_LIST(&cpus), threads, plural(threads),
		     json_get_string(placement, "dtype"), json_get_string(placement, "mem_policy"),
		     json_get_string(placement, "mems"), json_get_string(reply, "basis"));
	}
	note("%s", json_get_string(reply, "reason"));
}

static bool has_policy(const json_t *placement, MemPolicy policy)
{
	return json_has_text(placement, "mem_policy", mem_policy_names[policy]);
}

static unsigned count_ids(const json_t *placement, const char *field)
{
	IdSet set = json_get_id_set(placement, field);

	return id_set_count(&set);
}

static void note_lost_policy(const json_t *placement, const char *program)
{
	note("%s cannot set the memory policy %s: start the job with numactl as well", program,
	     json_get_string(placement, "mem_policy"));
}

/* Options are meant for an unquoted $(...), where quotes would reach the program. */
static bool stays_one_word(const char *text)
{
	for (; *text; text++)
		if (!isgraph((unsigned char)*text) || strchr("*?[\\", *text))
			return false;
	return true;
}

static void print_variables(const json_t *placement, const char *option)
{
	const char *name;
	json_t *value;

	json_object_foreach(json_get(placement, "env"), name, value) {
		const char *text = json_string_value(value) ?: "";

		/* A profile may set any text. */
		if (stays_one_word(name) && stays_one_word(text))
			printf(" %s=%s=%s", option, name, text);
		else
			note("%s is left out, since a shell would split or expand it: see --format "
			     "env",
			     name);
	}
}

static void print_cpulist(const json_t *placement)
{
	fputs(json_get_string(placement, "cpus"), stdout);
}

static void print_env(const json_t *placement)
{
	const char *name, *separator = "";
	json_t *value;

	/* An empty line separates the instances. */
	if (!json_has_text(json_get(placement, "env"), "NUMAPIN_INSTANCE", "0"))
		separator = "\n";
	json_object_foreach(json_get(placement, "env"), name, value) {
		printf("%sexport ", separator);
		text_print_shell(stdout, name);
		putchar('=');
		text_print_shell(stdout, json_string_value(value) ?: "");
		separator = "\n";
	}
}

static void print_numactl(const json_t *placement)
{
	const char *nodes = json_get_string(placement, "mems");

	printf("--physcpubind=%s ", json_get_string(placement, "cpus"));
	if (has_policy(placement, MEM_POLICY_BIND))
		printf("--membind=%s", nodes);
	else if (has_policy(placement, MEM_POLICY_INTERLEAVE))
		printf("--interleave=%s", nodes);
	else if (has_policy(placement, MEM_POLICY_PREFERRED))
		printf("--preferred%s=%s", count_ids(placement, "mems") == 1 ? "" : "-many", nodes);
	else
		printf("--localalloc");
}

static void print_docker(const json_t *placement)
{
	printf("--cpuset-cpus=%s", json_get_string(placement, "cpus"));
	/* --cpuset-mems is strict: it could get a job killed whose policy allows other nodes. */
	if (has_policy(placement, MEM_POLICY_BIND))
		printf(" --cpuset-mems=%s", json_get_string(placement, "mems"));
	else if (!has_policy(placement, MEM_POLICY_LOCAL))
		note_lost_policy(placement, "Docker");
	print_variables(placement, "--env");
}

/* Not AllowedCPUs=, which a user's own systemd ignores unless it has been given cpusets. */
static void print_systemd(const json_t *placement)
{
	IdSet nodes = json_get_id_set(placement, "mems");

	printf("--property=CPUAffinity=%s --property=NUMAPolicy=%s",
	       json_get_string(placement, "cpus"), json_get_string(placement, "mem_policy"));
	/* systemd prefers one node at most. */
	if (has_policy(placement, MEM_POLICY_PREFERRED))
		printf(" --property=NUMAMask=%d", id_set_first(&nodes));
	else if (!has_policy(placement, MEM_POLICY_LOCAL))
		printf(" --property=NUMAMask=%s", ID_SET_TEXT(&nodes));
	print_variables(placement, "--setenv");
}

static void print_hex_mask(const IdSet *set)
{
	size_t word = ELEMENTSOF(set->words) - 1;

	while (word > 0 && !set->words[word])
		word--;
	printf("0x%lx", set->words[word]);
	while (word-- > 0)
		printf("%0*lx", ID_SET_WORD_BITS / 4, set->words[word]);
}

static void print_slurm_masks(const json_t *placements, const char *option, const char *field)
{
	const json_t *placement;
	size_t i;

	json_array_foreach(placements, i, placement) {
		IdSet set = json_get_id_set(placement, field);

		fputs(i ? "," : option, stdout);
		print_hex_mask(&set);
	}
}

/* The tasks of a step get the same variables, so only those that name no CPU. */
static void print_slurm_variables(const json_t *placement)
{
	const json_t *env = json_get(placement, "env");
	const RuntimeVariable *variable;

	printf(" --export=ALL,NUMAPIN_THREADS=%s,NUMAPIN_DTYPE=%s",
	       json_get_string(env, "NUMAPIN_THREADS"), json_get_string(env, "NUMAPIN_DTYPE"));
	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == VARIABLE_THREADS && json_get(env, variable->name))
			printf(",%s=%s", variable->name, json_get_string(env, variable->name));
}

/* For a plan, Slurm chooses the cores. For a reservation, the options name the leased ones. */
static void print_slurm(const json_t *placements)
{
	const json_t *smallest = json_array_get(placements, 0), *placement;
	bool leased = json_get(smallest, "lease");
	int64_t memory = 0;
	size_t i;

	json_array_foreach(placements, i, placement) {
		memory += json_get_integer(placement, "memory");
		if (count_ids(placement, "cpus") < count_ids(smallest, "cpus"))
			smallest = placement;
	}
	printf("--nodes=1 --ntasks=%zu", json_array_size(placements));
	if (leased)
		print_slurm_masks(placements, " --whole --cpu-bind=mask_cpu:", "cpus");
	else
		printf(" --cpus-per-task=%u", count_ids(smallest, "cpus"));
	if (!leased && count_ids(smallest, "cpus") == json_get_integer(smallest, "cores"))
		printf(" --threads-per-core=1");
	if (memory)
		printf(" --mem=%jdM", (intmax_t)howmany(memory, MEBIBYTE));
	if (has_policy(smallest, MEM_POLICY_BIND) && leased)
		print_slurm_masks(placements, " --mem-bind=mask_mem:", "mems");
	else if (has_policy(smallest, MEM_POLICY_BIND))
		printf(" --mem-bind=local");
	else if (!has_policy(smallest, MEM_POLICY_LOCAL))
		note_lost_policy(smallest, "Slurm");
	print_slurm_variables(smallest);
}

/* In the order of OPTION_FORMAT. */
static const struct {
	void (*print)(const json_t *placement);
	bool all_at_once; /* it takes the array of placements, not each of them */
} formats[] = {
	{ print_cpulist }, { print_env },     { print_numactl },
	{ print_docker },  { print_systemd }, { print_slurm, true },
};

int format_check(const Arguments *arguments, Error *error)
{
	if (arguments_get(arguments, "format") && arguments_get(arguments, "json"))
		return error_set(error, -EINVAL, "give --format or --json, not both");
	return arguments_choice(arguments, "format", error) < 0 ? -EINVAL : 0;
}

void format_print(const Arguments *arguments, const json_t *reply)
{
	const json_t *placements = json_get(reply, "placements"), *placement;
	int format = arguments_choice(arguments, "format", NULL);
	size_t i;

	if (arguments_get(arguments, "json")) {
		print_json(reply);
	} else if (!arguments_get(arguments, "format")) {
		placements_print(reply);
	} else if (formats[format].all_at_once) {
		formats[format].print(placements);
		putchar('\n');
	} else {
		json_array_foreach(placements, i, placement) {
			formats[format].print(placement);
			putchar('\n');
		}
	}
}
