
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

static void print_help(const Command *command)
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

static const Option *find_own(const Command *command, const char *name)
{
	for (const Option *option = command->options; option && option->name; option++)
		if (streq(option->name, name))
			return option;
	return NULL;
}

static const Option *find_in_request(const char *name)
{
	const Option *option;

	for (size_t i = 0; (option = request_option(i)); i++)
		if (streq(option->name, name))
			return option;
	return NULL;
}

/*
 * Returns how many words it used. getopt_long() would take abbreviations, and then each new option
 * could break a script.
 */
static int parse_option(Arguments *arguments, char **argv, Error *error)
{
	const Command *command = arguments->command;
	const char *word = startswith(argv[0], "--") ?: "", *attached = strchr(word, '='), *value;
	const char *name = strndupa(word, strcspn(word, "="));
	const Option *own = find_own(command, name), *option = own;
	int r = 0;

	if (!option && command->takes_request)
		option = find_in_request(name);
	if (!option)
		return error_set(error, -EINVAL, "%s has no option %.64s; see numapin %s --help",
				 command->name, argv[0], command->name);
	if (attached && !option->argument)
		return error_set(error, -EINVAL, "--%s takes no value", option->name);
	value = attached ? attached + 1 : option->argument ? argv[1] : NULL;
	if (option->argument && (!value || (!attached && streq(value, "--"))))
		return error_set(error, -EINVAL, "--%s needs a value: %s", option->name,
				 option->argument);
	if (own)
		arguments->given[arguments->given_count++] =
			(GivenOption){ own->name, value ?: "" };
	else
		r = request_set(&arguments->request, option->name, value, error);
	return r < 0 ? r : 1 + (value && !attached);
}

int arguments_parse(const Command *command, int argc, char **argv, Arguments *arguments,
		    Error *error)
{
	bool options_ended = false;

	arguments->command = command;
	arguments->given = calloc(argc, sizeof(*arguments->given));
	arguments->words = calloc(argc, sizeof(*arguments->words));
	if (!arguments->given || !arguments->words)
		return -ENOMEM;
	for (int i = 1, used; i < argc; i += used) {
		used = 1;
		if (options_ended || argv[i][0] != '-' || !argv[i][1]) {
			arguments->words[arguments->word_count++] = argv[i];
			options_ended |= command->takes_command;
		} else if (streq(argv[i], "--")) {
			options_ended = true;
		} else if (streq(argv[i], "--help") || streq(argv[i], "-h")) {
			print_help(command);
			return 1;
		} else {
			used = parse_option(arguments, argv + i, error);
			if (used < 0)
				return used;
		}
	}
	if (arguments->word_count < command->words_min)
		return error_set(error, -EINVAL, "something is missing: numapin %s %s",
				 command->name, command->operands);
	if (!command->takes_command && arguments->word_count > command->words_max)
		return error_set(
			error, -EINVAL, "%s does not expect \"%.64s\"; see numapin %s --help",
			command->name, arguments->words[command->words_max], command->name);
	return request_check(&arguments->request, error);
}

void arguments_clear(Arguments *arguments)
{
	free(arguments->given);
	free(arguments->words);
}

const char *arguments_get(const Arguments *arguments, const char *name)
{
	for (size_t i = arguments->given_count; i-- > 0;)
		if (streq(arguments->given[i].name, name))
			return arguments->given[i].value;
	return NULL;
}

int arguments_duration(const Arguments *arguments, const char *name, uint64_t *value, Error *error)
{
	const char *text = arguments_get(arguments, name);

	if (text && (parse_duration(text, value) < 0 || *value == 0))
		return error_set(error, -EINVAL,
				 "--%s takes a time such as 30s or 10m, not \"%.64s\"", name, text);
	return 0;
}

int arguments_choice(const Arguments *arguments, const char *name, Error *error)
{
	const char *text = arguments_get(arguments, name), *choices;
	int index;

	if (!text)
		return 0;
	choices = find_own(arguments->command, name)->argument;
	index = parse_choice(text, choices, '|');
	if (index >= 0)
		return index;
	return error_set(error, -EINVAL, "--%s takes %s, not \"%.64s\"", name, choices, text);
}

int arguments_matmul(const Arguments *arguments, Request *request, Error *error)
{
	static const char *const names[] = { "workload", "shape", "dtype" };

	ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
		const char *value = arguments_get(arguments, *name);

		if (value && request_set(request, *name, value, error) < 0)
			return -EINVAL;
	}
	return 0;
}

int arguments_pid(const char *word, pid_t *ret_pid, Error *error)
{
	unsigned pid;

	if (parse_unsigned(word, 1, INT_MAX, &pid) < 0)
		return error_set(error, -EINVAL,
				 "a process id is a number from 1 up, not \"%.64s\"", word);
	*ret_pid = (pid_t)pid;
	return 0;
}
