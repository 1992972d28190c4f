/* numapin plan: advice, which claims nothing. */
#include <wordexp.h>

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

static void add_command(const Arguments *arguments, json_t *parameters)
{
	CommandIdentity command;

	if (arguments->word_count && command_identify(arguments->words, &command) >= 0)
		query_add_command(arguments, &command, parameters);
}

/* `text` is split as a shell would, but runs nothing. */
static int add_other(const char *text, json_t *jobs, Error *error)
{
	static const Command other = { .name = "plan",
				       .takes_request = true,
				       .takes_command = true };
	_cleanup_(arguments_clear) Arguments arguments = {};
	_cleanup_(wordfree) wordexp_t words = { .we_offs = 1 };
	json_t *job;
	int r;

	if (wordexp(text, &words, WRDE_NOCMD | WRDE_DOOFFS) != 0)
		return error_set(error, -EINVAL,
				 "--with takes options and a command, with closed quotes and no "
				 "shell operators, not \"%.64s\"",
				 text);
	r = arguments_parse(&other, (int)words.we_wordc + 1, words.we_wordv, &arguments, error);
	if (r != 0)
		return error_set(error, -EINVAL, "--with \"%.64s\": %s", text,
				 r < 0 ? error->message : "that is no request");
	job = query_of_request(&arguments);
	add_command(&arguments, job);
	return json_array_append_new(jobs, job) < 0 ? -ENOMEM : 0;
}

static int add_others(const Arguments *arguments, json_t *parameters, Error *error)
{
	_cleanup_(json_decrefp) json_t *jobs = json_array();
	int r = 0;

	ARRAY_FOREACH(given, arguments->given, arguments->given_count)
		if (r >= 0 && streq(given->name, "with"))
			r = add_other(given->value, jobs, error);
	if (json_array_size(jobs))
		json_object_set(parameters, "with", jobs);
	return r;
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
	bool capacity = arguments_get(arguments, "capacity");
	int r;

	if (capacity && arguments_get(arguments, "format"))
		return error_set(error, -EINVAL, "give --capacity or --format, not both");
	if (capacity && arguments_get(arguments, "with"))
		return error_set(error, -EINVAL, "give --capacity or --with, not both");
	r = format_check(arguments, error);
	if (r < 0)
		return r;
	if (client.topology)
		parameters = query_of_request(arguments);
	else
		r = query_of_caller(arguments, 0, &parameters, error);
	if (r >= 0)
		r = add_others(arguments, parameters, error);
	if (r >= 0 && path)
		r = exchange_stage(&record_collection, path, &client, &records, error);
	if (r < 0)
		return r;
	json_object_set_new(parameters, "records", records);
	if (capacity)
		drop_inheritance(parameters);
	else
		add_command(arguments, parameters);
	r = client_call(&client, capacity ? "GetCapacity" : "Plan", TAKE_PTR(parameters), &reply,
			error);
	/* Errors in the request have the same code, so the message tells which is at fault. */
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
			{ "with", "'REQUEST [-- COMMAND]'",
			  "beside this job, which works; repeatable" },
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
