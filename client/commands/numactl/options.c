#include "client/commands/numactl/options.h"

#include <getopt.h>

#include "lib/text.h"

/* getopt_long() returns this plus the option's number for a long name. */
#define LONG_NAME 256

const Option numactl_options[NUMACTL_OPTION_COUNT + 1] = {
	[NUMACTL_CPUNODEBIND] = { "cpunodebind", "NODES", "run on the CPUs of these nodes" },
	[NUMACTL_CPUBIND] = { "cpubind", "NODES", "an old name of --cpunodebind" },
	[NUMACTL_PHYSCPUBIND] = { "physcpubind", "CPUS", "run on these CPUs" },
	[NUMACTL_MEMBIND] = { "membind", "NODES", "take memory from these nodes alone" },
	[NUMACTL_INTERLEAVE] = { "interleave", "NODES", "spread pages evenly over these nodes" },
	[NUMACTL_WEIGHTED_INTERLEAVE] = { "weighted-interleave", "NODES",
					  "spread pages by the kernel's weights" },
	[NUMACTL_PREFERRED] = { "preferred", "NODE", "try this node first" },
	[NUMACTL_PREFERRED_MANY] = { "preferred-many", "NODES", "try these nodes first" },
	[NUMACTL_LOCALALLOC] = { "localalloc", NULL, "try the running CPU's node first" },
	[NUMACTL_BALANCING] = { "balancing", NULL, "let pages move within a later --membind" },
	[NUMACTL_ALL] = { "all", NULL, "let later lists name the whole host" },
	[NUMACTL_SHOW] = { "show", NULL, "print this process's placement" },
	[NUMACTL_HARDWARE] = { "hardware", NULL, "print the host's nodes" },
	[NUMACTL_CPU_COMPRESS] = { "cpu-compress", NULL, "have --hardware print CPUs as ranges" },
	[NUMACTL_VERSION] = { "version", NULL, "print the numactl release that is matched" },
	[NUMACTL_LENGTH] = { "length", "SIZE", "how much of the shared memory to work on" },
	[NUMACTL_OFFSET] = { "offset", "SIZE", "where in the shared memory to start" },
	[NUMACTL_SHMMODE] = { "shmmode", "MODE", "octal permissions of what is created" },
	[NUMACTL_SHMID] = { "shmid", "NUMBER", "the project number in the segment's key" },
	[NUMACTL_HUGE] = { "huge", NULL, "create the segment in huge pages" },
	[NUMACTL_SHM] = { "shm", "FILE", "work on the System V segment of this key file" },
	[NUMACTL_FILE] = { "file", "FILE", "work on this file in tmpfs or hugetlbfs" },
	[NUMACTL_STRICT] = { "strict", NULL, "fail if touched pages defy a later policy" },
	[NUMACTL_TOUCH] = { "touch", NULL, "allocate the shared pages now" },
	[NUMACTL_DUMP] = { "dump", NULL, "print the policies of the shared pages" },
	[NUMACTL_DUMP_NODES] = { "dump-nodes", NULL, "print the nodes of the shared pages" },
	[NUMACTL_VERIFY] = { "verify", NULL, "check the shared pages against the policy" },
};

static const struct {
	char letter;
	NumactlOptions not_after;
	bool needs_segment;
} rules[NUMACTL_OPTION_COUNT] = {
	[NUMACTL_CPUNODEBIND] = { 'N', NUMACTL_ANY_SEGMENT_SETTING },
	[NUMACTL_CPUBIND] = { 'c', NUMACTL_ANY_SEGMENT_SETTING },
	[NUMACTL_PHYSCPUBIND] = { 'C', NUMACTL_ANY_SEGMENT_SETTING },
	/* The other policies find a conflict only after their list, which shows in the output. */
	[NUMACTL_MEMBIND] = { 'm', NUMACTL_ANY_POLICY },
	[NUMACTL_INTERLEAVE] = { 'i' },
	[NUMACTL_WEIGHTED_INTERLEAVE] = { 'w' },
	[NUMACTL_PREFERRED] = { 'p' },
	[NUMACTL_PREFERRED_MANY] = { 'P' },
	[NUMACTL_LOCALALLOC] = { 'l' },
	[NUMACTL_BALANCING] = { 'b', NUMACTL_ANY_POLICY },
	[NUMACTL_ALL] = { 'a', NUMACTL_ANY_CPUS | NUMACTL_ANY_NODE_POLICY },
	[NUMACTL_SHOW] = { 's' },
	[NUMACTL_HARDWARE] = { 'H', NUMACTL_ANY_POLICY },
	[NUMACTL_VERSION] = { 0, NUMACTL_ANY_POLICY },
	[NUMACTL_LENGTH] = { 'L', NUMACTL_ANY_SEGMENT },
	[NUMACTL_OFFSET] = { 'o', NUMACTL_ANY_SEGMENT },
	[NUMACTL_SHMMODE] = { 'M', NUMACTL_ANY_SEGMENT },
	[NUMACTL_SHMID] = { 'I' },
	[NUMACTL_HUGE] = { 'u', NUMACTL_ANY_SEGMENT },
	[NUMACTL_SHM] = { 'S', NUMACTL_ANY_CPUS | NUMACTL_ANY_POLICY },
	[NUMACTL_FILE] = { 'f', NUMACTL_ANY_CPUS | NUMACTL_ANY_POLICY },
	[NUMACTL_STRICT] = { 't' },
	[NUMACTL_TOUCH] = { 'T', .needs_segment = true },
	[NUMACTL_DUMP] = { 'd', .needs_segment = true },
	[NUMACTL_DUMP_NODES] = { 'D', .needs_segment = true },
	[NUMACTL_VERIFY] = { 'V', .needs_segment = true },
};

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
