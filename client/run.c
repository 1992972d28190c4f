/* numapin run: takes a lease, and becomes the job. */
#include "client/instances.h"
#include "client/job.h"
#include "client/output.h"
#include "client/placements.h"
#include "client/preload.h"
#include "client/probe.h"
#include "client/profiles.h"
#include "client/query.h"

static int build_parameters(const Arguments *arguments, const CommandIdentity *command,
			    json_t **ret_parameters, Budget *ret_budget, Error *error)
{
	_cleanup_(json_decrefp) json_t *parameters = NULL;
	int r;

	r = query_of_caller(&arguments->request, 0, &parameters, ret_budget, error);
	if (r >= 0)
		r = query_add_if_full(parameters, arguments, error);
	if (r < 0)
		return r;

	json_object_set_new(parameters, "name", json_text(basename(arguments->words[0])));
	json_object_set_new(parameters, "may_probe",
			    json_boolean(!arguments_get(arguments, "no-probe")));
	if (!arguments_get(arguments, "no-profile")) {
		json_object_set_new(parameters, "command_key", json_string(command->command_key));
		json_object_set_new(parameters, "program_key", json_string(command->program_key));
	}
	json_set_text(parameters, "lease", arguments_get(arguments, "lease"));
	json_set_text(parameters, "pool", arguments_get(arguments, "pool"));
	*ret_parameters = TAKE_PTR(parameters);
	return 0;
}

static int take_lease(const Arguments *arguments, const CommandIdentity *command,
		      json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *parameters = NULL;
	json_t *records = NULL;
	Budget budget;
	int r;

	r = build_parameters(arguments, command, &parameters, &budget, error);
	if (r >= 0)
		r = job_launch(&client, parameters, ret_reply, error);
	if (r == -ENODATA) {
		r = probe_for_request(&client, &arguments->request, &budget, &records, error);
		if (r < 0)
			note("cannot probe, so the job is placed from the topology: %s",
			     error_message(error, r));
		*error = (Error){};
		if (records)
			json_object_set_new(parameters, "records", records);
		json_object_del(parameters, "may_probe");
		r = job_launch(&client, parameters, ret_reply, error);
	}
	if (r >= 0)
		job_hold_lease(&client);
	return r;
}

static void warn_of_docker(const char *program)
{
	if (streq(basename(program), "docker"))
		warning("this pins Docker's client alone, and not the container: pass docker run "
			"what numapin reserve --format docker prints");
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	CommandIdentity command = {};
	int r;

	/* A command that is not there fails as it would under env(1), when it is started. */
	(void)command_identify(arguments->words, &command);
	r = preload_check_options(arguments, command.program, error)
		    ?: instances_prepare(arguments, error)
		    ?: take_lease(arguments, &command, &reply, error);
	if (r < 0)
		return r;
	if (arguments_get(arguments, "verbose"))
		placements_note(reply);
	profile_note(reply, arguments_get(arguments, "expand"));
	print_notes(reply);
	warn_of_docker(arguments->words[0]);
	return instances_run(&(Launch){ arguments, reply, command.program }, error);
}

const Command command_run = {
	.name = "run",
	.operands = "[--] COMMAND...",
	.summary = "start a job on cores of its own",
	.options =
		(const Option[]){
			OPTION_IF_FULL,
			OPTION_WAIT_TIMEOUT,
			{ "expand", NULL,
			  "replace {threads}, {cpus}, {mems}, {dtype} and {instance}" },
			{ "no-probe", NULL, "never measure first" },
			{ "no-profile", NULL, "do not look for the command's profile" },
			OPTIONS_PRELOAD,
			{ "log-dir", "DIR", "give each instance a log of its own there" },
			{ "lease", "ID", "take up a reservation" },
			{ "pool", "NAME", "join a pool of numapind.conf" },
			{ "verbose", NULL, "say where the job runs, and why" },
			{},
		},
	.words_min = 1,
	.takes_request = true,
	.takes_command = true,
	.ends_as_job = true,
	.run = run,
};
