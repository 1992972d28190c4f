#include "client/output/placements.h"

#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/text.h"

/* The list of CPUs goes last, as it can be long. */
#define COLUMNS "KIND\t>CORES\t>THREADS\tDTYPE\tPOLICY\tMEMS\tCPUS"

static void add_row(Table *table, const json_t *placement)
{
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
	table_add(table, "%s", json_get_string(placement, "mems"));
	table_add(table, "%s", json_get_string(placement, "cpus"));
}

void placements_print(const json_t *reply)
{
	const json_t *placements = json_get(reply, "placements"), *placement;
	bool leased = json_get(json_array_get(placements, 0), "lease");
	_cleanup_(table_clear) Table table = { leased ? "LEASE\t" COLUMNS : COLUMNS };
	size_t i;

	json_array_foreach(placements, i, placement)
		add_row(&table, placement);
	table_print(&table);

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

		note("%s lease %s: CPUs %s, %d thread%s, %s, %s memory on node %s (basis: %s)",
		     json_get_string(placement, "kind"), json_get_string(placement, "lease"),
		     json_get_string(placement, "cpus"), threads, plural(threads),
		     json_get_string(placement, "dtype"), json_get_string(placement, "mem_policy"),
		     json_get_string(placement, "mems"), json_get_string(reply, "basis"));
	}
	note("%s", json_get_string(reply, "reason"));
}
