/* numactl's options: their names, and the order in which they may come. */
#pragma once

#include "client/cli/command.h"

/* Constant, name, argument, help and letter, then the options that it cannot follow. */
/* clang-format off */
#define NUMACTL_OPTIONS(X) \
	X(CPUNODEBIND, "cpunodebind", "NODES", "run on the CPUs of these nodes", 'N', \
	  NUMACTL_ANY_SEGMENT_SETTING) \
	X(CPUBIND, "cpubind", "NODES", "an old name of --cpunodebind", 'c', \
	  NUMACTL_ANY_SEGMENT_SETTING) \
	X(PHYSCPUBIND, "physcpubind", "CPUS", "run on these CPUs", 'C', \
	  NUMACTL_ANY_SEGMENT_SETTING) \
	/* The other policies find a conflict only after their list, which shows in the output. */ \
	X(MEMBIND, "membind", "NODES", "take memory from these nodes alone", 'm', \
	  NUMACTL_ANY_POLICY) \
	X(INTERLEAVE, "interleave", "NODES", "spread pages evenly over these nodes", 'i') \
	X(WEIGHTED_INTERLEAVE, "weighted-interleave", "NODES", \
	  "spread pages by the kernel's weights", 'w') \
	X(PREFERRED, "preferred", "NODE", "try this node first", 'p') \
	X(PREFERRED_MANY, "preferred-many", "NODES", "try these nodes first", 'P') \
	X(LOCALALLOC, "localalloc", NULL, "try the running CPU's node first", 'l') \
	X(BALANCING, "balancing", NULL, "let pages move within a later --membind", 'b', \
	  NUMACTL_ANY_POLICY) \
	X(ALL, "all", NULL, "let later lists name the whole host", 'a', \
	  NUMACTL_ANY_CPUS | NUMACTL_ANY_NODE_POLICY) \
	X(SHOW, "show", NULL, "print this process's placement", 's') \
	X(HARDWARE, "hardware", NULL, "print the host's nodes", 'H', NUMACTL_ANY_POLICY) \
	X(CPU_COMPRESS, "cpu-compress", NULL, "have --hardware print CPUs as ranges", 0) \
	X(VERSION, "version", NULL, "print the numactl release that is matched", 0, \
	  NUMACTL_ANY_POLICY) \
	X(LENGTH, "length", "SIZE", "how much of the shared memory to work on", 'L', \
	  NUMACTL_ANY_SEGMENT) \
	X(OFFSET, "offset", "SIZE", "where in the shared memory to start", 'o', \
	  NUMACTL_ANY_SEGMENT) \
	X(SHMMODE, "shmmode", "MODE", "octal permissions of what is created", 'M', \
	  NUMACTL_ANY_SEGMENT) \
	X(SHMID, "shmid", "NUMBER", "the project number in the segment's key", 'I') \
	X(HUGE, "huge", NULL, "create the segment in huge pages", 'u', NUMACTL_ANY_SEGMENT) \
	X(SHM, "shm", "FILE", "work on the System V segment of this key file", 'S', \
	  NUMACTL_ANY_CPUS | NUMACTL_ANY_POLICY) \
	X(FILE, "file", "FILE", "work on this file in tmpfs or hugetlbfs", 'f', \
	  NUMACTL_ANY_CPUS | NUMACTL_ANY_POLICY) \
	X(STRICT, "strict", NULL, "fail if touched pages defy a later policy", 't') \
	X(TOUCH, "touch", NULL, "allocate the shared pages now", 'T', .needs_segment = true) \
	X(DUMP, "dump", NULL, "print the policies of the shared pages", 'd', \
	  .needs_segment = true) \
	X(DUMP_NODES, "dump-nodes", NULL, "print the nodes of the shared pages", 'D', \
	  .needs_segment = true) \
	X(VERIFY, "verify", NULL, "check the shared pages against the policy", 'V', \
	  .needs_segment = true)
/* clang-format on */

#define NUMACTL_CONSTANT(constant, ...) NUMACTL_##constant,
typedef enum NumactlOption {
	NUMACTL_OPTIONS(NUMACTL_CONSTANT) NUMACTL_OPTION_COUNT,
} NumactlOption;

/* A set of options. */
typedef uint32_t NumactlOptions;

#define NUMACTL_BIT(name) (UINT32_C(1) << NUMACTL_##name)

#define NUMACTL_ANY_CPUS                                                                           \
	(NUMACTL_BIT(CPUNODEBIND) | NUMACTL_BIT(CPUBIND) | NUMACTL_BIT(PHYSCPUBIND))
#define NUMACTL_ANY_NODE_POLICY                                                                    \
	(NUMACTL_BIT(MEMBIND) | NUMACTL_BIT(INTERLEAVE) | NUMACTL_BIT(WEIGHTED_INTERLEAVE) |       \
	 NUMACTL_BIT(PREFERRED) | NUMACTL_BIT(PREFERRED_MANY))
#define NUMACTL_ANY_POLICY (NUMACTL_ANY_NODE_POLICY | NUMACTL_BIT(LOCALALLOC))
#define NUMACTL_ANY_SEGMENT (NUMACTL_BIT(SHM) | NUMACTL_BIT(FILE))
#define NUMACTL_ANY_SEGMENT_SETTING                                                                \
	(NUMACTL_BIT(LENGTH) | NUMACTL_BIT(OFFSET) | NUMACTL_BIT(SHMMODE) | NUMACTL_BIT(HUGE))

extern const Option numactl_options[NUMACTL_OPTION_COUNT + 1];

/*
 * One step of getopt_long(), which sets optarg and optind. Returns the option, NUMACTL_OPTION_COUNT
 * after the last, -ENOENT for one that numactl does not have and -EINVAL for a missing value.
 */
int numactl_option_next(int argc, char **argv, Error *error);

/* Whether the option may follow those seen. */
int numactl_option_check_order(NumactlOption option, NumactlOptions seen, Error *error);

/* The long name of one member of a set that is not empty. */
const char *numactl_option_name(NumactlOptions options);

void numactl_print_usage(FILE *stream);
