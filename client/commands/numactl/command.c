/* numapin numactl: carries out each option as it is read, then becomes the command. */

#include "client/commands/numactl/leased.h"
#include "client/commands/numactl/lists.h"
#include "client/commands/numactl/options.h"
#include "client/commands/numactl/report.h"
#include "client/commands/numactl/segment.h"
#include "client/output/output.h"
#include "lib/proc.h"

#define MATCHED_RELEASE "2.0.19"

/* Leaves room to add an offset to a length. */
#define SIZE_LIMIT (SIZE_MAX / 4)

/* What an option returns when nothing is left to do. */
#define FINISHED 1

typedef struct Invocation {
	int argc;
	char **argv;
	NumactlOptions seen;
	ListParser lists;
	NodePolicy policy;
	SegmentSettings settings;
	Segment segment;
	bool verify_failed;
} Invocation;

static int read_cpus(Invocation *call, const char *list, IdSet *ret_cpus, Error *error)
{
	ListParser parser = call->lists;
	int r = !parser.whole_host && id_set_parse(list, ret_cpus) == 0
			? lease_allows_binding(ret_cpus, error)
			: 0;

	parser.whole_host |= r > 0;
	return r < 0 ? r : list_parse_cpus(&parser, list, ret_cpus, error);
}

static int bind_cpus(Invocation *call, NumactlOption option, const char *list, Error *error)
{
	IdSet cpus;
	int r = option == NUMACTL_PHYSCPUBIND
			? read_cpus(call, list, &cpus, error)
			: list_parse_cpus_of_nodes(&call->lists, list, &cpus, error);

	if (r < 0)
		return r;
	r = affinity_set(0, &cpus);
	if (r == 0)
		return 0;
	if (r != -EINVAL)
		return error_set(error, r, "cannot set the CPU mask: %s", strerror(-r));
	error_format(error, "--%s=%s leaves no CPU that is online and in this cpuset",
		     numactl_options[option].name, list);
	error_hint(error, "--hardware lists the CPUs of each node");
	return -EINVAL;
}

/* `list` is NULL for a mode that takes no nodes. */
static int set_policy(Invocation *call, NodePolicyMode mode, const char *list, Error *error)
{
	NodePolicy *policy = &call->policy;
	int r = list ? list_parse_nodes(&call->lists, list, &policy->nodes, error) : 0;

	if (r < 0)
		return r;
	if (call->seen & NUMACTL_ANY_POLICY)
		return error_set(error, -EINVAL, "only one memory policy fits, and --%s came first",
				 numactl_option_name(call->seen & NUMACTL_ANY_POLICY));
	if (mode == NODE_POLICY_PREFERRED && id_set_count(&policy->nodes) != 1) {
		error_format(error, "--preferred takes exactly one node");
		error_hint(error, "--preferred-many takes several");
		return -EINVAL;
	}
	policy->mode = mode;
	if (call->segment.start)
		return node_policy_set_range(policy, call->segment.start, call->segment.length,
					     call->seen & NUMACTL_BIT(STRICT), error);
	policy->balancing = mode == NODE_POLICY_BIND && (call->seen & NUMACTL_BIT(BALANCING));
	return node_policy_set(policy, error);
}

/* Unlike parse_size(), this takes C's bases and ignores what follows the unit, as numactl does. */
static int read_size(const char *text, uint64_t *ret_bytes, Error *error)
{
	static const char units[] = "kmg";
	char *end;
	uint64_t number = strtoull(text, &end, 0);
	const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	unsigned shift = unit ? 10 * (unit - units + 1) : 0;

	if (end == text || number > SIZE_LIMIT >> shift) {
		error_format(error, "cannot use \"%s\" as a size", text);
		error_hint(error, "give bytes, or a whole number with k, m or g");
		return -EINVAL;
	}
	*ret_bytes = number << shift;
	return 0;
}

static int read_number(const char *text, int base, unsigned *ret_number, Error *error)
{
	char *end;
	unsigned number = strtoul(text, &end, base);

	if (end == text || *end)
		return error_set(error, -EINVAL, "\"%s\" is not %s number", text,
				 base == 8 ? "an octal" : "a");
	*ret_number = number;
	return 0;
}

/* A page out of place decides the exit status, but later options still run: --dump-nodes, say. */
static int verify(Invocation *call, Error *error)
{
	int r = call->seen & NUMACTL_ANY_POLICY ? segment_touch(&call->segment, error) : 0;

	if (r < 0)
		return r;
	if (!(call->seen & NUMACTL_ANY_NODE_POLICY))
		return error_set(error, -EINVAL, "--verify needs a policy with nodes before it");
	r = segment_verify(&call->segment, &call->policy, error);
	if (r != -EXDEV)
		return r;
	print_failure(error, r);
	call->verify_failed = true;
	return 0;
}

/* --hardware ends the command line, except that --cpu-compress may come after it. */
static bool wants_cpu_ranges(const Invocation *call)
{
	int option;

	while ((option = numactl_option_next(call->argc, call->argv, NULL)) != NUMACTL_OPTION_COUNT)
		if (option == NUMACTL_CPU_COMPRESS)
			return true;
	return call->seen & NUMACTL_BIT(CPU_COMPRESS);
}

static int apply(Invocation *call, NumactlOption option, const char *value, Error *error)
{
	switch (option) {
	case NUMACTL_CPUNODEBIND:
	case NUMACTL_CPUBIND:
	case NUMACTL_PHYSCPUBIND:
		return bind_cpus(call, option, value, error);
	case NUMACTL_MEMBIND:
		return set_policy(call, NODE_POLICY_BIND, value, error);
	case NUMACTL_INTERLEAVE:
		return set_policy(call, NODE_POLICY_INTERLEAVE, value, error);
	case NUMACTL_WEIGHTED_INTERLEAVE:
		return set_policy(call, NODE_POLICY_WEIGHTED_INTERLEAVE, value, error);
	case NUMACTL_PREFERRED:
		return set_policy(call, NODE_POLICY_PREFERRED, value, error);
	case NUMACTL_PREFERRED_MANY:
		return set_policy(call, NODE_POLICY_PREFERRED_MANY, value, error);
	case NUMACTL_LOCALALLOC:
		return set_policy(call, NODE_POLICY_LOCAL, NULL, error);
	case NUMACTL_ALL:
		call->lists.whole_host = true;
		return 0;
	case NUMACTL_SHOW:
		return report_process(error) < 0 ? -EIO : FINISHED;
	case NUMACTL_HARDWARE:
		return report_hardware(wants_cpu_ranges(call), error) < 0 ? -EIO : FINISHED;
	case NUMACTL_VERSION:
		puts(MATCHED_RELEASE);
		return FINISHED;
	case NUMACTL_LENGTH:
		return read_size(value, &call->settings.length, error);
	case NUMACTL_OFFSET:
		return read_size(value, &call->settings.offset, error);
	case NUMACTL_SHMMODE:
		return read_number(value, 8, &call->settings.mode, error);
	case NUMACTL_SHMID:
		return read_number(value, 0, &call->settings.project, error);
	case NUMACTL_HUGE:
		call->settings.huge = true;
		return 0;
	case NUMACTL_SHM:
		return segment_attach_key(&call->segment, value, &call->settings, error);
	case NUMACTL_FILE:
		return segment_attach_file(&call->segment, value, &call->settings, error);
	case NUMACTL_TOUCH:
		return segment_touch(&call->segment, error);
	case NUMACTL_DUMP:
		return segment_print_policies(&call->segment, error);
	case NUMACTL_DUMP_NODES:
		return segment_print_nodes(&call->segment, error);
	case NUMACTL_VERIFY:
		return verify(call, error);
	default: /* The other options act through `seen`. */
		return 0;
	}
}

static int execute(const Invocation *call, char **command, Error *error)
{
	if (call->segment.start && command[0])
		return error_set(error, -EINVAL,
				 "--shm and --file run no command, but \"%s\" follows", command[0]);
	if (call->segment.start)
		return 0;
	if (call->seen & NUMACTL_ANY_SEGMENT_SETTING)
		return error_set(error, -EINVAL, "--%s needs --shm or --file after it",
				 numactl_option_name(call->seen & NUMACTL_ANY_SEGMENT_SETTING));
	if (!command[0]) {
		numactl_print_usage(stderr);
		return error_set(error, -EINVAL, "no command to run");
	}
	if (call->seen & NUMACTL_BIT(STRICT))
		warning("--strict does nothing without --shm or --file");
	execvp(command[0], command);
	return error_set(error, -errno, "cannot run %s: %m", command[0]);
}

static int carry_out(Invocation *call, Error *error)
{
	int option, r;

	while ((option = numactl_option_next(call->argc, call->argv, error)) !=
	       NUMACTL_OPTION_COUNT) {
		if (option < 0) {
			numactl_print_usage(stderr);
			return option;
		}
		r = numactl_option_check_order(option, call->seen, error);
		if (r == 0)
			r = apply(call, option, optarg, error);
		if (r != 0)
			return r;
		call->seen |= UINT32_C(1) << option;
	}
	return execute(call, call->argv + optind, error);
}

/* "numapin -N 0 ..." is numactl's, but "numapin --cores 2 ..." is a slip in numapin's own usage. */
static bool is_meant_for_numactl(int argc, char **argv)
{
	int first;

	if (streq(basename(argv[0]), "numactl"))
		return true;
	first = numactl_option_next(argc, argv, NULL);
	optind = 0;
	return first != -ENOENT && first != NUMACTL_OPTION_COUNT;
}

static int run_numactl(int argc, char **argv)
{
	Invocation call = { argc, argv, .settings.mode = 0600 };
	Error error = {};
	int r;

	if (!is_meant_for_numactl(argc, argv)) {
		note("no option \"%s\": numapin --help lists the commands, and numapin run -- "
		     "COMMAND starts a job",
		     argv[1]);
		return EXIT_USAGE;
	}
	/* numactl has no --help, but answers it with its usage and status 1. */
	if (argc > 1 && streq(argv[1], "--help")) {
		numactl_print_usage(stderr);
		return EXIT_FAILURE;
	}
	r = carry_out(&call, &error);
	segment_detach(&call.segment);
	if ((fflush(stdout) != 0 || ferror(stdout)) && r >= 0)
		r = error_set(&error, -EIO, "cannot write the output: %m");
	if (r < 0)
		print_failure(&error, r);
	return r < 0 || call.verify_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command command_numactl = {
	.name = "numactl",
	.operands = "[--] COMMAND...",
	.summary = "do what numactl does, with its options",
	.options = numactl_options,
	.takes_command = true,
	.run_raw = run_numactl,
};
