#include "client/command.h"

#define HELP_COLUMN 26

static void print_option(const Option *option)
{
	int width = printf("  --%s %s", option->name, option->argument ?: "");

	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static bool is_refused(const Command *command, const Option *option)
{
	const char *found = strstr(command->refused ?: "", option->name);

	return found && (found == command->refused || found[-1] == '|') &&
	       strcspn(found, "|") == strlen(option->name);
}

const Option *help_request_option(const Command *command, size_t index)
{
	const Option *option;

	for (size_t i = 0; command->takes_request && (option = request_option(i)); i++)
		if (!is_refused(command, option) && index-- == 0)
			return option;
	return NULL;
}

void help_print_command(const Command *command)
{
	const Option *option;

	printf("Usage: numapin %s%s [OPTION...]%s%s\n%s.\n\n", command->name,
	       command->takes_request ? " [REQUEST]" : "", command->operands ? " " : "",
	       command->operands ?: "", command->summary);
	for (option = command->options; option && option->name; option++)
		print_option(option);
	print_option(&(Option){ "help", NULL, "print this text" });
	if (!command->takes_request)
		return;
	puts("\nREQUEST:");
	for (size_t i = 0; (option = help_request_option(command, i)); i++)
		print_option(option);
}
