#include "client/cli/command.h"
#include "client/memory/model.h"
#include "client/output/output.h"
#include "lib/proc.h"

static const Command *const commands[] = {
	&command_run,      &command_plan,         &command_status,   &command_topology,
	&command_probe,    &command_records,      &command_repin,    &command_unpin,
	&command_tune,     &command_profiles,     &command_doctor,   &command_history,
	&command_reserve,  &command_release,      &command_watch,    &command_metrics,
	&command_features, &command_manage,       &command_unmanage, &command_pause,
	&command_resume,   &command_slurm_prolog, &command_numactl,  &command_completions,
};

const Command *command_at(size_t index)
{
	return index < ELEMENTSOF(commands) ? commands[index] : NULL;
}

static void print_usage(FILE *stream)
{
	const Command *command;

	fputs("Usage: numapin COMMAND [OPTION...]\n"
	      "Gives each CPU inference job the cores, threads and memory that suit it.\n\n",
	      stream);
	for (size_t i = 0; (command = command_at(i)); i++)
		fprintf(stream, "  %-13s %s\n", command->name, command->summary);
	fputs("\nStart with: numapin run -- COMMAND\n"
	      "numapin COMMAND --help lists the options, and numapin(1) explains them.\n",
	      stream);
}

/* These read processes themselves. For the others, numapind says when it cannot. */
static bool needs_proc(const Command *command)
{
	return command == &command_repin || command == &command_unpin || command == &command_tune ||
	       command == &command_doctor;
}

/* Returns an exit status or a negative errno. */
static int parse_and_run(const Command *command, int argc, char **argv, Error *error)
{
	_cleanup_(arguments_clear) Arguments arguments = {};
	int r = arguments_parse(command, argc, argv, &arguments, error);

	if (r != 0)
		return r < 0 ? r : EXIT_SUCCESS;
	if (needs_proc(command) && proc_check(error) < 0)
		return -ESRCH;
	request_find_device(&arguments.request);
	r = model_book(&arguments.request, error);
	return r < 0 ? r : command->run(&arguments, error);
}

/* Turns an exit status or a negative errno into the former, once all output is written. */
static int finish(int r, bool ends_as_job, Error *error)
{
	if (r >= 0 && flush_output(error) < 0)
		r = -EIO;
	if (r >= 0)
		return r;
	print_failure(error, r);
	if (r == -EBUSY || r == -EUSERS)
		return EXIT_NO_ROOM;
	if (ends_as_job)
		return EXIT_OWN_FAILURE;
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

static int execute(const char *name, int argc, char **argv)
{
	const Command *command;
	Error error = {};

	for (size_t i = 0; (command = command_at(i)); i++) {
		if (!streq(command->name, name))
			continue;
		if (command->run_raw)
			return command->run_raw(argc, argv);
		return finish(parse_and_run(command, argc, argv, &error), command->ends_as_job,
			      &error);
	}
	note("no command \"%s\": numapin --help lists them, and numapin run -- COMMAND starts a "
	     "job",
	     name);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : NULL;
	Error error = {};

	if (streq(program_invocation_short_name, "numactl"))
		return command_numactl.run_raw(argc, argv);
	if (!first) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (streq(first, "help") && argc > 2)
		return execute(argv[2], 2, (char *[]){ argv[0], argv[2], "--help", NULL } + 1);
	if (streq(first, "--help") || streq(first, "-h") || streq(first, "help"))
		print_usage(stdout);
	else if (streq(first, "--version"))
		puts(PACKAGE_STRING);
	else if (first[0] == '-')
		return command_numactl.run_raw(argc, argv);
	else
		return execute(first, argc - 1, argv + 1);
	return finish(EXIT_SUCCESS, false, &error);
}
