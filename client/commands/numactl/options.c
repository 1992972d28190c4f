#include "client/commands/numactl/options.h"

#include <getopt.h>

#include "lib/text.h"

/* getopt_long() returns this plus the option's number for a long name. */
#define LONG_NAME 256

#define OPTION(constant, name, argument, help, ...) { name, argument, help },
#define RULE(constant, name, argument, help, ...) { __VA_ARGS__ },

const Option numactl_options[NUMACTL_OPTION_COUNT + 1] = { NUMACTL_OPTIONS(OPTION) };

static const struct {
	char letter;
	NumactlOptions not_after;
	bool needs_segment;
} rules[] = { NUMACTL_OPTIONS(RULE) };

int numactl_option_next(int argc, char **argv, Error *error)
{
	struct option names[NUMACTL_OPTION_COUNT + 1] = {};
	char letters[2 * NUMACTL_OPTION_COUNT + 3] = "+:", *end = letters + 2;
	const char *word = argv[optind ?: 1];
	int found;

	for (int i = 0; i < NUMACTL_OPTION_COUNT; i++) {
		bool takes_value = numactl_options[i].argument;

		names[i] = (struct option){ numactl_options[i].name, takes_value, NULL,
					    LONG_NAME + i };
		if (rules[i].letter)
			*end++ = rules[i].letter;
		if (rules[i].letter && takes_value)
			*end++ = ':';
	}
	found = getopt_long(argc, argv, letters, names, NULL);
	if (found < 0)
		return NUMACTL_OPTION_COUNT;
	if (found == ':')
		return error_set(error, -EINVAL, "%s needs a value", word);
	for (int i = 0; i < NUMACTL_OPTION_COUNT; i++)
		if (found == LONG_NAME + i || found == rules[i].letter)
			return i;
	if (optopt >= LONG_NAME)
		return error_set(error, -EINVAL, "--%s takes no value",
				 names[optopt - LONG_NAME].name);
	return error_set(error, -ENOENT, "unknown or ambiguous option in \"%s\"", word);
}

const char *numactl_option_name(NumactlOptions options)
{
	return numactl_options[__builtin_ctz(options)].name;
}

int numactl_option_check_order(NumactlOption option, NumactlOptions seen, Error *error)
{
	const char *name = numactl_options[option].name;

	if (seen & rules[option].not_after)
		return error_set(error, -EINVAL, "--%s cannot come after --%s", name,
				 numactl_option_name(seen & rules[option].not_after));
	if (rules[option].needs_segment && !(seen & NUMACTL_ANY_SEGMENT))
		return error_set(error, -EINVAL, "--%s needs --shm or --file before it", name);
	return 0;
}

void numactl_print_usage(FILE *stream)
{
	fputs("usage: numactl [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	      "       numactl [OPTION...] --show | --hardware\n"
	      "       numactl [OPTION...] --shm FILE | --file FILE [OPTION...]\n"
	      "numapin's stand-in for numactl. Options act from left to right.\n\n",
	      stream);
	for (int i = 0; i < NUMACTL_OPTION_COUNT; i++) {
		const Option *option = &numactl_options[i];
		char names[64] = "";

		if (rules[i].letter)
			text_append(names, sizeof(names), "-%c, ", rules[i].letter);
		text_append(names, sizeof(names), "--%s %s", option->name, option->argument ?: "");
		fprintf(stream, "  %-32s %s\n", names, option->help);
	}
	fputs("\nLists look like 0,2-3, all, !0 or +0. numapin-numactl(1) has the rest.\n", stream);
}
