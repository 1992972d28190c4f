/* numapin status: who holds which cores. */
#include "client/command.h"
#include "client/connection.h"
#include "client/output.h"
#include "client/table.h"

static void print_leases(const json_t *status)
{
	_cleanup_(table_clear)
		Table table = { "LEASE\tKIND\t>UID\t>PID\tCPUS\tMEMS\t>THREADS\tNAME" };
	const json_t *lease;
	size_t i;

	json_array_foreach(json_get(status, "leases"), i, lease) {
		table_add(&table, "%s", json_get_string(lease, "lease"));
		table_add(&table, "%s", json_get_string(lease, "kind"));
		table_add(&table, "%u", (unsigned)json_get_integer(lease, "uid"));
		table_add(&table, "%d", (int)json_get_integer(lease, "pid"));
		table_add(&table, "%s", json_get_string(lease, "cpus"));
		table_add(&table, "%s", json_get_string(lease, "mems"));
		table_add(&table, "%d", (int)json_get_integer(lease, "threads"));
		table_add(&table, "%s", json_get_string(lease, "name"));
	}
	table_print(&table);
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *status = NULL;
	int r = call_once("GetStatus", NULL, &status, error);

	if (r < 0)
		return r;
	if (arguments_get(arguments, "json"))
		print_json(status);
	else
		print_leases(status);
	return EXIT_SUCCESS;
}

const Command command_status = {
	.name = "status",
	.summary = "show who holds which cores",
	.options = (const Option[]){ OPTION_JSON, {} },
	.run = run,
};
