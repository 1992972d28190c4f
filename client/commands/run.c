/* numapin run: takes a lease, and becomes the job. */
#include "client/calls/probe.h"
#include "client/calls/query.h"
#include "client/job/follow.h"
#include "client/job/instances.h"
#include "client/job/job.h"
#include "client/job/preload.h"
#include "client/job/profile.h"
#include "client/output/output.h"
#include "client/output/placements.h"

static void describe_job(const Arguments *arguments, const CommandIdentity *command,
			 json_t *parameters)
{
	json_set_text(parameters, "name", job_name(arguments));
	json_set_text(parameters, "lease", arguments_get(arguments, "lease"));
	json_set_text(parameters, "pool", arguments_get(arguments, "pool"));
	json_object_set_new(parameters, "may_probe",
			    json_boolean(!arguments_get(arguments, "no-probe")));
	query_add_command(arguments, command, parameters);
}

static int take_lease(const Arguments *arguments, const CommandIdentity *command,
		      json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *parameters = NULL;
	int r = query_of_caller(arguments, 0, &parameters, error);

	if (r < 0)
		return r;
	describe_job(arguments, command, parameters);
	r = job_launch(&client, parameters, ret_reply, error);
	if (r == -ENODATA) {
		json_t *records = probe_for_request(&client, &arguments->request,
						    json_get(parameters, "guess"),
						    "the job is placed from the topology");

		*error = (Error){};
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

static int check_name(const char *name, Error *error)
{
	if (name && (!name[0] || strlen(name) >= LEASE_NAME_MAX))
		return error_set(error, -EINVAL, "--name takes a name of 1 to %d bytes",
				 LEASE_NAME_MAX - 1);
	return 0;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	CommandIdentity command = {};
	int r;

	/* A command that is not there fails as it would under env(1), when it is started. */
	(void)command_identify(arguments->words, &command);
	r = arguments_choice(arguments, "follow", error);
	if (r >= 0)
		r = check_name(arguments_get(arguments, "name"), error);
	if (r >= 0)
		r = preload_check_options(arguments, command.program, error);
	if (r < 0)
		return r;
	r = instances_prepare(arguments, error);
	if (r < 0)
		return r;
	r = take_lease(arguments, &command, &reply, error);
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
			{ OPTION_IF_FULL },
			{ OPTION_WAIT_TIMEOUT },
			{ OPTION_EXPAND },
			{ "name", "NAME", "what status, watch and metrics call the job" },
			{ "no-probe", NULL, "never measure first" },
			{ "no-profile", NULL, "do not look for the command's profile" },
			{ OPTION_FOLLOW },
			{ OPTION_ALLOCATOR },
			{ OPTION_OPENMP },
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
