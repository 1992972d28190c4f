#include "client/cli/command.h"
#include "lib/parse.h"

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

const Option *help_request_option(const Command *command, size_t index)
{
	const Option *option;

	for (size_t i = 0; command->takes_request && (option = request_option(i)); i++)
		if (parse_choice(option->name, command->refused ?: "", '|') < 0 && index-- == 0)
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
