/* numapin plan: advice, which claims nothing. */
#include "client/connection.h"
#include "client/output.h"
#include "client/placements.h"
#include "client/query.h"
#include "client/records.h"

static int build_parameters(const Arguments *arguments, json_t **ret_parameters, Error *error)
{
	_cleanup_(json_decrefp) json_t *parameters = NULL;
	const char *path = arguments_get(arguments, "records");
	json_t *records = NULL;
	Budget budget;
	int r = 0;

	if (arguments_get(arguments, "topology"))
		parameters = json_pack("{s:o}", "request", request_to_json(&arguments->request));
	else
		r = query_of_self(&arguments->request, &parameters, &budget, error);
	if (r >= 0 && path)
		r = records_file_read(path, &records, error);
	if (r < 0)
		return r;
	if (records)
		json_object_set_new(parameters, "records", records);
	*ret_parameters = TAKE_PTR(parameters);
	return 0;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(connection_freep) Connection *connection = NULL;
	_cleanup_(json_decrefp) json_t *parameters = NULL, *reply = NULL;
	int r;

	r = build_parameters(arguments, &parameters, error);
	if (r >= 0)
		r = connection_open(arguments_get(arguments, "topology"), &connection, error);
	if (r >= 0)
		r = connection_call(connection, "Plan", TAKE_PTR(parameters), &reply, error);
	if (r < 0)
		return r;

	print_notes(reply);
	if (arguments_get(arguments, "json"))
		print_json(reply);
	else
		placements_print(reply);
	return EXIT_SUCCESS;
}

const Command command_plan = {
	.name = "plan",
	.summary = "say where a job would run, and claim nothing",
	.options =
		(const Option[]){
			{ "topology", "FILE", "plan for an hwloc XML file or synthetic string" },
			{ "records", "FILE", "use these measurements, and not the stored ones" },
			OPTION_JSON,
			{},
		},
	.takes_request = true,
	.run = run,
};
