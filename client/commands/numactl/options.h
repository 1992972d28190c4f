/* numactl's options: their names, and the order in which they may come. */
#pragma once

#include "client/cli/command.h"

typedef enum NumactlOption {
	NUMACTL_CPUNODEBIND,
	NUMACTL_CPUBIND,
	NUMACTL_PHYSCPUBIND,
	NUMACTL_MEMBIND,
	NUMACTL_INTERLEAVE,
	NUMACTL_WEIGHTED_INTERLEAVE,
	NUMACTL_PREFERRED,
	NUMACTL_PREFERRED_MANY,
	NUMACTL_LOCALALLOC,
	NUMACTL_BALANCING,
	NUMACTL_ALL,
	NUMACTL_SHOW,
	NUMACTL_HARDWARE,
	NUMACTL_CPU_COMPRESS,
	NUMACTL_VERSION,
	NUMACTL_LENGTH,
	NUMACTL_OFFSET,
	NUMACTL_SHMMODE,
	NUMACTL_SHMID,
	NUMACTL_HUGE,
	NUMACTL_SHM,
	NUMACTL_FILE,
	NUMACTL_STRICT,
	NUMACTL_TOUCH,
	NUMACTL_DUMP,
	NUMACTL_DUMP_NODES,
	NUMACTL_VERIFY,
	NUMACTL_OPTION_COUNT,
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
