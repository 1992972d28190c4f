/* numapin plan: advice, which claims nothing. */
#include "client/calls/client.h"
#include "client/calls/exchange.h"
#include "client/calls/query.h"
#include "client/output/output.h"
#include "client/output/placements.h"
#include "lib/text.h"

/* The jobs to come inherit neither this process's rank nor its thread count. */
static void drop_inheritance(json_t *parameters)
{
	json_object_del(parameters, "ranks");
	json_object_del(parameters, "inherited_threads");
	json_object_del(parameters, "current_cpu");
}

static void print_capacity(const json_t *reply)
{
	int jobs = (int)json_get_integer(reply, "jobs");
	int free_cores = (int)json_get_integer(reply, "free_cores");

	printf("%d more job%s, with %d core%s free.\n", jobs, jobs == 1 ? " fits" : "s fit",
	       free_cores, plural(free_cores));
	if (json_get(reply, "total_gflops") && jobs > 1)
		printf("Together they reach %.0f GFLOP/s.\n",
		       json_get_number(reply, "total_gflops"));
	printf("\n%s", jobs ? "The next: " : "");
	placements_print_reason(reply);
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close)
		Client client = { .topology = arguments_get(arguments, "topology") };
	_cleanup_(json_decrefp) json_t *parameters = NULL, *reply = NULL;
	const char *path = arguments_get(arguments, "records");
	json_t *records = NULL;
	CommandIdentity command;
	bool capacity = arguments_get(arguments, "capacity");
	int r;

	if (capacity && arguments_get(arguments, "format"))
		return error_set(error, -EINVAL, "give --capacity or --format, not both");
	r = format_check(arguments, error);
	if (r < 0)
		return r;
	if (client.topology)
		parameters = query_of_request(arguments);
	else
		r = query_of_caller(arguments, 0, &parameters, error);
	if (r >= 0 && path)
		r = exchange_stage(&record_collection, path, &client, &records, error);
	if (r < 0)
		return r;
	json_object_set_new(parameters, "records", records);
	if (capacity)
		drop_inheritance(parameters);
	else if (arguments->word_count && command_identify(arguments->words, &command) >= 0)
		query_add_command(arguments, &command, parameters);
	r = client_call(&client, capacity ? "GetCapacity" : "Plan", TAKE_PTR(parameters), &reply,
			error);
	/* The request's mistakes come as the same error. */
	if (r < 0 && path && startswith(error->message, record_collection.noun))
		return exchange_blame_file(path, r, error);
	if (r < 0)
		return r;

	print_notes(reply);
	if (capacity && !arguments_get(arguments, "json"))
		print_capacity(reply);
	else
		format_print(arguments, reply);
	return EXIT_SUCCESS;
}

const Command command_plan = {
	.name = "plan",
	.operands = "[[--] COMMAND...]",
	.summary = "say where a job would run, and claim nothing",
	.options =
		(const Option[]){
			{ "topology", "FILE", "plan for an hwloc XML file or synthetic string" },
			{ "records", "FILE", "use these measurements, and not the stored ones" },
			{ "capacity", NULL, "say how many more such jobs fit" },
			{ "no-profile", NULL, "do not look for the command's profile" },
			{ OPTION_FORMAT },
			{ OPTION_JSON },
			{},
		},
	.takes_request = true,
	.takes_command = true,
	.run = run,
};
