#include "client/command.h"
#include "client/output.h"

static const Command *const commands[] = {
	&command_run,          &command_plan,     &command_status,      &command_topology,
	&command_probe,        &command_records,  &command_repin,       &command_unpin,
	&command_tune,         &command_profiles, &command_doctor,      &command_reserve,
	&command_release,      &command_watch,    &command_metrics,     &command_features,
	&command_slurm_prolog, &command_numactl,  &command_completions,
};

const Command *command_at(size_t index)
{
	for (size_t i = 0; i < ELEMENTSOF(commands); i++)
		if (commands[i] && index-- == 0)
			return commands[i];
	return NULL;
}

static int failure_status(const Command *command, int code)
{
	if (code == -EBUSY)
		return EXIT_NO_ROOM;
	if (command->ends_as_job)
		return EXIT_OWN_FAILURE;
	return code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

static int execute(const Command *command, int argc, char **argv)
{
	_cleanup_(arguments_clear) Arguments arguments = {};
	Error error = {};
	int r;

	if (command->run_raw)
		return command->run_raw(argc, argv);
	r = arguments_parse(command, argc, argv, &arguments, &error);
	if (r > 0)
		r = EXIT_SUCCESS;
	else if (r == 0)
		r = command->run(&arguments, &error);
	if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		r = error_set(&error, -EIO, "cannot write the output: %m");
	if (r >= 0)
		return r;
	print_error(&error, r);
	return failure_status(command, r);
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : NULL;
	const Command *command;

	if (streq(program_invocation_short_name, "numactl"))
		return execute(&command_numactl, argc, argv);
	if (!first) {
		help_print_commands(stderr);
		return EXIT_USAGE;
	}
	if (streq(first, "--help") || streq(first, "-h") || streq(first, "help")) {
		help_print_commands(stdout);
		return EXIT_SUCCESS;
	}
	if (streq(first, "--version")) {
		puts(PACKAGE_STRING);
		return EXIT_SUCCESS;
	}
	if (first[0] == '-')
		return execute(&command_numactl, argc, argv);
	for (size_t i = 0; (command = command_at(i)); i++)
		if (streq(command->name, first))
			return execute(command, argc - 1, argv + 1);
	note("no command \"%s\": numapin --help lists them, and numapin run -- COMMAND starts a "
	     "job",
	     first);
	return EXIT_USAGE;
}
