/* numapin completions: a script for bash or zsh, made from the table of commands. */

#include "client/cli/command.h"

typedef void (*OptionPrinter)(const Option *option);

static void print_options(const Command *command, OptionPrinter print)
{
	const Option *option;

	for (option = command->options; option && option->name; option++)
		print(option);
	for (size_t i = 0; (option = help_request_option(command, i)); i++)
		print(option);
	print(&(Option){ "help", NULL, "print the options" });
}

/* The words of "N|all|none" that are typed as they stand, each after a space. */
static void print_choices(const char *choices)
{
	while (choices && *choices) {
		int length = (int)strcspn(choices, "|");

		if (islower((unsigned char)choices[0]))
			printf(" %.*s", length, choices);
		choices += length + (choices[length] == '|');
	}
}

/* T, a topology, may be a file too. */
static bool takes_file(const char *argument)
{
	return argument && (strstr(argument, "FILE") || strstr(argument, "PATH") ||
			    strstr(argument, "DIR") || streq(argument, "T"));
}

static bool takes_pid(const Command *command)
{
	return command->operands && strstr(command->operands, "PID");
}

static void print_bash_option(const Option *option)
{
	printf("\t\t\t[--%s]='%s", option->name,
	       !option->argument              ? "flag"
	       : takes_file(option->argument) ? "file"
					      : "word");
	print_choices(option->argument);
	puts("'");
}

static const char bash_functions[] =
	"# _numapin_offer 'KIND [WORD...]' PREFIX\n"
	"_numapin_offer() {\n"
	"\tlocal pids=(/proc/[0-9]*)\n"
	"\tcase $1 in\n"
	"\tword\\ *) mapfile -t COMPREPLY < <(compgen -W \"${1#word }\" -- \"$2\") ;;\n"
	"\tpid) _numapin_offer \"word ${pids[*]#/proc/}\" \"$2\" ;;\n"
	"\tcommand) mapfile -t COMPREPLY < <(compgen -c -- \"$2\") ;;\n"
	"\tfile*) compopt -o default 2>/dev/null ;;\n"
	"\tesac\n"
	"}\n\n"
	"_numapin() {\n"
	"\tlocal current=${COMP_WORDS[COMP_CWORD]} commands first rest awaited='' word i\n"
	"\tlocal operands=0 ended=''\n"
	"\tlocal -A options=()\n"
	"\tCOMPREPLY=()\n"
	"\t_numapin_describe \"${COMP_WORDS[1]}\"\n"
	"\tif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then\n"
	"\t\t_numapin_offer \"word $commands\" \"$current\"\n"
	"\t\treturn\n"
	"\tfi\n"
	"\t# bash makes a word of the sign in --option=value.\n"
	"\t[[ $current != = ]] || current=\n"
	"\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	"\t\tword=${COMP_WORDS[i]}\n"
	"\t\tif [[ $awaited ]]; then\n"
	"\t\t\t[[ $word == = ]] || awaited=\n"
	"\t\telif [[ $word == -- ]]; then\n"
	"\t\t\tended=yes\n"
	"\t\telif [[ $word == -* && ! $ended ]]; then\n"
	"\t\t\t[[ ${options[$word]-flag} == flag ]] || awaited=${options[$word]}\n"
	"\t\telif [[ $first != command ]]; then\n"
	"\t\t\toperands=1\n"
	"\t\telif declare -F _command_offset >/dev/null; then\n"
	"\t\t\t_command_offset \"$i\"\n"
	"\t\t\treturn\n"
	"\t\telse\n"
	"\t\t\t_numapin_offer file \"$current\"\n"
	"\t\t\treturn\n"
	"\t\tfi\n"
	"\tdone\n"
	"\tif [[ $awaited ]]; then\n"
	"\t\t_numapin_offer \"$awaited\" \"$current\"\n"
	"\telif [[ ! $ended && ($current == -* || $first == none) ]]; then\n"
	"\t\t_numapin_offer \"word ${!options[*]}\" \"$current\"\n"
	"\telif ((operands)); then\n"
	"\t\t_numapin_offer \"$rest\" \"$current\"\n"
	"\telse\n"
	"\t\t_numapin_offer \"$first\" \"$current\"\n"
	"\t\t[[ $first != command || $current != */* ]] || _numapin_offer file \"$current\"\n"
	"\tfi\n"
	"}\n\n"
	"complete -F _numapin numapin\n";

static void print_bash(void)
{
	const Command *command;

	fputs("# shellcheck shell=bash\n# Written by \"numapin completions bash\".\n\n"
	      "_numapin_describe() {\n\tfirst=none rest=none commands='help",
	      stdout);
	for (size_t i = 0; (command = command_at(i)); i++)
		printf(" %s", command->name);
	puts("'\n\tcase $1 in");
	for (size_t i = 0; (command = command_at(i)); i++) {
		printf("\t%s)\n\t\tfirst='%s", command->name,
		       command->verbs                  ? "word"
		       : command->takes_command        ? "command"
		       : takes_pid(command)            ? "pid"
		       : takes_file(command->operands) ? "file"
						       : "none");
		print_choices(command->verbs);
		printf("' rest=%s\n\t\toptions=(\n",
		       takes_file(command->operands) ? "file" : "none");
		print_options(command, print_bash_option);
		puts("\t\t)\n\t\t;;");
	}
	printf("\tesac\n}\n\n%s", bash_functions);
}

/* Inside single quotes, and inside one field of a specification. */
static void print_zsh_text(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void print_zsh_option(const Option *option)
{
	printf(" \\\n\t\t'*--%s%s[", option->name, option->argument ? "=" : "");
	print_zsh_text(option->help);
	putchar(']');
	if (option->argument) {
		putchar(':');
		print_zsh_text(option->argument);
		fputs(takes_file(option->argument) ? ":_files" : ":(", stdout);
		if (!takes_file(option->argument)) {
			print_choices(option->argument);
			fputs(" )", stdout);
		}
	}
	putchar('\'');
}

static void print_zsh_operands(const Command *command)
{
	if (command->verbs) {
		fputs(" \\\n\t\t'1:action:(", stdout);
		print_choices(command->verbs);
		fputs(" )'", stdout);
	} else if (command->takes_command) {
		fputs(" \\\n\t\t'(-)*:::command:_normal'", stdout);
	} else if (takes_pid(command)) {
		fputs(" \\\n\t\t'1:process:_pids'", stdout);
	}
	if (!command->takes_command && takes_file(command->operands))
		fputs(" \\\n\t\t'*:file:_files'", stdout);
}

static void print_zsh(void)
{
	const Command *command;

	puts("#compdef numapin\n# Written by \"numapin completions zsh\".\n\nlocal -a verbs=(");
	for (size_t i = 0; (command = command_at(i)); i++) {
		printf("\t'%s:", command->name);
		print_zsh_text(command->summary);
		puts("'");
	}
	puts(")\n\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
	     "\t_describe command verbs\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\n\ncase $words[1] in");
	for (size_t i = 0; (command = command_at(i)); i++) {
		printf("%s)\n\t_arguments -S", command->name);
		print_options(command, print_zsh_option);
		print_zsh_operands(command);
		puts("\n\t;;");
	}
	puts("esac");
}

static int run_completions(const Arguments *arguments, Error *error)
{
	const char *shell = arguments->words[0];

	if (streq(shell, "bash"))
		print_bash();
	else if (streq(shell, "zsh"))
		print_zsh();
	else
		return error_set(error, -EINVAL,
				 "there are completions for bash and zsh, not \"%.64s\"", shell);
	return EXIT_SUCCESS;
}

const Command command_completions = {
	.name = "completions",
	.operands = "bash|zsh",
	.summary = "print a shell's completions for numapin",
	.verbs = "bash|zsh",
	.words_min = 1,
	.words_max = 1,
	.run = run_completions,
};
